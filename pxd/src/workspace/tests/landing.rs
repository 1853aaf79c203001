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

    fn prepare(&self) -> Result<Landing> {
        let (start, result) = (self.start.clone(), self.result.clone());
        Landing::prepare(&self.user.repo, &Offer { start, result, landed: None, uncommitted: self.dirty })
    }

    #[track_caller]
    fn assert_refused(&self, words: &[&str]) {
        let before = self.user.state();
        assert_fails(self.prepare().and_then(|landing| landing.land("Land")), words);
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
    let landing = job.prepare().unwrap();
    assert_eq!(landing.moved(), None);
    let applied = landing.land("Land\n\n# 7").unwrap();
    assert_eq!((applied.branch.as_deref(), applied.commit), (Some("main"), Some(job.user.sh("git rev-parse HEAD"))));
    assert_eq!(applied.diffstat, px_proto::Diffstat { files: 3, insertions: 2, deletions: 2 });
    assert_eq!(job.user.sh("git diff HEAD px/task; git log -1 --format='%an %B'"), "User Land\n\n# 7\nHooked");
    assert_eq!(job.user.sh("git status -s"), status);
    job.assert_refused(&["already applied to main"]);
}

#[test]
fn a_moved_branch_is_merged_for_the_caller_to_verify() {
    let job = Finished::new("");
    let head = job.user.sh("swap s/9/mine/ a.txt; git mv a.txt z.txt; git commit -qam Mine; git rev-parse HEAD");
    let landing = job.prepare().unwrap();
    let (current, merged) = landing.moved().unwrap();
    assert_eq!(current.as_str(), head);
    assert!(landing.land("Land").unwrap().reverified);
    assert_eq!(job.user.sh(&format!("git diff {merged}; echo $(cat z.txt)")), "px 2 3 4 5 6 7 8 mine");
}

#[test]
fn only_the_difference_from_another_base_lands() {
    let user = User::new("");
    user.sh("git switch -qc other; echo > other.txt; git add .; git commit -qm Other; git switch -q --detach main");
    let run = user.run_from(user.repo.resolve("other").unwrap());
    assert_fails(Landing::prepare(&user.repo, &run.offer(&run.start)), &["nothing to apply"]);
    let result = user.finish(&run, "echo > c.txt");
    let applied = Landing::prepare(&user.repo, &run.offer(&result)).unwrap().land("Land").unwrap();
    assert_eq!((applied.branch, applied.reverified), (None, true));
    assert_eq!(user.sh("git diff --name-only main HEAD"), "c.txt");
}

#[test]
fn whatever_is_in_the_way_is_named_and_nothing_changes() {
    for (obstacle, words) in [
        ("swap s/1/mine/ a.txt; git commit -qam Mine", ["conflicts", "a.txt"]),
        ("swap s/9/mine/ a.txt", ["uncommitted", "a.txt"]),
        ("echo mine > b.txt; git add b.txt", ["uncommitted", "b.txt"]),
        ("mkdir new; echo mine > new/c.txt", ["uncommitted", "new/c.txt"]),
        ("echo new > .git/info/exclude; echo mine > new", ["uncommitted", "new/c.txt"]),
        ("git switch -q px/task", ["already applied", "px/task"]),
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
fn changes_made_while_verifying_stop_the_landing() {
    let job = Finished::new("");
    let landing = job.prepare().unwrap();
    job.user.sh("echo mine >> a.txt");
    assert_fails(landing.clone().land("Land"), &["uncommitted", "a.txt"]);
    job.user.sh("git commit -qam Mine");
    assert_fails(landing.land("Land"), &["main moved"]);
}

#[test]
fn what_a_hook_reformats_is_committed_and_the_index_follows() {
    let job = Finished::new("");
    job.user.sh("hook pre-commit 'echo tidy > new/c.txt; git add new/c.txt'");
    job.prepare().unwrap().land("Land").unwrap();
    assert_eq!(job.user.sh("git status -s; git show HEAD:new/c.txt"), "tidy");
}

#[test]
fn a_run_from_uncommitted_work_lands_uncommitted() {
    let job = Finished::new("swap s/9/mine/ a.txt; echo y | tee staged notes; git add staged");
    assert_eq!(job.user.repo.uncommitted().unwrap(), ["a.txt", "notes", "staged"]);
    let landing = job.prepare().unwrap();
    assert_eq!(landing.moved(), None);
    assert_eq!(landing.land("Land").unwrap().commit, None);
    assert_eq!(job.user.sh("git status -s"), " M a.txt\n D b.txt\nM  staged\n?? new/\n?? notes");
    assert_eq!(job.user.sh("echo $(cat a.txt)"), "px 2 3 4 5 6 7 8 mine");
    job.assert_refused(&["already applied"]);
}

#[test]
fn edits_since_a_run_from_uncommitted_work_overlap_until_committed() {
    let job = Finished::new("swap s/9/mine/ a.txt");
    job.user.sh("swap s/5/later/ a.txt");
    job.assert_refused(&["uncommitted", "a.txt"]);
    job.user.sh("git commit -qam Mine");
    assert!(job.prepare().unwrap().land("Land").unwrap().reverified);
    assert_eq!(job.user.sh("echo $(cat a.txt)"), "px 2 3 4 later 6 7 8 mine");
}
