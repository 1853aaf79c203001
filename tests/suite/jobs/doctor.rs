//! `pxctl doctor`.

use std::os::unix::fs::PermissionsExt;

use px_proto::{Check, Checkup, Health};

use super::*;

/// Asserts that whatever is wrong has a remedy, and that the exit code says whether anything failed.
#[track_caller]
fn checks(doctor: Ctl) -> Vec<Check> {
    let done = doctor.done();
    let Checkup { checks } = serde_json::from_value(done.json()).unwrap();
    assert!(checks.iter().all(|check| check.health == Health::Ok || check.remedy.is_some()), "{checks:#?}");
    assert_eq!(done.exit, i32::from(checks.iter().any(|check| check.health == Health::Fail)));
    checks
}

#[track_caller]
fn health(doctor: Ctl, names: &[&str]) -> Vec<Health> {
    let checks = checks(doctor);
    names.iter().map(|name| checks.iter().find(|check| check.name == *name).unwrap().health).collect()
}

#[test]
fn each_fault_is_named_with_its_remedy() {
    use Health::{Fail, Ok, Warn};
    let px = Px::unscripted();
    let (doctor, service) = (|| px.command(&["doctor", "--json"]), &["key", "endpoint", "canary"]);
    assert_eq!(health(doctor(), &["settings", "key", "endpoint", "canary", "git"]), [Ok; 5]);
    assert_eq!(health(doctor().without("DEEPSEEK_API_KEY"), service), [Fail, Warn, Warn]);
    assert_eq!(health(doctor().env("DEEPSEEK_API_KEY", "sk-wrong-0123456789"), service), [Fail, Ok, Warn]);

    let tools = px.path("bin");
    assert_eq!(health(doctor().env("PATH", &tools), &["git"]), [Fail]);
    write(&tools.join("git"), "#!/bin/sh\necho git version 2.9.5\n");
    fs::set_permissions(tools.join("git"), fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(health(doctor().env("PATH", &tools), &["git"]), [Fail]);

    px.configure("[sandbox]\nenabled = false");
    assert_eq!(health(doctor(), &["sandbox"]), [Warn]);
    px.configure("max_job = 2");
    assert_eq!(health(doctor(), &["settings"]), [Fail]);
}

#[test]
fn the_live_checks_give_each_assumption_beside_what_was_found_for_under_a_cent() {
    let globs = |request: &Request| match request.replies {
        0 => Reply::call("glob", json!({"pattern": "*.md"})).thinking("They want a glob."),
        _ => Reply::text("ok"),
    };
    let px = Px::new(Script::new().otherwise(globs));
    let live = || {
        let mut all = checks(px.command(&["doctor", "--live", "--json"]));
        all.retain(|check| check.name.starts_with("live"));
        all
    };
    let found = live();
    assert_eq!(found.len(), 8);
    assert!(found.iter().all(|check| check.health == Health::Ok && check.expected.is_some()), "{found:#?}");
    let bill = px.json(&["cost"]);
    assert!(bill["calls"] == px.api.requests().len() && bill["usd"].as_f64().unwrap() < 0.005, "{bill:#}");

    px.api.configure(|api| api.cache = Cache::Off);
    let broken: Vec<_> =
        live().into_iter().filter(|check| check.health != Health::Ok).map(|check| check.name).collect();
    assert_eq!(broken, ["live extension", "live steps"]);
}
