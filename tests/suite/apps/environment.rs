//! A broken environment is mended where that is safe, and is otherwise refused unpaid.

use super::*;

const NEEDS_REGION: (&str, &str) = ("conftest.py", "import os\n\nREGION = os.environ['SHOP_REGION']\n");

#[test]
fn a_sample_stands_in_for_a_missing_dotenv_in_every_job() {
    let px = Px::new(Script::per_session([fix()]));
    px.repo.commit(&[NEEDS_REGION, (".env.example", "SHOP_REGION=north\n")]);
    for _ in 0..2 {
        let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
        assert_eq!(run.tests.fixed, ["test_calc.py::test_add"]);
        assert!(run.worktree().join(".env").exists() && !px.repo.files(run.branch()).contains(&".env".into()));
    }
}

#[test]
fn a_sample_does_not_mend_the_one_test_that_is_the_task() {
    let px = Px::new([Reply::write("NOTES.md", "Later.\n")]);
    let test = "import os\n\n\ndef test_default():\n    assert os.environ['SHOP_REGION']\n";
    px.repo.commit(&[(".env.example", "SHOP_REGION=north\n"), ("test_calc.py", test)]);
    assert!(!px.run("Give it a default.", &[]).ended(Verdict::Partial).worktree().join(".env").exists());
}

#[test]
fn a_sample_leads_tests_that_find_no_server_to_a_private_one() {
    let px = Px::new([fix()]);
    let connect = "import os, socket\n\nsocket.create_connection(('127.0.0.1', int(os.getenv('_'.join(['REDIS', 'PORT']), 1))))\n";
    px.repo.commit(&[("conftest.py", connect), (".env.example", "REDIS_PORT=2\n")]);
    px.run("Fix add.", &[]).ended(Verdict::Passed);
}

#[test]
fn a_missing_setting_is_named_with_the_step_that_supplies_it() {
    let px = Px::unscripted();
    px.repo.commit(&[NEEDS_REGION]);
    assert_contains(&refused_unpaid(&px, "the tests need the setting SHOP_REGION"), "export SHOP_REGION");
    px.repo.write(".env", "SHOP_REGION=north\n");
    assert_contains(&refused_unpaid(&px, "SHOP_REGION"), "add copy = [\".env\"]");
}

#[test]
fn a_stopped_server_is_refused_unless_the_tests_start_it_themselves() {
    let connect = "import socket\n\n\ndef test_db():\n    socket.create_connection(('127.0.0.1', 1))\n";
    let px = Px::unscripted();
    px.repo.commit(&[("test_calc.py", connect)]);
    assert_contains(&refused_unpaid(&px, "a server that is not running"), "[services]");
    px.repo.commit(&[("test_calc.py", &format!("from subprocess import Popen\n{connect}"))]);
    px.run("Write the server.", &[]).ended(Verdict::Failed);
}

#[test]
fn tests_that_write_in_the_home_folder_get_a_fresh_private_one() {
    let px = Px::new([fix()]);
    write(&px.home.join(".config/calc/settings"), "mine");
    write(&px.home.join(".toolrc"), "shared");
    let test = "import os\n\n\ndef test_home():\n    home = os.path.expanduser('~')\n    \
        assert open(home + '/.toolrc').read() == 'shared'\n    \
        os.makedirs(home + '/.config/calc', exist_ok=True)\n    open(home + '/.config/calc/state', 'x')\n    open(home + '/.notes/new', 'x')\n";
    write(&px.home.join(".notes/old"), "mine");
    px.repo.commit(&[("test_home.py", test)]);
    assert!(px.run("Fix add.", &[]).ended(Verdict::Passed).tests.flaky.is_empty());
    assert!(!px.home.join(".config/calc/state").exists());
}

#[test]
fn a_write_that_no_private_home_catches_is_refused() {
    let px = Px::unscripted();
    let test = format!("def test_home():\n    open({:?}, 'w')\n", px.home.join("notes"));
    px.repo.commit(&[("test_home.py", &test)]);
    assert_contains(&refused_unpaid(&px, "the tests write ~/notes"), "`writable`");
}

#[test]
fn an_ungenerated_client_and_an_unmigrated_database_are_refused() {
    let px = Px::unscripted();
    px.repo.commit(&[(RECIPE, "commands = 'node db.js'"), ("db.js", "require('.prisma/client/default');\n")]);
    assert_contains(&refused_unpaid(&px, "Prisma's client"), "prisma generate");
    px.repo.commit(&[(RECIPE, "commands = \"psql -c 'select * from stock'\"\nservices.db.kind = 'postgres'")]);
    assert_contains(&refused_unpaid(&px, "the tests need tables"), "migrates");
}
