use super::*;

#[test]
fn a_checkpoint_covers_what_the_shell_did_and_adds_nothing_to_the_repository() {
    let user = User::new("");
    let inventory = || user.sh("find .git -type f | sort | xargs cksum");
    let (workspace, before) = (user.in_place(), inventory());
    let step = user.step(&workspace, "mkdir a; mv b.txt a/b.txt; swap s/5/five/ a.txt; echo > a-z");
    assert_eq!(changes(&workspace, &step), ["Added a-z", "Modified a.txt", "Added a/b.txt", "Deleted b.txt"]);
    assert_eq!(workspace.blob(&step.0, "b.txt").unwrap().unwrap(), b"b\n");
    assert_eq!(workspace.blob(&step.1, "a").unwrap(), None);
    let diff = workspace.diff(&step.0, &step.1).unwrap();
    assert!(diff.patch.contains("--- a/a.txt\n+++ b/a.txt\n") && diff.patch.contains("-5\n+five\n"), "{}", diff.patch);
    assert_eq!(diff.diffstat, px_proto::Diffstat { files: 4, insertions: 3, deletions: 2 });
    assert_eq!(inventory(), before);
    assert_eq!(step.1.as_str(), user.sh("git add -A; git write-tree"));
}

#[test]
fn junk_is_left_out_but_tracked_files_stay_though_ignored() {
    let user = User::new("echo '*.log' > .gitignore; echo > kept.log; git add -f kept.log; mkdir src; echo > src/x");
    let workspace = user.run().workspace;
    let step = user.step(
        &workspace,
        "mkdir -p src/__pycache__ node_modules/x out/debug env/bin; echo more >> kept.log
         touch new.log src/__pycache__/x.pyc node_modules/x/i.js out/CACHEDIR.TAG out/debug/x env/pyvenv.cfg env/bin/x
         touch src/CACHEDIR.TAG src/new.py",
    );
    assert_eq!(changes(&workspace, &step), ["Modified kept.log", "Added src/CACHEDIR.TAG", "Added src/new.py"]);
}

#[test]
fn huge_untracked_files_and_nested_repositories_are_skipped_and_named() {
    let user = User::new("mkdir src; echo > src/x");
    let workspace = user.run().workspace;
    let script =
        "dd if=/dev/null of=dump bs=1 seek=2000000000; git init -q clone; git init -q src; touch src/y clone/z";
    assert_eq!(changes(&workspace, &user.step(&workspace, script)), ["Added src/y"]);
    assert_eq!(workspace.checkpoint().unwrap().skipped, ["clone/", "dump"]);
}

#[test]
fn large_untracked_files_stop_being_stored_when_the_allowance_is_spent() {
    let user = User::new("");
    let workspace = user.in_place();
    workspace.record(checkpoint::ALLOWANCE, "2000000").unwrap();
    let grow = "head -c 1100000 /dev/zero >> log; echo x >> b.txt";
    assert_eq!(changes(&workspace, &user.step(&workspace, grow)), ["Modified b.txt", "Added log"]);
    assert_eq!(changes(&workspace, &user.step(&workspace, grow)), ["Modified b.txt"]);
    assert_eq!(workspace.checkpoint().unwrap().skipped, ["log"]);
}

#[test]
fn an_edit_that_keeps_size_and_mtime_is_seen() {
    let user = User::new("");
    let workspace = user.in_place();
    for letter in ["c", "d", "e"] {
        let step = user.step(&workspace, &format!("echo {letter} > b.txt; touch -t 202001010000 b.txt"));
        assert_eq!(changes(&workspace, &step), ["Modified b.txt"]);
    }
}

#[test]
fn new_files_show_in_git_diff_until_they_are_ignored_or_excluded() {
    let user = User::new("");
    let run = user.run();
    user.step(&run.workspace, "mkdir made; echo 1 | tee ':odd*' out.bin made/x");
    assert_eq!(user.sh_in(&run.workspace, "git diff --name-only"), ":odd*\nmade/x\nout.bin");
    run.workspace.exclude(&["./made/".into(), "b.txt".into()]).unwrap();
    let reopened = Workspace::open(&user.repo, run.workspace.root(), &user.path("session")).unwrap();
    let (_, tree) = user.step(&reopened, "echo out.bin > .gitignore");
    assert_eq!(reopened.files(&tree).unwrap(), [".gitignore", ":odd*", "a.txt", "b.txt"]);
    assert_eq!(user.sh_in(&reopened, "git diff --name-only"), ".gitignore\n:odd*");
}

#[test]
fn a_damaged_git_file_is_repaired() {
    let user = User::new("");
    let workspace = user.run().workspace;
    for damage in ["rm .git", "echo 'gitdir: nowhere' > .git", "rm .git; git init -q", "rm .git; ln -s a.txt .git"] {
        let step = user.step(&workspace, &format!("{damage}; echo x >> b.txt"));
        assert_eq!(changes(&workspace, &step), ["Modified b.txt"]);
        assert_eq!(user.sh_in(&workspace, "git branch --show-current"), BRANCH);
    }
}

