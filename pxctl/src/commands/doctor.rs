use px_proto::method::DaemonDoctor;
use px_proto::{Check, DoctorParams, Health, Result};
use px_ui::exit;
use px_ui::render::paint::{green, red, width, yellow};
use px_ui::report::Report;
use px_ui::terminal::Screen;

use super::call;

/// Check the key, endpoint, canary, git, sandbox and disk
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl doctor\n  pxctl doctor --live\n\nExits 1 if a check fails.")]
pub struct Doctor {
    /// Also test px's assumptions about the service, for a fraction of a cent
    #[arg(long)]
    live: bool,
}

impl Doctor {
    pub async fn run(self) -> Result<Report> {
        let _screen = Screen::busy("checking");
        let checkup = call::<DaemonDoctor>(DoctorParams { live: self.live }).await?;
        let widest = checkup.checks.iter().map(|check| width(&check.name)).max().unwrap_or(0);
        let lines: Vec<_> = checkup.checks.iter().map(|check| describe(check, widest)).collect();
        let healthy = checkup.checks.iter().all(|check| check.health != Health::Fail);
        Ok(Report::new(&checkup, lines.join("\n"))?.exit(if healthy { exit::OK } else { exit::UNHEALTHY }))
    }
}

fn describe(check: &Check, widest: usize) -> String {
    let health = match check.health {
        Health::Ok => green("ok  "),
        Health::Warn => yellow("warn"),
        Health::Fail => red("fail"),
    };
    let mut text = match &check.expected {
        Some(expected) => format!("assumed: {expected}\nfound:   {}", check.found),
        None => check.found.clone(),
    };
    text.extend(check.remedy.iter().map(|remedy| format!("\nhint: {remedy}")));
    format!("{health}  {:widest$}  {}", check.name, text.replace('\n', &format!("\n{}", " ".repeat(widest + 8))))
}
