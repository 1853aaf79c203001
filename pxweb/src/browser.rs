//! Opens the user's browser.

use std::env::var_os;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

/// Starts `$BROWSER`, or else the desktop's own opener. With no desktop, as over ssh, it does nothing.
pub fn open(file: &Path) {
    let is_set = |name| var_os(name).is_some_and(|value| !value.is_empty());
    let opener = match std::env::var("BROWSER") {
        Ok(browser) if !browser.is_empty() => browser,
        _ if is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") => "xdg-open".into(),
        _ => return,
    };
    let mut command = Command::new(&opener);
    // In a process group of its own, the browser outlives the Ctrl-C that ends this program.
    command.arg(file).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    tokio::spawn(async move {
        let cause = match command.status().await {
            Ok(status) if status.success() => return,
            Ok(status) => status.to_string(),
            Err(cause) => cause.to_string(),
        };
        let _ = writeln!(std::io::stderr(), "{opener} did not open the page ({cause}). Open it yourself.");
    });
}
