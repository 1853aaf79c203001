use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use crate::env::Env;

/// Runs a program that px or the user chose, such as git, outside the sandbox. It blocks.
pub fn trusted(program: &str, args: &[impl AsRef<OsStr>], cwd: &Path, env: &Env, stdin: &[u8]) -> io::Result<Output> {
    let mut command = Command::new(program);
    command.args(args).current_dir(cwd).env_clear().envs(env.iter());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let pipe = child.stdin.take();
    std::thread::scope(|scope| {
        if let Some(mut pipe) = pipe.filter(|_| !stdin.is_empty()) {
            scope.spawn(move || pipe.write_all(stdin));
        }
        child.wait_with_output()
    })
}
