use px_proto::method::{PrefixGet, PrefixList};
use px_proto::{Nothing, PrefixParams, Result};
use px_ui::render::{Table, count, time};
use px_ui::report::Report;

use super::call;

/// List the snapshots of the bytes that open every request, or print one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl prefix\n  pxctl prefix 9c1e | sha256sum")]
pub struct Prefix {
    /// Any unique beginning of a snapshot's SHA-256
    hash: Option<String>,
}

impl Prefix {
    pub async fn run(self) -> Result<Report> {
        if let Some(hash) = self.hash {
            let prefix = call::<PrefixGet>(PrefixParams { hash }).await?;
            let text = prefix.text.clone().unwrap_or_default();
            return Ok(Report::new(prefix, &text)?.when_piped(text));
        }
        let prefixes = call::<PrefixList>(Nothing {}).await?.prefixes;
        let mut table = Table::new(&["SHA-256", "LANE", ">BYTES", ">SESSIONS", "CREATED"]);
        for prefix in &prefixes {
            let hash = format!("{:.16}", prefix.hash);
            let created = time(prefix.created_at, "%Y-%m-%d %H:%M");
            table.row([hash, prefix.lane.to_string(), count(prefix.bytes), count(prefix.sessions), created]);
        }
        Report::new(&prefixes, if prefixes.is_empty() { "No snapshots yet.".into() } else { table.to_string() })
    }
}
