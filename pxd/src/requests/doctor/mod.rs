//! Checks what a run depends on, and says how to mend what is wrong.

mod live;

use std::time::Instant;

use px_proto::{Canary, Check, Error, Health, Result};

use crate::config::settings::{CanaryPolicy, Settings};
use crate::deepseek::{self, Endpoint, FailureKind};
use crate::model::canary::dead_cache;
use crate::model::credentials::Client;
use crate::session::Hub;
use px_workspace::exec;
use px_workspace::git;
use px_workspace::task::blocking;

const LOW_DISK: u64 = 2 << 30;
const NO_DISK: u64 = 100 << 20;

pub async fn checkup(hub: &Hub, client: &Client, live: bool) -> Vec<Check> {
    let home = &hub.services.home;
    let loaded = Settings::load(home);
    let settings = loaded.clone().unwrap_or_default();
    let mut checks = vec![of("settings", loaded.map(|_| home.paths.config_file().display().to_string()))];

    let endpoint = client.credentials(home, &settings).map(|credentials| credentials.endpoint);
    match &endpoint {
        Ok(endpoint) => checks.extend(service(hub, &settings, endpoint).await),
        Err(error) => {
            checks.push(of("key", Err(error.clone())));
            checks.extend(["endpoint", "canary"].map(|name| warning(name, "not tried", "it needs a key")));
        }
    }
    let env = client.env.clone();
    checks.push(of("git", blocking(move || git::git_version(&env)).await));
    checks.extend([sandbox(&settings), disk(hub)]);
    if live && let Ok(endpoint) = &endpoint {
        let (made, ran) = live::assumptions(&hub.services, &settings, endpoint).await;
        checks.extend(made);
        checks.extend(ran.err().map(|error| of("live", Err(error))));
    }
    checks
}

async fn service(hub: &Hub, settings: &Settings, endpoint: &Endpoint) -> [Check; 3] {
    let url = endpoint.url().to_owned();
    let untried = |name| warning(name, "not tried", "mend what failed, and run this again");
    match deepseek::models(endpoint).await {
        Ok(models) => [
            of("key", Ok("accepted".into())),
            of("endpoint", Ok(format!("{url} serves {}", models.join(", ")))),
            canary(hub, settings, endpoint).await,
        ],
        Err(failure) if matches!(failure.kind, FailureKind::Key | FailureKind::Balance) => {
            [of("key", Err(failure.error)), of("endpoint", Ok(url)), untried("canary")]
        }
        Err(failure) => [untried("key"), of("endpoint", Err(failure.error)), canary(hub, settings, endpoint).await],
    }
}

async fn canary(hub: &Hub, settings: &Settings, endpoint: &Endpoint) -> Check {
    if settings.canary == CanaryPolicy::Off {
        return warning("canary", "switched off", "remove `canary = \"off\"` from config.toml");
    }
    let finding = hub.canaries.finding(settings, endpoint, Instant::now()).await;
    match (finding.status, finding.cause) {
        (_, Some(stop)) => of("canary", Err(stop.into())),
        (Canary::Ok, _) => of("canary", Ok("a repeated prompt hits the cache".into())),
        (Canary::Dead, _) => of("canary", Err(dead_cache(endpoint))),
        _ => warning(
            "canary",
            "the endpoint does not report cache hits",
            "turn on its usage details, or calls stay unpriced",
        ),
    }
}

fn sandbox(settings: &Settings) -> Check {
    let gaps = exec::not_enforced();
    if let Err(error) = exec::PrivateNetwork::if_wanted(&settings.sandbox) {
        of("sandbox", Err(error))
    } else if !settings.sandbox.enabled {
        warning("sandbox", "switched off", "remove `enabled = false` from [sandbox] in config.toml")
    } else if gaps.is_empty() {
        of("sandbox", Ok("enforced by Landlock".into()))
    } else {
        warning(
            "sandbox",
            &gaps.join(" "),
            "use a newer Linux kernel with Landlock turned on, or run px in a container",
        )
    }
}

fn disk(hub: &Hub) -> Check {
    let state = &hub.services.home.paths.state;
    let free = match hub.services.home.free_space() {
        Ok(free) => free,
        Err(error) => return warning("disk", error.desc(), &format!("check that {} is there", state.display())),
    };
    let found = format!("{:.1} GB free under {}", free as f64 / 1e9, state.display());
    let low = warning("disk", &found, "run `pxctl gc`, or free some space");
    match free {
        ..NO_DISK => Check { health: Health::Fail, ..low },
        NO_DISK..LOW_DISK => low,
        _ => of("disk", Ok(found)),
    }
}

fn of(name: &str, found: Result<String>) -> Check {
    match found {
        Ok(found) => Check { name: name.into(), found, ..Check::default() },
        Err(Error { message, detail, hint, .. }) => {
            let found = detail.map_or(message.clone(), |detail| format!("{message}: {detail}"));
            let remedy = hint.unwrap_or_else(|| "`pxctl daemon logs` may say more".into());
            Check { name: name.into(), health: Health::Fail, expected: None, found, remedy: Some(remedy) }
        }
    }
}

fn warning(name: &str, found: &str, remedy: &str) -> Check {
    Check { health: Health::Warn, remedy: Some(remedy.into()), ..of(name, Ok(found.into())) }
}
