use super::*;

/// A finished run that edits line 1 of a.txt, deletes b.txt and adds new/c.txt.
struct Finished {
    user: User,
    start: CommitId,
    result: CommitId,
    dirty: bool,
}

impl Finished {
    /// `uncommitted` is work in the checkout that the run starts from.
    fn new(uncommitted: &str) -> Self {
        let user = User::new("echo x | tee staged unstaged");
        user.sh(uncommitted);
        let before = user.state();
        let run = user.run_from(user.repo.snapshot_dirty().unwrap());
        let result = user.finish(&run, "swap s/1/px/ a.txt; rm b.txt; mkdir new; echo c > new/c.txt");
        assert_eq!(user.state().replace("\nworktrees", ""), before);
        Self { user, start: run.start, result, dirty: !uncommitted.is_empty() }
    }

    fn change(&self) -> Changeset {
        Changeset {
            start: self.start.clone(),
            result: self.result.clone(),
            earlier: Vec::new(),
            uncommitted: self.dirty,
        }
    }

    fn prepare(&self) -> Result<Apply> {
        self.user.prepare(&self.change())
    }

    fn apply(&self) -> Result<Applied> {
        self.user.make(self.prepare()?, "Land")
    }

    /// Stores the intent of a switch, and runs `progress` for the part of it that was made before a kill.
    fn cut_short(&self, progress: &str) {
        let reference = (!self.dirty).then(|| "refs/heads/main".into());
        let switch = Switch {
            from: self.start.clone(),
            to: self.result.clone(),
            reference,
            result: self.result.clone(),
            done: false,
            elsewhere: false,
        };
        switch.store(&self.user.path("session"), &self.user.repo).unwrap();
        self.user.sh(progress);
    }

    fn recover(&self) -> Option<CommitId> {
        Switch::recover(&self.user.path("session")).unwrap().map(|landing| landing.result)
    }

    #[track_caller]
    fn assert_refused(&self, words: &[&str]) {
        let before = self.user.state();
        assert_fails(self.apply(), words);
        assert_eq!(self.user.state(), before);
    }
}

#[test]
fn one_commit_lands_with_the_users_hooks_and_their_other_work_stays() {
    let job = Finished::new("");
    let status = job.user.sh(
        r#"git config user.name User; git config user.email u@example.invalid; hook commit-msg 'echo Hooked >> "$1"'
        echo y | tee staged unstaged notes >/dev/null; git add staged; touch -t 202001010000 a.txt
        git --no-optional-locks status -s"#,
    );
    let apply = job.prepare().unwrap();
    assert!(!apply.has_moved());
    let applied = job.user.make(apply, "Land\n\n# 7").unwrap();
    assert_eq!((applied.branch.as_deref(), applied.commit), (Some("main"), Some(job.user.sh("git rev-parse HEAD"))));
    assert_eq!(applied.diffstat, px_proto::Diffstat { files: 3, insertions: 2, deletions: 2 });
    assert_eq!(job.user.sh("git diff HEAD px/task; git log -1 --format='%an %B'"), "User Land\n\n# 7\nHooked");
    assert_eq!(job.user.sh("git status -s"), status);
    job.assert_refused(&["AlreadyThere"]);
}

#[test]
fn a_moved_branch_is_merged_for_the_caller_to_verify() {
    let job = Finished::new("");
    let head = job.user.sh("swap s/9/mine/ a.txt; git mv a.txt z.txt; git commit -qam Mine; git rev-parse HEAD");
    let apply = job.prepare().unwrap();
    let merged = apply.merged().clone();
    assert_eq!(apply.current().as_str(), head);
    assert!(job.user.make(apply, "Land").unwrap().reverified);
    assert_eq!(job.user.sh(&format!("git diff {merged}; echo $(cat z.txt)")), "px 2 3 4 5 6 7 8 mine");
}

