//! `pxctl cost`.

use super::*;

#[test]
fn the_bill_is_grouped_drawn_and_exported() {
    let mut px = Px::new(Script::per_session([fix()]));
    px.env.insert("TZ".into(), "CST-8".into());
    let first = px.run("Fix add.", &["--verify", VERIFY, "--lane", "fast"]).ended(Verdict::Passed);
    px.set_clock("2027-01-11T16:00:00Z");
    px.repo = Repo::sample(&px.path("=odd, \"name\""));
    let second = px.run("Fix add.", &["--verify", VERIFY]).ended(Verdict::Passed);

    for (by, keys) in [
        ("day", json!(["2027-01-11", "2027-01-12"])),
        ("lane", json!(["fast", "think"])),
        ("session", json!(["", first.id, second.id])),
        ("repo", json!(["", first.repo, second.repo])),
    ] {
        let bill = px.json(&["cost", "--by", by]);
        let groups = bill["groups"].as_array().unwrap();
        assert_eq!(groups.iter().map(|group| group["key"].clone()).collect::<Value>(), keys);
        assert_eq!(groups.iter().map(|group| group["calls"].as_u64().unwrap()).sum::<u64>(), 8);
        assert_contains(&px.ctl(&["cost", "--by", by]).ok(), "█");
    }
    assert_eq!(px.json(&["cost", "--since", "2027-01-12"])["usd"], json!(second.usd));

    let csv = px.ctl(&["cost", "--csv"]).ok();
    assert_eq!(csv.lines().count(), 9, "{csv}");
    assert_contains(&csv, &format!("2027-01-12T00:00:00+08:00,{},\"/", second.id));
    assert_contains(&csv, "=odd, \"\"name\"\"\",2,turn,think,deepseek-flash,");
}

#[test]
fn a_reply_is_priced_by_the_model_that_gave_it() {
    let px = Px::new(Script::per_session([fix()]));
    let served_by = |model: &str| {
        px.api.configure(|api| api.served_model = Some(model.into()));
        let run = px.run("Fix add.", &["--verify", VERIFY]).ended(Verdict::Passed);
        (run.unpriced_calls, px.ledger().pop().unwrap().price.map(|price| price.output))
    };
    assert_eq!(served_by("deepseek-v4-flash"), (0, Some(usd("0.60"))));
    assert_eq!(served_by("deepseek-v4-pro"), (0, Some(usd("1.98"))));
    assert_eq!(served_by("=mystery()"), (3, None));
    assert_contains(&px.ctl(&["cost", "--csv"]).ok(), ",'=mystery(),");
    px.configure("[[prices]]\nmodel = \"deepseek-flash\"\nhit = 0\nmiss = 0\noutput = 3");
    assert_eq!(served_by("=mystery()"), (0, Some(usd("3"))));
}

#[test]
fn the_audit_compares_in_the_accounts_currency() {
    for (currency, [hit, miss, output]) in [("USD", [0.003, 0.15, 0.6]), ("CNY", [0.02, 1.0, 4.0])] {
        let px = Px::new([fix().cut(), fix()]);
        px.configure("canary = \"off\"");
        px.api.configure(|api| api.balance = (currency.into(), 50.0));
        let first = px.ctl(&["cost", "--audit"]).ok();
        assert_eq!(["first reading", "whole account"].map(|words| first.matches(words).count()), [1, 1], "{first}");

        px.set_clock(PEAK);
        let tokens = px.run("Fix add.", &["--verify", VERIFY]).ended(Verdict::Passed).tokens;
        px.api.configure(|api| api.balance.1 = 49.97);
        let audit = px.json(&["cost", "--audit"]);
        let expected = 2e-6 * (tokens.hit as f64 * hit + tokens.miss as f64 * miss + tokens.output as f64 * output);
        assert!((audit["ledger_spent"].as_f64().unwrap() - expected).abs() < 1e-8, "{audit:#}");
        assert_eq!(
            json!([audit["currency"], audit["balance_spent"], audit["unpriced_calls"]]),
            json!([currency, 0.03, 1])
        );

        px.api.configure(|api| api.balance.1 = 100.0);
        assert_contains(&px.ctl(&["cost", "--audit"]).ok(), "topped up");
    }
}
