//! A program in a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::{Arc, Mutex};

use nix::libc;
use nix::pty::{Winsize, openpty};

use crate::harness::{Ctl, until};

pub struct Terminal {
    child: Child,
    keyboard: File,
    output: Arc<Mutex<Vec<u8>>>,
    /// How much of the output `expect` has gone past.
    seen: usize,
}

impl Terminal {
    pub fn start(program: Ctl) -> Self {
        let pty = openpty(&Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        // Only copies are closed on exec, and the programs of other tests must not hold the terminal open.
        let end = || pty.slave.try_clone().unwrap();
        let keyboard = File::from(pty.master.try_clone().unwrap());
        let mut command = program.env("TERM", "xterm-256color").into_command();
        command.stdin(end()).stdout(end()).stderr(end());
        // SAFETY: setsid and ioctl are async-signal-safe. They make this the terminal whose Ctrl-C it gets.
        unsafe {
            command.pre_exec(|| match (libc::setsid(), libc::ioctl(0, libc::TIOCSCTTY as _, 0)) {
                (-1, _) | (_, -1) => Err(std::io::Error::last_os_error()),
                _ => Ok(()),
            });
        }
        let output = Arc::new(Mutex::new(Vec::new()));
        let (mut screen, written) = (keyboard.try_clone().unwrap(), output.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                written.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { child: command.spawn().unwrap(), keyboard, output, seen: 0 }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for `text`, escape codes and all, after what was expected last.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        until(&format!("{text:?} is shown"), || {
            let output = self.output.lock().unwrap();
            let found = output[self.seen..].windows(text.len()).position(|window| window == text.as_bytes());
            found.inspect(|start| self.seen += start + text.len()).is_some()
        });
        self
    }

    /// Waits for the line editor, which turns bracketed paste on when it starts to read.
    #[track_caller]
    pub fn at_prompt(&mut self) -> &mut Self {
        self.expect("\x1b[?2004h").expect("> ")
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        until("it exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let output = self.output.lock().unwrap();
            let unseen = String::from_utf8_lossy(&output[self.seen..]);
            eprintln!("--- the terminal, after the last match\n{:.3000}", unseen.escape_debug().to_string());
        }
    }
}