#[test]
fn only_the_difference_from_another_base_lands() {
    let user = User::new("");
    user.sh("git switch -qc other; echo > other.txt; git add .; git commit -qm Other; git switch -q --detach main");
    let run = user.run_from(user.repo.resolve("other").unwrap());
    assert_fails(user.apply(&run.change(&run.start)), &["nothing to apply"]);
    let result = user.finish(&run, "echo > c.txt");
    let applied = user.apply(&run.change(&result)).unwrap();
    assert_eq!((applied.branch, applied.reverified), (None, true));
    assert_eq!(user.sh("git diff --name-only main HEAD"), "c.txt");
}

#[test]
fn whatever_is_in_the_way_is_named_and_nothing_changes() {
    for (obstacle, words) in [
        ("swap s/1/mine/ a.txt; git commit -qam Mine", ["Conflicts", "a.txt"]),
        ("swap s/9/mine/ a.txt", ["uncommitted", "a.txt"]),
        ("echo mine > b.txt; git add b.txt", ["uncommitted", "b.txt"]),
        ("mkdir new; echo mine > new/c.txt", ["uncommitted", "new/c.txt"]),
        ("echo new > .git/info/exclude; echo mine > new", ["uncommitted", "new/c.txt"]),
        ("git switch -qc px/task-a0c0ffee", ["px/task-a0c0ffee", "nothing was applied"]),
        ("git merge -q px/task", ["Already", "There"]),
        ("git merge -q --no-ff --no-commit px/task", ["a merge", "in progress"]),
        ("git rebase -q --root --exec false || true", ["a rebase", "in progress"]),
        ("hook pre-commit 'echo lint failed; exit 1'", ["nothing was applied", "lint failed"]),
        ("hook pre-commit 'echo x | tee -a a.txt new/c.txt; exit 1'", ["nothing was applied", "hook"]),
        ("git config commit.gpgSign true; git config gpg.program false", ["nothing was applied", "sign"]),
    ] {
        let job = Finished::new("");
        job.user.sh(&format!("{obstacle}\necho y > staged; git add staged"));
        job.assert_refused(&words);
    }
}

#[test]
fn changes_made_while_verifying_stop_the_apply() {
    let job = Finished::new("");
    let apply = job.prepare().unwrap();
    job.user.sh("echo mine >> a.txt");
    assert_fails(job.user.make(apply.clone(), "Land"), &["uncommitted", "a.txt"]);
    job.user.sh("git commit -qam Mine");
    assert_fails(job.user.make(apply, "Land"), &["moved"]);
}

#[test]
fn what_a_hook_reformats_is_committed_and_the_index_follows() {
    let job = Finished::new("");
    job.user.sh("hook pre-commit 'echo tidy > new/c.txt; git add new/c.txt'");
    job.apply().unwrap();
    assert_eq!(job.user.sh("git status -s; git show HEAD:new/c.txt"), "tidy");
}

#[test]
fn a_fixer_that_fails_gets_its_fix_staged_and_one_more_run() {
    let job = Finished::new("");
    job.user.sh("hook pre-commit 'echo >> ~/runs; echo tidy > new/c.txt; git diff --quiet'");
    assert_eq!(job.apply().unwrap().changed_by_hooks, ["new/c.txt"]);
    assert_eq!(job.user.sh("git status -s; git show HEAD:new/c.txt; wc -l < ../runs"), "tidy\n2");
}

#[test]
fn a_hook_that_reinstalls_leaves_the_users_dependencies_as_they_were() {
    let job = Finished::new("");
    job.user.sh(
        r#"mkdir -p node_modules/left .venv/bin; echo mine > node_modules/left/index.js; touch .venv/pyvenv.cfg
        echo "echo hooked > $PWD/.venv/site" > .venv/bin/install; echo mine > .env
        hook pre-commit 'grep -q mine .env && rm -r node_modules/* && sh .venv/bin/install && echo hooked > .env'"#,
    );
    job.apply().unwrap();
    assert_eq!(job.user.sh("test ! -e .venv/site; cat node_modules/left/index.js .env"), "mine\nmine");
}

