use std::os::unix::process::CommandExt;
use std::process::Command;

use px_client::program;
use px_proto::{Error, ErrorKind, Result};
use px_ui::report::Report;

/// Review and land jobs on a page in your browser, until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl web\n  pxctl web --no-open --port 7070")]
pub struct Web {
    /// The port to listen on, in place of any free one
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
}

impl Web {
    /// Becomes `pxweb`, and so returns only if that cannot start.
    pub fn run(self, json: bool) -> Result<Report> {
        let mut pxweb = Command::new(program("pxweb")?);
        pxweb.args(self.port.map(|port| format!("--port={port}")));
        pxweb.args(self.no_open.then_some("--no-open")).args(json.then_some("--json"));
        Err(Error::new(ErrorKind::Other, "cannot start pxweb").detail(pxweb.exec()).hint("install px again"))
    }
}
