//! `--off-peak`, on the injected clock.

use px_proto::Band;

use super::*;

fn millis(moment: &str) -> Option<i64> {
    Some(moment.parse::<jiff::Timestamp>().unwrap().as_millisecond())
}

#[test]
fn peak_hours_are_the_same_moments_in_every_time_zone() {
    // In the first zone it is Sunday still.
    for (zone, goes_on) in [("PST8", "Sun 20:00"), ("CST-8", "Mon 12:00"), ("NPT-5:45", "Mon 09:45")] {
        let mut px = Px::new([fix()]);
        px.env.insert("TZ".into(), zone.into());
        px.set_clock(PEAK);
        let job = submit(&px, "Fix add.", &["--off-peak"]);
        assert_eq!(waits_for(&px, &job, "off_peak").until, millis("2027-01-11T04:00:00Z"));
        assert_contains(&px.ctl(&["ls"]).ok(), goes_on);
        assert!(px.api.turns().is_empty());
        px.set_clock("2027-01-11T04:00:00Z");
        wait(&px, &job).ended(Verdict::Passed);
    }
}

#[test]
fn weekends_and_holidays_are_off_peak_all_day() {
    let px = Px::new(Script::per_session([fix()]));
    px.configure("holidays = [2027-01-12]");
    let (saturday, spring_festival, own) = ("2027-01-09T02:00:00Z", "2027-02-08T07:00:00Z", "2027-01-12T02:00:00Z");
    for now in [saturday, spring_festival, own] {
        px.set_clock(now);
        px.run("Fix add.", &["--off-peak", "--verify", VERIFY]).ended(Verdict::Passed);
    }
    assert!(px.ledger().iter().all(|call| call.band == Band::OffPeak));
}

#[test]
fn a_job_pauses_between_turns_gives_up_its_place_and_stays_paused_through_a_restart() {
    let gate = Gate::default();
    let px = Px::new(gate.fixer());
    px.configure("max_jobs = 1");
    px.set_clock("2027-01-11T05:59:59Z");
    let job = submit(&px, "Fix add.", &["--off-peak"]);
    until_turns(&px, 1);
    px.set_clock("2027-01-11T06:00:00Z");
    gate.open();
    assert_eq!(waits_for(&px, &job, "off_peak").until, millis("2027-01-11T10:00:00Z"));
    wait(&px, &submit(&px, "At any price.", &[])).ended(Verdict::Passed);

    px.kill_daemon();
    assert_eq!((px.show(&job).state, px.show(&job).turns), (State::Waiting, 1));
    px.set_clock("2027-01-11T10:00:00Z");
    assert_eq!(wait(&px, &job).ended(Verdict::Passed).turns, 2);
    let mut own = px.ledger().into_iter().filter(|call| call.session == Some(job.as_str().into()));
    assert!(own.all(|call| call.band == Band::OffPeak));
    assert!(px.api.turns()[3].extends(&px.api.turns()[0]));
}

#[test]
fn a_failed_request_is_not_retried_at_peak_prices() {
    let px = Px::new(Script::new().otherwise(|_| Reply::status(503, "Busy")));
    let job = submit(&px, "Fix add.", &["--off-peak"]);
    until_turns(&px, 1);
    px.set_clock("2027-01-12T01:00:00Z");
    waits_for(&px, &job, "off_peak");
    px.api.play([fix()]);
    px.set_clock("2027-01-12T04:00:00Z");
    wait(&px, &job).ended(Verdict::Passed);
    assert!(px.api.appends_only());
}
