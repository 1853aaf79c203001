//! A program in a real pseudo-terminal, and the screen that an emulator makes of its output.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::{Arc, Mutex};

use nix::libc;
use nix::pty::{Winsize, openpty};
use nix::sys::termios::{LocalFlags, tcgetattr};

use crate::harness::{Ctl, until};

pub struct Terminal {
    child: Child,
    keyboard: File,
    output: Arc<Mutex<Output>>,
}

struct Output {
    bytes: Vec<u8>,
    emulator: vt100::Parser,
}

/// Tall enough that nothing scrolls away in a test.
const ROWS: u16 = 200;
const COLUMNS: u16 = 100;

impl Terminal {
    pub fn start(program: Ctl) -> Self {
        let pty = openpty(&size(COLUMNS), None).unwrap();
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
        let output = Arc::new(Mutex::new(Output {
            bytes: Vec::new(),
            emulator: vt100::Parser::new(cells(ROWS), cells(COLUMNS), 0),
        }));
        let mut screen = keyboard.try_clone().unwrap();
        let written = output.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                let mut written = written.lock().unwrap();
                written.bytes.extend(&buffer[..count]);
                written.emulator.process(&buffer[..count]);
            }
        });
        Self { child: command.spawn().unwrap(), keyboard, output }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.press(&format!("\x1b[200~{text}\x1b[201~"))
    }

    pub fn resize(&mut self, columns: u16) -> &mut Self {
        self.output.lock().unwrap().emulator.set_size(cells(ROWS), cells(columns));
        // SAFETY: the descriptor is open, and the request reads one `Winsize`.
        assert_eq!(unsafe { libc::ioctl(self.keyboard.as_raw_fd(), libc::TIOCSWINSZ, &size(columns)) }, 0);
        self
    }

    /// Waits until `text` is on the screen.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        until(&format!("{text:?} is shown"), || self.screen().contains(text));
        self
    }

    /// Waits until the model has stopped, and the input holds `text`.
    #[track_caller]
    pub fn at_prompt(&mut self, text: &str) -> &mut Self {
        until(&format!("the input holds {text:?}"), || {
            let screen = self.screen();
            let (above, status) = screen.rsplit_once('\n').unwrap_or_default();
            status.contains(" mode · ") && above.ends_with(format!("\n\n> {text}").trim_end())
        });
        self
    }

    pub fn screen(&self) -> String {
        let output = self.output.lock().unwrap();
        let rows: Vec<_> = output.emulator.screen().rows(0, u16::MAX).map(|row| row.trim_end().to_owned()).collect();
        rows.join("\n").trim_end().to_owned()
    }

    pub fn cursor_column(&self) -> u16 {
        self.output.lock().unwrap().emulator.screen().cursor_position().1
    }

    /// All that was written, escape codes too.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap().bytes).into()
    }

    /// Whether the terminal is as a shell expects to find it.
    pub fn is_restored(&self) -> bool {
        let modes = tcgetattr(&self.keyboard).unwrap().local_flags;
        modes.contains(LocalFlags::ECHO | LocalFlags::ICANON)
            && !self.output.lock().unwrap().emulator.screen().bracketed_paste()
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
            eprintln!("--- the terminal\n{}", self.screen());
        }
    }
}

fn size(columns: u16) -> Winsize {
    Winsize { ws_row: ROWS, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}

fn cells(count: u16) -> NonZeroU16 {
    count.try_into().unwrap()
}
