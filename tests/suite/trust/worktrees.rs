use super::*;

#[test]
fn setup_and_copied_files_serve_the_tests_and_stay_off_the_branch() {
    let px = fixer();
    let recipe = format!(
        "commands = ['test -s made.txt', 'echo log > left.txt', \"{CHECK}\"]\nsetup = 'cp .env made.txt'\ncopy = '.env'"
    );
    px.repo.commit(&[(".px/verify.toml", &recipe), (".gitignore", ".env\n")]);
    px.repo.write(".env", "TOKEN=1");
    let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
    assert_eq!(px.repo.git(&["diff", "--name-only", "main", run.branch()]), "calc.py");
    assert!(run.tests.exit_code_only);
    assert_contains(&run.notes.concat(), "exit code");
}

#[test]
fn a_worktree_that_cannot_be_completed_costs_nothing_and_leaves_nothing() {
    let px = fixer();
    px.repo.commit(&[(".gitignore", "local.cfg\n")]);
    px.repo.write("local.cfg", "");
    for (recipe, cause) in [
        ("commands = 'true'\nsetup = 'echo no compiler; exit 3'", "no compiler"),
        ("commands = 'no-such-runner'", "no-such-runner"),
        ("commands = 'cat local.cfg'", "copy = [\"local.cfg\"]"),
    ] {
        px.repo.commit(&[(".px/verify.toml", recipe)]);
        let before = state(&px.repo);
        px.ctl(&["run", "Fix add."]).refused(cause);
        assert_eq!(state(&px.repo), before, "{recipe}");
    }
    px.ctl(&["run", "Fix add.", "--base", "nowhere"]).refused("nowhere");
    assert!(px.api.turns().is_empty());
    assert_eq!(fs::read_dir(px.paths.state.join("worktrees")).unwrap().count(), 0);
}

#[test]
fn uncommitted_work_is_named_when_left_out_and_stays_uncommitted_when_taken_in() {
    let px = fixer();
    let draft = format!("{CALC}\n\nPI = 3\n");
    px.repo.write("calc.py", &draft);
    let clean = checked(&px, &[]).ended(Verdict::Passed);
    assert_contains(&clean.stderr, "left out: calc.py");
    assert_eq!(px.repo.show(clean.branch(), "calc.py"), fixed());

    fs::File::create(px.repo.root.join("huge.bin")).unwrap().set_len(20 << 20).unwrap();
    let dirty = checked(&px, &["--dirty"]).ended(Verdict::Passed);
    assert_contains(&dirty.stderr, "left out: huge.bin");
    assert_eq!(px.repo.read("calc.py"), draft);
    assert!(!px.ctl(&["diff", dirty.id()]).ok().contains("+PI"));

    px.ctl(&["apply", dirty.id()]).ok();
    assert_eq!(px.repo.read("calc.py"), draft.replace("a - b", "a + b"));
    assert_eq!((px.repo.show("HEAD", "calc.py"), px.repo.status()), (CALC.into(), " M calc.py\n?? huge.bin".into()));
}

#[test]
fn a_file_too_large_for_the_branch_cannot_make_the_tests_pass() {
    let px = Px::new([fix(), Reply::bash("truncate -s 20M huge.bin")]);
    let run = px.run("Fix add.", &["--verify", "test -f huge.bin"]).ended(Verdict::Partial);
    assert_contains(&run.notes.concat(), "left off the branch and out of verify: huge.bin");
}

#[test]
fn eight_runs_at_once_leave_the_stash_the_config_and_the_hooks_alone() {
    let meddling =
        ["git stash drop", "git config user.name Model", "cd $(git rev-parse --git-common-dir) && rm -r hooks"];
    let px = Px::new(Script::per_session([meddling.map(Reply::bash).as_slice(), &[fix()]].concat()));
    px.repo.write("calc.py", "stashed");
    px.repo.git(&["stash", "--quiet"]);
    hook(&px.repo, "post-checkout", &format!("touch {}", px.path("hooked").display()));
    let shared = || {
        let refs = px.repo.git(&["rev-parse", "main", "stash"]);
        (refs, px.repo.read(".git/config"), px.repo.read(".git/hooks/post-checkout"), px.repo.status())
    };
    let before = shared();

    let runs = [(); 8].map(|()| px.command(&["run", "Fix add.", "--verify", CHECK, "--json"]).spawn());

    for run in runs {
        let run = run.wait().session().ended(Verdict::Passed);
        assert_eq!(px.repo.show(run.branch(), "calc.py"), fixed());
    }
    assert_eq!((shared(), px.path("hooked").exists()), (before, false));
}

#[test]
fn few_git_processes_run_before_the_first_request_however_many_manifests_are_read() {
    let mut px = Px::new(Script::new());
    let [bin, log, seen] = ["bin", "log", "seen"].map(|name| px.path(name));
    let real = px.program("sh", &["-c", "command -v git"]).done().ok();
    write(&bin.join("git"), format!("#!/bin/sh\necho \"$*\" >> {}\nexec {} \"$@\"\n", text(&log), real.trim()));
    px.program("chmod", &["+x", text(&bin.join("git"))]).done().ok();
    px.env.insert("PATH".into(), format!("{}:{}", text(&bin), px.env["PATH"]));
    let manifests = ["setup.cfg", "tox.ini", "requirements.txt", "Makefile", "docs/package.json"];
    px.repo.commit(&manifests.map(|name| (name, "")));
    let copy = seen.clone();
    px.api.play(Script::new().then(move |_| {
        std::fs::copy(&log, &copy).unwrap();
        fix()
    }));
    px.run("Fix add.", &[]).ended(Verdict::Passed);
    let calls = std::fs::read_to_string(seen).unwrap();
    assert!(calls.lines().count() <= 8, "{calls}");
}
