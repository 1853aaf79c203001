//! The review page's server. It is one more client of pxd's socket, and keeps only what must outlive a browser's tab.

mod access;
mod api;
mod assets;
mod browser;
mod discards;
mod drafts;
mod figures;
mod markdown;
mod queue;
mod server;

use std::io::Write;
use std::net::Ipv4Addr;
use std::process::ExitCode;

use clap::Parser;
use px_client::Client;
use px_proto::{Context, ErrorKind, Paths, Result};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::access::Access;
use crate::api::Api;
use crate::discards::Discards;
use crate::server::Server;

/// Serve px's review page on this machine. `pxctl web` runs this
#[derive(Parser)]
#[command(name = "pxweb", version)]
struct Options {
    /// The port to listen on, in place of any free one
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
    /// Print the address, or the error, as one JSON value
    #[arg(long)]
    json: bool,
}

pub fn main() -> ExitCode {
    let options = Options::parse();
    // This keeps other processes out of the memory that holds the token, and keeps it out of core files.
    let _ = nix::sys::prctl::set_dumpable(false);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let served = runtime.context(ErrorKind::Other, "pxweb cannot start").and_then(|it| it.block_on(serve(&options)));
    let Err(error) = served else { return ExitCode::SUCCESS };
    if options.json {
        let _ = writeln!(std::io::stdout(), "{}", json!({ "error": error }));
    }
    let _ = writeln!(std::io::stderr(), "error: {error}");
    ExitCode::from(2)
}

async fn serve(options: &Options) -> Result<()> {
    let paths = Paths::from_env()?;
    // The page asks for news every second, which must not undo a `pxctl daemon stop`.
    let client = Client::open_at(paths.clone()).await?.without_restarts().keeping_endpoints().await?;
    let stopped = stop_signal()?;

    let port = options.port.unwrap_or(0);
    let cannot_listen = format!("cannot listen on port {port}");
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .context(ErrorKind::Busy, &cannot_listen)
        .map_err(|error| error.hint("give another --port, or none to take any free one"))?;
    let access = Access::new(&paths, listener.local_addr().context(ErrorKind::Other, cannot_listen)?)?;

    let (address, file) = (access.origin(), access.file());
    let greeting = match options.json {
        true => json!({ "address": address, "file": file.to_string_lossy() }).to_string(),
        false => format!("The review page is at {address}, until Ctrl-C.\nThis file opens it: {}", file.display()),
    };
    let _ = writeln!(std::io::stdout(), "{greeting}");
    access.show_code();
    if !options.no_open {
        browser::open(file);
    }

    let discards = Discards::default();
    let api = Api::new(client, &paths, discards.clone());
    tokio::select! {
        () = Server { access, api }.serve(listener) => {}
        () = stopped => {}
    }
    // A second signal does not wait for a daemon that hangs.
    tokio::select! {
        () = discards.finish() => {}
        () = stop_signal()? => {}
    }
    Ok(())
}

/// Catching these signals lets [`Access`] remove its file.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let listen = |kind| signal(kind).context(ErrorKind::Other, "cannot listen for signals");
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