#[test]
fn the_change_lands_on_the_branch_that_was_meant_and_not_on_the_one_that_is_checked_out() {
    let job = Finished::new("");
    let (repo, folder) = (&job.user.repo, job.user.path("session"));
    let main = repo.destination().unwrap();
    let begun = job.prepare().unwrap();
    job.user.sh("git switch -qc release; echo mine >> a.txt");
    let before = job.user.state();
    assert_fails(job.user.make(begun, "Land"), &["moved"]);

    let change = |uncommitted| Changeset { uncommitted, ..job.change() };
    assert_fails(Apply::prepare(repo, &change(true), &main, &folder), &["meant for main", "now on release"]);
    let Fit::Fits(apply) = Apply::prepare(repo, &change(false), &main, &folder).unwrap() else { panic!() };
    assert_eq!(job.user.make(*apply, "Land").unwrap().branch.as_deref(), Some("main"));
    assert_eq!((job.user.sh("git diff main px/task"), job.user.state()), (String::new(), before));

    job.user.sh("git worktree add -q ../other main");
    assert_fails(Apply::prepare(repo, &change(false), &main, &folder), &["checked out in", "other"]);
}

#[test]
fn a_run_from_uncommitted_work_lands_uncommitted() {
    let job = Finished::new("swap s/9/mine/ a.txt; echo y | tee staged notes; git add staged");
    assert_eq!(job.user.repo.uncommitted().unwrap(), ["a.txt", "notes", "staged"]);
    let apply = job.prepare().unwrap();
    assert!(!apply.has_moved());
    assert_eq!(job.user.make(apply, "Land").unwrap().commit, None);
    assert_eq!(job.user.sh("git status -s"), " M a.txt\n D b.txt\nM  staged\n?? new/\n?? notes");
    assert_eq!(job.user.sh("echo $(cat a.txt)"), "px 2 3 4 5 6 7 8 mine");
    job.assert_refused(&["AlreadyThere"]);
}

#[test]
fn edits_since_a_run_from_uncommitted_work_overlap_until_committed() {
    let job = Finished::new("swap s/9/mine/ a.txt");
    job.user.sh("swap s/5/later/ a.txt");
    job.assert_refused(&["uncommitted", "a.txt"]);
    job.user.sh("git commit -qam Mine");
    assert!(job.apply().unwrap().reverified);
    assert_eq!(job.user.sh("echo $(cat a.txt)"), "px 2 3 4 later 6 7 8 mine");
}

#[test]
fn hooks_see_the_branch_the_change_and_the_users_tools_but_not_their_files() {
    let job = Finished::new("");
    job.user.sh(
        r#"echo node_modules/ >> .git/info/exclude; mkdir -p node_modules/.bin .husky/_; echo '*' > .husky/_/.gitignore
        hook lint 'grep -q px a.txt && ! grep -q px "$HOME/repo/a.txt" && git add -A'; mv .git/hooks/lint node_modules/.bin
        hook pre-commit node_modules/.bin/lint; hook prepare-commit-msg 'git branch --show-current >> "$1"'
        hook post-commit 'git log -1 --format=%s main > ../after'
        mv .git/hooks/{pre-commit,prepare-commit-msg,post-commit} .husky/_; git config core.hooksPath .husky/_"#,
    );
    job.apply().unwrap();
    assert_eq!(job.user.sh("git diff --name-only HEAD px/task; git status -s; cat ../after"), "Land main");
    assert_eq!(job.user.sh("ls node_modules/.bin; ls ../session"), "lint\napply.json\ncheckpoints");
}

#[test]
fn what_the_user_does_while_a_hook_runs_stays_theirs() {
    for (meanwhile, words, status) in [
        ("echo mine >> a.txt; exit 1", "refused", " M a.txt"),
        ("echo mine >> a.txt", "uncommitted", " M a.txt"),
        ("echo mine > staged; git commit -qnam Mine", "moved", ""),
    ] {
        let job = Finished::new("");
        job.user.sh(&format!("hook pre-commit 'unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd ~/repo; {meanwhile}'"));
        assert_fails(job.apply(), &[words]);
        assert_eq!(job.user.sh("test ! -e new; grep -q mine a.txt staged; git status -s"), status);
    }
}

