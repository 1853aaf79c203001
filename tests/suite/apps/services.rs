//! Each job's own servers, with the real PostgreSQL and Redis.

use std::fs;
use std::net::TcpListener;

use px_workspace::exec::kernel::{Feature, skipped_without};

use super::*;
use crate::jobs::{VERIFY, processes_in, submit, wait};

const COUNTER: &str = r#"
import http.server, os
class Count(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path = os.environ["PX_DATA"] + "/hits"
        open(path, "a").write("x")
        self.send_response(200), self.end_headers(), self.wfile.write(open(path, "rb").read())
http.server.HTTPServer(("127.0.0.1", int(os.environ["PX_PORT"])), Count).serve_forever()
"#;
const COUNTER_SERVICE: &str =
    "[services.counter]\nstart = 'python3 counter.py'\nenv = { COUNTER_URL = 'http://127.0.0.1:${PX_PORT}' }\n";
const HIT: &str =
    r#"python3 -c 'import os, urllib.request as r; print(r.urlopen(os.environ["COUNTER_URL"]).read().decode())'"#;

/// Stands for a server of the user's. It fails the test if anything has connected to it.
struct UsersServer(TcpListener);

impl UsersServer {
    fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    fn url(&self, scheme: &str, database: &str) -> String {
        format!("{scheme}://me:users-password@{}/{database}", self.0.local_addr().unwrap())
    }

    fn assert_untouched(&self) {
        self.0.set_nonblocking(true).unwrap();
        assert!(self.0.accept().is_err());
    }
}

fn with_counter(script: impl Into<Script>) -> Px {
    let px = Px::new(script);
    let test = shell_test(&format!("test $({HIT}) = x"));
    px.repo.commit(&[("counter.py", COUNTER), ("test_hit.py", &test), (RECIPE, COUNTER_SERVICE)]);
    px
}

#[test]
fn the_model_has_the_service_and_every_judged_run_finds_it_fresh() {
    let px = with_counter([Reply::bash(&format!("{HIT}; {HIT}")), fix()]);
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!(px.api.turns()[1].result(), "x\nxx");
    assert_contains(&px.api.turns()[0].json().to_string(), "services: counter (your own");
    assert!(run.tests.flaky.is_empty() && px.api.appends_only());
    until("the service ends", || processes_in(run.worktree()).is_empty());
}

#[test]
fn a_service_ends_after_a_crash_and_the_job_goes_on_with_a_new_one() {
    let px = with_counter([Reply::bash(HIT), Reply::hang(), Reply::bash(HIT), fix()]);
    let id = submit(&px, "Fix add.", &[]);
    until("the model is asked again", || px.api.turns().len() == 2);
    px.kill_daemon();
    let run = wait(&px, &id).ended(Verdict::Passed);
    assert_eq!(px.api.turns()[3].result(), "x");
    until("the services end", || processes_in(run.worktree()).is_empty());
}

#[test]
fn a_service_that_does_not_start_is_refused_with_its_log() {
    let px = Px::unscripted();
    px.repo.commit(&[(RECIPE, "[services.search]\nstart = 'echo no index here; exit 3'\n")]);
    assert_contains(&refused_unpaid(&px, "the service `search` did not start (exit 3)"), "no index here");
}

#[test]
fn a_change_that_breaks_the_service_fails() {
    let px = with_counter([fix(), Reply::bash("echo 'raise SystemExit(1)' > counter.py")]);
    assert_eq!(px.run("Fix add.", &[]).ended(Verdict::Failed).reason.as_deref(), Some("setup"));
}

#[test]
fn urls_in_variables_and_dotenv_files_lead_to_private_servers() {
    let users = UsersServer::new();
    let mut px = Px::new([Reply::bash("psql $DATABASE_URL -c 'create table stock (n int)'"), fix()]);
    px.env.insert("DATABASE_URL".into(), users.url("postgres", "shop"));
    let script = "psql $DATABASE_URL -c 'create table stock (n int)'
        psql $REPORTS_URL -Atc 'select current_database()' | grep -x reports
        . ./.env; test $COLOUR = red; test $(redis-cli -u $CACHE_URL incr hits) = 1";
    let tracked = format!("REPORTS_URL={}\n", users.url("postgresql", "reports"));
    let recipe = format!("copy = '.env'\ncommands = ['bash -e test_db.sh', {VERIFY:?}]");
    px.repo.commit(&[("test_db.sh", script), (".env.test", &tracked), (RECIPE, &recipe)]);
    let dotenv = format!("COLOUR=red\nCACHE_URL=\"{}\" # mine\n", users.url("redis", "2"));
    px.repo.write(".env", &dotenv);

    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!(px.api.turns()[1].result(), "CREATE TABLE");
    assert!(run.tests.flaky.is_empty() && !px.repo.files(run.branch()).contains(&".env".into()));
    assert_eq!(px.repo.read(".env"), dotenv);
    users.assert_untouched();
}

#[test]
fn an_address_that_px_cannot_override_does_not_reach_the_user_s_server_unless_it_is_shared() {
    if skipped_without(Feature::LandlockPorts) {
        return;
    }
    let users = UsersServer::new();
    let px = Px::new([fix()]);
    let connect =
        format!("import socket\n\nsocket.create_connection(('127.0.0.1', {}))\n", users.0.local_addr().unwrap().port());
    px.repo.commit(&[(".env", &format!("CACHE_URL={}\n", users.url("redis", "0"))), ("conftest.py", &connect)]);
    assert_contains(&refused_unpaid(&px, "your own database server on port"), "kind = \"shared\"");
    users.assert_untouched();

    px.repo.commit(&[(RECIPE, "[services.mine]\nkind = 'shared'\n")]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
}

#[test]
fn no_source_of_settings_hides_an_address_in_another() {
    let mut px = Px::quick([
        Reply::bash(
            "echo $SHOP_URL $API_URL $PGSERVICE; PGPASSWORD=$DB_PASSWORD psql -p $DB_PORT shop_test -Atc 'select 1'",
        ),
        fix(),
    ]);
    let variables = [("SHOP_URL", "mysql://127.0.0.1:2/shop"), ("DB_PASSWORD", "the-users-own"), ("PGSERVICE", "mine")];
    px.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    px.repo.commit(&[
        (".env", "SHOP_URL=mysql://127.0.0.1:2/shop\nAPI_URL=mongodb://127.0.0.1:2/api\nDB_PORT=5439\nDB_NAME=shop\n"),
        (".env.test", "API_URL=file:test.db\nDB_NAME=shop_test\n"),
    ]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!(px.api.turns()[1].result(), "mysql://127.0.0.1:1/shop mongodb://127.0.0.1:1/api\n1");
}

#[test]
fn setup_migrates_the_database_for_every_run_and_after_a_rest_also_offline() {
    for sandbox in ["", "[sandbox]\nnetwork = false\n"] {
        if !sandbox.is_empty() && skipped_without(Feature::UserNamespaces) {
            return;
        }
        let count = "psql $DATABASE_URL -Atc 'select count(*) from stock'";
        let px = Px::new([fix(), Reply::finish(), Reply::bash(count)]);
        px.configure(sandbox);
        let test = format!("psql $DATABASE_URL -c 'insert into stock values (1)' && test $({count}) = 1");
        let setup = "psql $DATABASE_URL -c 'create table stock (n int)'";
        let recipe =
            format!("setup = {setup:?}\ncommands = [{test:?}, {VERIFY:?}]\n[services.db]\nkind = 'postgres'\n");
        px.repo.commit(&[(RECIPE, &recipe)]);
        let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
        px.session(&["send", run.id(), "Count them."]).ended(Verdict::Passed);
        assert_eq!(px.api.turns()[3].result(), "0");
        let params = json!({"id": run.id(), "command": format!("test $({count}) = 0")});
        assert!(px.client().call::<method::WorktreeVerify>(serde_json::from_value(params).unwrap()).green);
    }
}

#[test]
fn an_address_that_px_cannot_serve_is_withheld_unless_it_is_shared() {
    let show = Reply::bash("echo url=$SHOP_URL");
    let mut px = Px::quick(Script::per_session([show, fix()]));
    px.env.insert("SHOP_URL".into(), "mysql://127.0.0.1:2/shop".into());
    let done = px.ctl(&["run", "Fix add."]);
    assert_contains(&done.stderr, "px withholds SHOP_URL, as it cannot start a private MySQL server");
    assert_eq!(px.api.turns()[1].result(), "url=");

    px.repo.commit(&[(
        RECIPE,
        &format!("{}[services.mine]\nkind = 'shared'\nurl = ['SHOP_URL']\n", px.repo.read(RECIPE)),
    )]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert!(px.api.turns().iter().any(|turn| turn.results().contains(&"url=mysql://127.0.0.1:2/shop".into())));
}

#[test]
fn tests_that_need_a_server_which_does_not_start_are_refused_with_the_reason() {
    let users = UsersServer::new();
    let mut px = Px::unscripted();
    write(&px.path("bin/initdb"), "");
    fs::set_permissions(px.path("bin/initdb"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    px.env.insert("PATH".into(), format!("{}:{}", text(&px.path("bin")), px.env["PATH"]));
    px.env.insert("DATABASE_URL".into(), users.url("postgres", "shop"));
    px.repo.commit(&[("conftest.py", "import os\n\nURL = os.environ['DATABASE_URL']\n")]);
    assert_contains(&refused_unpaid(&px, "px withholds DATABASE_URL"), "a private PostgreSQL server did not start");
    users.assert_untouched();
}

#[test]
fn the_runs_of_one_repository_take_turns() {
    let px = Px::new(Script::per_session([fix()]));
    let alone = "mkdir ~/.cache/busy || touch ~/.cache/met; sleep 0.5; rmdir ~/.cache/busy; grep -q 'a + b' calc.py";
    px.repo.commit(&[(RECIPE, &format!("commands = [{alone:?}]"))]);
    for id in [0, 1].map(|_| submit(&px, "Fix add.", &["--retries", "0"])) {
        wait(&px, &id).ended(Verdict::Passed);
    }
    assert!(!px.home.join(".cache/met").exists());
}

#[test]
fn init_proposes_the_services_of_compose_and_ci() {
    let px = Px::unscripted();
    let workflow = "jobs:\n  test:\n    services:\n      cache:\n        image: redis:7\n    env:\n      QUEUE_URL: redis://cache/1\n";
    let compose =
        "services:\n  db:\n    image: \"postgres:16\"\n  docs:\n    image: mongo\n  ui:\n    image: mongo-express\n";
    px.repo.commit(&[(".github/workflows/ci.yml", workflow), ("compose.yaml", compose), ("site.js", "")]);
    px.ctl(&["init", "--known-failures"]).ok();
    let written = px.repo.read(RECIPE);
    assert_contains(&written, "[services.postgres]\nkind = \"postgres\"\nurl = [\"DATABASE_URL\"]");
    assert_contains(&written, "[services.redis]\nkind = \"redis\"\nurl = [\"QUEUE_URL\"]");
    assert_contains(&written, "# [services.mongodb]");
    assert_contains(&written, "# px found no tests for JavaScript.");
    assert!(written.find("known_failures").unwrap() < written.find("\n[services").unwrap());
}