#[test]
fn new_attributes_run_no_filter_and_no_hook_runs() {
    let user = User::new("");
    user.sh(r#"git config filter.note.clean 'touch "$HOME/ran"; cat'
        for name in post-checkout pre-commit post-index-change reference-transaction; do hook $name 'touch "$HOME/ran"'; done"#);
    let run = user.run();
    user.finish(&run, "echo '* filter=note' > .gitattributes; echo c > b.txt; echo new > c.txt");
    run.workspace.reattach(BRANCH).unwrap();
    user.finish(&run, "echo newer > d.txt");
    run.remove().unwrap();
    assert!(!user.path("ran").exists());
}

#[test]
fn a_link_in_place_of_a_folder_is_neither_read_nor_written_through() {
    let user = User::new("mkdir src ../outside; echo inside > src/x; echo outside > ../outside/x");
    let workspace = user.run().workspace;
    let step = user.step(&workspace, "rm -r src; ln -s ../outside src");
    assert_eq!(changes(&workspace, &step), ["Added src", "Deleted src/x"]);
    workspace.restore(&step.0, Some(&["src/x".into()])).unwrap();
    assert_eq!(user.sh_in(&workspace, "cat src/x ../outside/x"), "inside\noutside");
}

#[test]
fn checkpoints_outlive_rewritten_history_and_gc() {
    let user = User::new("");
    user.sh("echo staged > c.txt; git add c.txt");
    let workspace = user.in_place();
    let step = user.step(&workspace, "echo new | tee b.txt c.txt");
    user.sh("git commit -qam again --amend; git reflog expire --expire=now --all; git gc -q --prune=now");
    workspace.reverse(&[step], false).unwrap();
    assert_eq!(user.sh("cat b.txt c.txt"), "b\nstaged");
}

#[test]
fn a_repository_with_no_commits_works_in_place() {
    let user = User::with("", "echo mine > a.txt");
    assert_fails(user.repo.resolve("HEAD"), &["no commits yet", "hint"]);
    assert_eq!(user.repo.branch().unwrap().as_deref(), Some("main"));
    assert_eq!(user.repo.uncommitted().unwrap(), ["a.txt"]);
    let workspace = user.in_place();
    workspace.reverse(&[user.step(&workspace, "rm a.txt")], false).unwrap();
    assert_eq!(user.sh("cat a.txt"), "mine");
}

#[test]
fn locks_left_by_a_killed_git_are_cleared() {
    let user = User::new("");
    let mut run = user.run();
    user.sh("touch -t 202001010000 .git/worktrees/work/{index,HEAD}.lock .git/refs/heads/px/task.lock");
    user.sh("touch ../session/checkpoints/tracked.lock");
    run.workspace = Workspace::open(&user.repo, run.workspace.root(), &user.path("session")).unwrap();
    user.finish(&run, "echo c > c.txt");
    assert_eq!(user.sh("git show px/task:c.txt"), "c");
}

#[test]
fn a_long_patch_is_cut_at_a_line_and_still_counted() {
    let user = User::new("");
    let workspace = user.in_place();
    let (from, to) = user.step(&workspace, "yes $(printf %0999d 0) | head -5000 > long; echo > z");
    let diff = workspace.diff(&from, &to).unwrap();
    assert!(diff.truncated && diff.patch.len() <= 4 << 20 && diff.patch.ends_with("0\n"));
    assert_eq!(diff.diffstat, px_proto::Diffstat { files: 2, insertions: 5001, deletions: 0 });
}

#[test]
fn the_repository_is_read_as_committed_whatever_git_variables_the_client_has() {
    let user = User::new("mkdir sub; ln -s ../b.txt sub/link; ln -s sub dir; echo '.env' > .gitignore");
    let env = user.env.clone().with("GIT_DIR", "nowhere").with("GIT_INDEX_FILE", "nothing");
    let repo = Repo::discover(&user.path("repo/sub"), &env).unwrap();
    let head = repo.resolve("main").unwrap();
    assert_eq!((repo.root(), repo.uncommitted().unwrap()), (user.repo.root(), vec![]));
    assert_eq!(repo.files(&head).unwrap(), [".gitignore", "a.txt", "b.txt", "dir", "sub/link"]);
    assert_eq!(
        ["sub/link", "sub", "no"].map(|path| repo.read(&head, path).unwrap()),
        [Some(b"b\n".into()), None, None]
    );
    assert_eq!(repo.ignored(&["a.txt", ".env", "dir/x", ":x"].map(String::from)).unwrap(), [".env"]);
    assert_fails(repo.resolve("--all"), &["`--all` is not a commit"]);
    assert_fails(Repo::discover(user.home.path(), &env), &["not in a git checkout"]);
}

#[test]
fn git_is_asked_only_when_a_worktree_holds_something_new() {
    for (script, is_new) in [
        ("echo x >> a.txt; rm -r src/deep; mkdir src/__pycache__ build; touch src/__pycache__/x build/x", false),
        ("touch src/deep/new", true),
        ("touch src/__pycache__", true),
        ("touch sr", true),
        ("rm b.txt; mkdir b.txt; touch b.txt/inside", true),
        ("rm -r src; touch src", true),
        ("rm -r src; ln -s .. src", true),
    ] {
        let user = User::new("mkdir -p src/deep; touch src/deep/x src/y src.txt src-z");
        let workspace = user.run().workspace;
        workspace.exclude(&["build".into()]).unwrap();
        user.sh_in(&workspace, script);
        let listed = workspace.list(&mut workspace.lock().unwrap().memory).unwrap();
        let quick =
            listing::Listing::without_git(workspace.root(), &listed.tracked, &[disk::RelPath::new("build")].into());
        assert_eq!((quick.is_none(), !listed.untracked.is_empty()), (is_new, is_new), "{script}");
    }
}
