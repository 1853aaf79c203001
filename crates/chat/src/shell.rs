//! `!command`: a command of the user's own, outside the sandbox, whose output the model gets to see.

use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, setsid};
use px_proto::{Attachment, AttachmentKind, Context, Error, ErrorKind, Result};
use px_ui::render::plural;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep_until};

/// The model gets this much of the start of the output, and as much of its end.
const KEPT_BYTES: usize = 16 << 10;
/// A line that never ends is broken here.
const MAX_LINE_BYTES: usize = 16 << 10;
/// How long output is still read after the shell has exited, as a process that it left may hold the pipe.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

/// The command, and all that it started, is killed when this is dropped.
pub struct Shell {
    pub command: String,
    child: Child,
    group: Option<Pid>,
    /// None once it has been read to the end.
    pipe: Option<Receiver>,
    exited: Option<(ExitStatus, Instant)>,
    unfinished_line: Vec<u8>,
    head: String,
    tail: String,
    /// The bytes between the two.
    left_out: usize,
}

/// The command in a line that starts with `!`. An image in Markdown and the operators `!=` and `!!` are none.
pub fn command(line: &str) -> Option<&str> {
    line.strip_prefix('!').filter(|rest| !rest.starts_with(['[', '=', '!'])).map(str::trim)
}

impl Shell {
    pub fn start(command: &str, folder: &Path) -> Result<Self> {
        if command.is_empty() {
            return Err(Error::usage("`!` needs a command").hint("try `!git status`"));
        }
        let program = std::env::var("SHELL").ok().filter(|shell| !shell.is_empty()).unwrap_or("sh".into());
        let spawn = || {
            let (reader, writer) = std::io::pipe()?;
            let mut shell = Command::new(&program);
            shell.args(["-c", command]).current_dir(folder);
            shell.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
            // SAFETY: setsid is async-signal-safe. With no terminal, a prompt for a password fails and does not hang.
            unsafe { shell.pre_exec(|| Ok(setsid().map(drop)?)) };
            Ok::<_, std::io::Error>((shell.spawn()?, Receiver::from_owned_fd(reader.into())?))
        };
        let (child, pipe) =
            spawn().context(ErrorKind::Other, format!("cannot run {program} in {}", folder.display()))?;
        Ok(Self {
            command: command.into(),
            group: child.id().map(|pid| Pid::from_raw(pid.cast_signed())),
            child,
            pipe: Some(pipe),
            exited: None,
            unfinished_line: Vec::new(),
            head: String::new(),
            tail: String::new(),
            left_out: 0,
        })
    }

    /// The next whole lines, without the last line break. None when the command has ended. Safe to cancel.
    pub async fn next(&mut self) -> Option<String> {
        let mut bytes = [0; 8192];
        while let Some(pipe) = &mut self.pipe {
            let give_up = self.exited.map(|(_, at)| at + LAST_OUTPUT);
            let count = tokio::select! {
                biased;
                status = self.child.wait(), if give_up.is_none() => {
                    self.exited = Some((status.unwrap_or_default(), Instant::now()));
                    // What the shell left running must not write for ever.
                    self.stop();
                    continue;
                }
                read = pipe.read(&mut bytes) => read.unwrap_or(0),
                () = sleep_until(give_up.unwrap_or_else(Instant::now)), if give_up.is_some() => 0,
            };
            self.unfinished_line.extend(&bytes[..count]);
            let whole = self.unfinished_line.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
            if count == 0 {
                self.pipe = None;
            }
            let all = self.unfinished_line.len();
            let ready = if count == 0 || all - whole > MAX_LINE_BYTES { all } else { whole };
            if ready > 0 {
                let lines: Vec<_> = self.unfinished_line.drain(..ready).collect();
                return Some(self.keep(&lines));
            }
        }
        self.exited = Some((self.child.wait().await.unwrap_or_default(), Instant::now()));
        None
    }

    pub fn stop(&mut self) {
        if let Some(group) = self.group.take() {
            let _ = killpg(group, Signal::SIGKILL);
        }
    }

    pub fn ending(&self) -> String {
        self.exited.and_then(|(status, _)| status.code()).map_or("stopped".into(), |code| format!("exit {code}"))
    }

    pub fn into_attachment(self) -> Attachment {
        let gap = format!("[px: {} left out]\n", plural(self.left_out as u64, "byte"));
        let gap = if self.left_out > 0 { gap.as_str() } else { "" };
        let text = format!("{}{gap}{}[{}]", self.head, self.tail, self.ending());
        Attachment { kind: AttachmentKind::Output, name: self.command.clone(), text }
    }

    fn keep(&mut self, bytes: &[u8]) -> String {
        let text = String::from_utf8_lossy(bytes);
        let text = console::strip_ansi_codes(&text);
        // Of a line that a progress bar wrote again and again, the last writing counts.
        let lines: Vec<_> = text.lines().map(|line| line.rsplit('\r').find(|part| !part.is_empty())).collect();
        let lines = lines.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join("\n");
        let kept = if self.head.len() < KEPT_BYTES { &mut self.head } else { &mut self.tail };
        *kept += &lines;
        *kept += "\n";
        let excess = self.tail.ceil_char_boundary(self.tail.len().saturating_sub(KEPT_BYTES));
        self.tail.drain(..excess);
        self.left_out += excess;
        lines
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.stop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn output(command: &str) -> String {
        let mut shell = Shell::start(command, Path::new("/")).unwrap();
        while shell.next().await.is_some() {}
        shell.into_attachment().text
    }

    #[test]
    fn only_a_line_that_looks_like_a_command_is_one() {
        assert_eq!(
            [command("! ls"), command("![a](b)"), command("!= 2"), command("a!")],
            [Some("ls"), None, None, None]
        );
    }

    #[tokio::test]
    async fn both_streams_and_the_exit_code_are_kept_though_a_child_holds_the_pipe() {
        let text = output("sleep 600 & printf '\\033[1ma\\n1%%\\r2%%\\n'; printf b >&2; exit 3").await;
        assert!(text.contains("a\n2%\nb\n[exit 3]"), "{text}");
    }

    #[tokio::test]
    async fn long_output_keeps_its_start_and_its_end() {
        let text = output("seq 100000").await;
        assert!(text.contains("1\n2\n3\n") && text.contains("bytes left out]") && text.contains("\n100000\n[exit 0]"));
        assert!(text.len() < 3 * KEPT_BYTES);
    }
}