#[test]
fn a_cancel_ends_a_hook_and_applies_nothing() {
    let job = Finished::new("");
    job.user.sh("hook pre-commit 'touch ~/began; sleep 600'");
    let (before, cancel) = (job.user.state(), CancellationToken::new());
    std::thread::scope(|scope| {
        let applying = scope.spawn(|| job.prepare()?.commit(Some("Land"), &job.user.path("session"), &cancel));
        job.user.sh("for i in $(seq 600); do test -e ~/began && break; sleep 0.05; done");
        cancel.cancel();
        assert_fails(applying.join().unwrap(), &["interrupted"]);
    });
    assert_eq!(job.user.state(), before);
}

#[test]
fn a_switch_that_fails_half_way_is_undone() {
    for obstacle in [
        "hook reference-transaction 'test $1 != prepared'",
        "echo 'new/* filter=full' > .git/info/attributes; git config filter.full.required true; git config filter.full.smudge false",
    ] {
        let job = Finished::new("");
        job.user.sh(&format!("{obstacle}; echo y > staged; git add staged"));
        job.assert_refused(&["nothing was applied"]);
        assert!(!Switch::is_stored(&job.user.path("session")));
    }
}

#[test]
fn a_switch_that_a_kill_cut_short_is_undone_at_any_point() {
    let early = ["true", "rm b.txt a.txt", "rm b.txt; : > a.txt", "git show px/task:a.txt > a.txt"];
    let late = ["git read-tree -m -u HEAD px/task", "rm b.txt; : > .git/index.lock"];
    let cases = early.iter().chain(&late).map(|progress| ("", progress));
    for (uncommitted, progress) in cases.chain(early.iter().map(|progress| ("swap s/9/mine/ a.txt", progress))) {
        let job = Finished::new(uncommitted);
        let before = job.user.state();
        job.cut_short(progress);
        assert_eq!((job.recover(), job.user.state()), (None, before), "{progress}");
    }
}

#[test]
fn recovery_keeps_later_edits_and_counts_a_branch_that_has_the_commit() {
    let job = Finished::new("");
    job.cut_short("git read-tree -m -u HEAD px/task; echo mine > a.txt; git add a.txt; echo mine > new/c.txt");
    assert_eq!(job.recover(), None);
    assert_eq!(job.user.sh("git status -s; cat a.txt b.txt new/c.txt"), "M  a.txt\n?? new/\nmine\nb\nmine");

    let job = Finished::new("");
    job.cut_short("git merge -q px/task; git commit -q --allow-empty -m Later");
    assert_eq!(job.recover().as_ref(), Some(&job.result));
}

#[test]
fn a_conflict_is_merged_with_markers() {
    let job = Finished::new("");
    job.user.sh("swap s/1/mine/ a.txt; echo mine > b.txt; git commit -qam Mine");
    let (repo, head) = (&job.user.repo, job.user.repo.resolve("HEAD").unwrap());
    let change = job.change();
    let merge = change.merge(repo, &head, &job.user.path("session")).unwrap();
    assert_eq!(merge.conflicts, ["a.txt", "b.txt"]);
    let shown = job.user.sh(&format!("echo $(git show {}:a.txt | head -5)", merge.commit(repo, &head).unwrap()));
    assert_eq!(shown, "<<<<<<< upstream mine ======= px >>>>>>> this change");
}

#[test]
fn the_quick_look_for_conflicts_agrees_with_the_merge() {
    for (mine, expected) in
        [("echo > z.txt", ""), ("swap s/9/mine/ a.txt", ""), ("echo mine > b.txt", "b.txt"), ("echo > new", "new")]
    {
        let job = Finished::new("");
        job.user.sh(&format!("{mine}; git add -A; git commit -qm Mine"));
        let (repo, head) = (&job.user.repo, job.user.repo.resolve("HEAD").unwrap());
        let change = job.change();
        // With no folder to merge in, only the quick look can answer.
        assert_eq!(change.conflicts(repo, &head, "/dev/null/none".as_ref()).is_ok(), mine.contains("z.txt"));
        let conflicts = change.conflicts(repo, &head, &job.user.path("session")).unwrap().unwrap().join(" ");
        assert!(conflicts.starts_with(expected) && conflicts.is_empty() == expected.is_empty(), "{mine}: {conflicts}");
    }
}
