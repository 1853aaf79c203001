//! Who may use the page.
//!
//! The model's commands run as the same user. They can reach loopback, and can read every process's arguments and
//! nearly every file, a browser's history and cookies included. So the token is only ever in memory, here and in
//! the page. A browser gets it in exchange for a code that works once, and the code is only ever on the user's
//! terminal and in a file in the folder that commands cannot read.

use std::io::{IsTerminal, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use px_proto::{Context, Error, ErrorKind, Paths, Result};
use subtle::ConstantTimeEq;
use tempfile::NamedTempFile;

pub struct Access {
    origin: String,
    token: String,
    code: Mutex<String>,
    file: PathBuf,
}

impl Access {
    pub fn new(paths: &Paths, address: SocketAddr) -> Result<Self> {
        let access = Self {
            origin: format!("http://{address}").trim_end_matches(":80").into(),
            token: secret::<32>()?,
            code: Mutex::default(),
            file: paths.private().join(format!("web-{}.html", address.port())),
        };
        access.renew(&mut access.code.lock())?;
        Ok(access)
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// A page that sends a browser here with the current code. A browser's arguments name only this file.
    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn is_token(&self, offered: &str) -> bool {
        offered.as_bytes().ct_eq(self.token.as_bytes()).into()
    }

    /// Exchanges the current code for the token, and makes the next code.
    pub fn redeem(&self, offered: &str) -> Result<&str> {
        let offered: String = offered.to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect();
        let mut code = self.code.lock();
        if !bool::from(offered.as_bytes().ct_eq(code.as_bytes())) {
            return Err(Error::new(ErrorKind::Key, "that code is wrong, or has been used")
                .hint("enter the last one that `pxctl web` printed"));
        }
        self.renew(&mut code)?;
        drop(code);
        self.show_code();
        Ok(&self.token)
    }

    /// Prints the code, but only on a terminal: a pipe or a file may be a log that commands can read.
    pub fn show_code(&self) {
        if std::io::stderr().is_terminal() {
            let code = self.code.lock();
            let groups: Vec<_> = code.as_bytes().chunks(4).map(String::from_utf8_lossy).collect();
            let _ = writeln!(std::io::stderr(), "If the page asks for a code, the next one is {}", groups.join("-"));
        }
    }

    fn renew(&self, code: &mut String) -> Result<()> {
        *code = secret::<10>()?;
        let link = format!("{}/#code={code}", self.origin);
        let page = format!("<!doctype html><title>px</title><meta http-equiv=\"refresh\" content=\"0;url={link}\">\n");
        let write = || -> std::io::Result<()> {
            let mut file = NamedTempFile::new_in(self.file.with_file_name(""))?;
            file.write_all(page.as_bytes())?;
            file.persist(&self.file)?;
            Ok(())
        };
        write().context(ErrorKind::Storage, format!("cannot write {}", self.file.display()))
    }
}

impl Drop for Access {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.file);
    }
}

fn secret<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).context(ErrorKind::Other, "the system gives no random numbers")?;
    Ok(hex::encode(bytes))
}
