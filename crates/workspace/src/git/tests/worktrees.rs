use super::*;

#[test]
fn a_commit_holds_only_the_difference_and_frees_the_branch() {
    let user = User::new("");
    let mut run = user.run();
    run.start_tree = user.step(&run.workspace, "echo setup >> b.txt; echo setup > lock").1;
    assert_eq!(user.finish(&run, "true"), run.start);
    run.workspace.reattach(BRANCH).unwrap();
    user.finish(&run, "rm a.txt; mkdir a.txt; echo > a.txt/run; chmod +x a.txt/run");
    assert_eq!(user.sh("git diff --name-status main px/task"), "D\ta.txt\nA\ta.txt/run");
    assert_eq!(user.sh("git switch -q px/task; test -x a.txt/run; git log -1 --format='%an: %s'"), "px: Do the task");
}

#[test]
fn a_continuation_replaces_pxs_commit_but_keeps_the_users() {
    let user = User::new("");
    let run = user.run();
    let first = user.finish(&run, "echo 1 > c.txt");
    assert_eq!(user.finish(&run, "true"), first);
    run.workspace.reattach(BRANCH).unwrap();
    user.finish(&run, "echo 2 > c.txt");
    assert_eq!(user.sh("git rev-list --count main..px/task"), "1");

    user.sh("git switch -q px/task; echo mine > b.txt; git commit -qam Mine");
    assert_fails(run.workspace.reattach(BRANCH), &["px/task is checked out in"]);
    assert_fails(run.workspace.commit(BRANCH, &run.start, &run.start_tree, &run.start_tree, "x"), &["lacks"]);
    user.sh("git switch -q main; echo hand > ../work/b.txt");
    assert_fails(run.workspace.reattach(BRANCH), &["overlap", "b.txt"]);
    user.sh("echo b > ../work/b.txt");
    run.workspace.reattach(BRANCH).unwrap();
    user.finish(&run, "echo 3 > c.txt");
    assert_eq!(user.sh("git log --format=%s main..px/task"), "Do the task\nMine\nDo the task");
    assert_eq!(user.sh("git show px/task:b.txt px/task:c.txt; git -C ../work status --porcelain"), "mine\n3");
}

#[test]
fn a_commit_converts_files_as_git_would() {
    let user = User::new(
        "git config filter.caps.clean 'tr a-z A-Z'; git config filter.caps.smudge 'tr A-Z a-z'
         printf '*.txt text eol=crlf\n*.up filter=caps\n' > .gitattributes; echo x > x.up",
    );
    let run = user.run();
    user.finish(&run, r"printf 'c\r\n' >> b.txt; echo y >> x.up");
    assert_eq!(user.sh("git show px/task:b.txt px/task:x.up"), "b\nc\nX\nY");
}

#[test]
fn eight_runs_at_once_leave_the_shared_state_alone() {
    let user = User::new("");
    let shared = || user.sh("cksum .git/config .git/index .git/HEAD; ls .git/hooks; git stash list; git branch");
    let (before, start) = (shared(), user.repo.resolve("HEAD").unwrap());
    std::thread::scope(|scope| {
        for number in 0..8 {
            let (user, start) = (&user, &start);
            scope.spawn(move || {
                let (branch, folder) = (format!("px/{number}"), user.path(&number.to_string()));
                let workspace =
                    Workspace::create(&user.repo, &folder.join("work"), Some(&branch), start, &folder).unwrap();
                let (from, to) = user.step(&workspace, "echo c > c.txt");
                workspace.commit(&branch, start, &from, &to, "Add c").unwrap();
                workspace.reattach(&branch).unwrap();
                workspace
                    .remove(
                        Some(&branch),
                        &format!("refs/px/saved/{number}"),
                        &workspace.home.join("ignored"),
                        start,
                        &from,
                    )
                    .unwrap()
                    .unwrap();
            });
        }
    });
    assert_eq!(shared(), before);
}

#[test]
fn a_half_made_worktree_is_made_again_but_a_branch_with_work_is_not_reset() {
    let user = User::new("");
    user.run();
    user.sh("rm ../work/a.txt ../work/.git; touch .git/worktrees/work/{locked,index.lock}");
    let run = user.run();
    assert_eq!(run.workspace.files(&run.start_tree).unwrap(), ["a.txt", "b.txt"]);
    user.finish(&run, "echo > c.txt");
    let again = Workspace::create(&user.repo, &user.path("work"), Some(BRANCH), &run.start, &user.path("session"));
    assert_fails(again, &["already exists"]);
}

#[test]
fn other_repository_formats_work() {
    let has_reftable = User::new("").sh("git init -q --ref-format=reftable ../probe && echo yes || true") == "yes";
    for flags in ["--object-format=sha256"].into_iter().chain(has_reftable.then_some("--ref-format=reftable")) {
        let user = User::with(flags, "echo a > a; echo b > b; git add .; git commit -qm first; git gc -q");
        let run = user.run();
        let result = user.finish(&run, "echo new > a; rm b");
        assert_eq!(run.workspace.blob(&run.start_tree, "b").unwrap().unwrap(), b"b\n");
        user.sh("hook pre-commit 'git diff --cached --quiet && exit 1; git branch --show-current | grep main'");
        user.apply(&run.change(&result)).unwrap();
        assert_eq!(user.sh("ls; cat a"), "a\nnew");
        assert_eq!(run.remove().unwrap().as_deref(), Some(SAVED));
    }
}

#[test]
fn what_a_sparse_checkout_leaves_out_is_not_deleted() {
    let user = User::new("mkdir in out; echo > in/x; echo > out/y");
    user.sh("git sparse-checkout set --cone --sparse-index in");
    let run = user.run();
    let result = user.finish(&run, "test ! -e out; echo new > in/x; mkdir extra; echo > extra/z");
    assert_eq!(user.sh_in(&run.workspace, "git status --porcelain"), "");
    user.sh("hook pre-commit 'git diff --cached --quiet && exit 1; git branch --show-current | grep main'");
    user.apply(&run.change(&result)).unwrap();
    assert_eq!(user.sh("test ! -e out; git diff --name-status HEAD^ HEAD; git status -s"), "A\textra/z\nM\tin/x");
}

const SUBMODULES: &str = "
    for name in inner lib; do git init -q ../$name; (cd ../$name; echo $name > file; git add .; git commit -qm one); done
    (cd ../lib; git submodule -q add ../inner inner; git commit -qm two)
    git submodule -q add ../lib vendor/lib; git submodule -q update --init --recursive";

#[test]
fn submodules_come_from_the_users_clones_when_their_origin_is_gone() {
    let user = User::new(SUBMODULES);
    let config = user.sh("rm -rf ../lib ../inner; cat .git/config");
    let run = user.run();
    assert_eq!(user.sh_in(&run.workspace, "cat vendor/lib/{,inner/}file; git status -s"), "lib\ninner");
    user.finish(&run, "echo c > c.txt; echo edit > vendor/lib/inner/file");
    assert_eq!(user.sh("git diff --name-only main px/task"), "c.txt");
    assert_fails(run.remove(), &["vendor/lib/inner"]);
    user.sh("echo inner > ../work/vendor/lib/inner/file");
    run.remove().unwrap();
    assert_eq!(user.sh("git status -s; cat .git/config"), config);
}

#[test]
fn a_submodule_that_the_user_lacks_is_fetched_or_named() {
    let user = User::new(SUBMODULES);
    let config = user.sh("git submodule -q deinit --all -f; rm -rf .git/modules; cat .git/config");
    let run = user.run();
    assert_eq!(user.sh_in(&run.workspace, "cat vendor/lib/{,inner/}file"), "lib\ninner");
    assert_eq!(user.sh("rm -rf ../lib; cat .git/config"), config);
    let again = Workspace::create(&user.repo, &user.path("work"), Some(BRANCH), &run.start, &user.path("session"));
    assert_fails(again, &["the submodule vendor/lib is missing"]);
    assert_eq!(user.sh("test ! -e ../work; git branch --list 'px/*'"), "");
    user.sh("git config submodule.vendor/lib.active false");
    user.run();
}

#[test]
fn lfs_files_are_real_in_the_worktree_and_pointers_in_the_commit() {
    let user = User::new("git lfs install --skip-repo; git lfs track '*.bin'; head -c 1500000 /dev/urandom > big.bin");
    let run = user.run();
    assert_eq!(user.sh("cmp big.bin ../work/big.bin; find ../session -size +500k"), "");
    run.workspace.reverse(&[user.step(&run.workspace, "rm big.bin")], false).unwrap();
    let result = user.finish(&run, "cmp big.bin ../repo/big.bin; echo data > new.bin");
    assert_eq!(user.sh("git diff --name-only main px/task"), "new.bin");
    assert!(user.sh("git show px/task:new.bin").starts_with("version https://git-lfs"));
    user.sh("hook pre-commit 'git diff --cached --quiet && exit 1; git branch --show-current | grep main'");
    user.apply(&run.change(&result)).unwrap();
    assert_eq!(user.sh("cat new.bin; rm -r .git/lfs/objects"), "data");
    let trial = Workspace::create(&user.repo, &user.path("trial"), None, &run.start, &user.path("other"));
    assert_fails(trial, &["LFS files are missing", "big.bin"]);
}

#[test]
fn switch_gives_another_commits_files_and_keeps_what_setup_made() {
    let user = User::new("");
    let trial = user.run().workspace;
    user.sh("git rm -q b.txt; echo c > c.txt; git add .; git commit -qm second");
    user.step(&trial, "echo > a.txt; echo > stray; echo > .env");
    trial.exclude(&[".env".into()]).unwrap();
    trial.switch(&user.repo.resolve("main").unwrap()).unwrap();
    assert_eq!(trial.checkpoint().unwrap().tree.as_str(), user.sh("test -e ../work/.env; git rev-parse main^{tree}"));
    assert_fails(user.in_place().switch(&user.repo.resolve("main^").unwrap()), &["in place"]);
}

#[test]
fn removal_saves_hand_edits_and_the_users_commits() {
    let user = User::new("");
    let run = user.run();
    user.finish(&run, "echo px > c.txt");
    let mine = user.sh("git switch -q px/task; git commit -q --allow-empty -m Mine; git rev-parse HEAD");
    user.sh("echo hand > ../work/d.txt");
    for _twice in 0..2 {
        assert_eq!(run.remove().unwrap().as_deref(), Some(SAVED));
        assert_eq!(
            user.sh(&format!("git merge-base --is-ancestor {mine} {SAVED}; git show {SAVED}:{{c,d}}.txt")),
            "px\nhand"
        );
        assert_eq!(user.sh("test ! -e ../work; git rev-parse px/task"), mine);
    }
}

#[test]
fn removal_with_no_work_leaves_nothing() {
    let user = User::new("");
    assert_eq!(user.run().remove().unwrap(), None);
    assert_eq!(user.sh("git for-each-ref --format='%(refname)'; ls .git/worktrees"), "refs/heads/main");
}

#[test]
fn removal_refuses_what_it_cannot_save_and_copes_with_what_is_gone() {
    let user = User::new("");
    let run = user.run();
    user.step(&run.workspace, "echo c > c.txt; dd if=/dev/null of=dump bs=1 seek=2000000000");
    assert_fails(run.remove(), &["cannot save", "dump"]);
    user.sh("rm -r ../work");
    assert_eq!(run.remove().unwrap().as_deref(), Some(SAVED));
    assert_eq!(user.sh(&format!("git show {SAVED}:c.txt")), "c");

    let run = user.run();
    fs::remove_dir_all(user.repo.root()).unwrap();
    assert_fails(run.remove(), &["moved or deleted"]);
    fs::remove_dir_all(user.path("work")).unwrap();
    assert_eq!(run.remove().unwrap(), None);
}

#[test]
fn removal_saves_the_last_checkpoint_of_a_worktree_that_git_has_removed() {
    let user = User::new("");
    let mut run = user.run();
    user.step(&run.workspace, "echo c > c.txt");
    user.sh("git worktree remove --force ../work");
    run.workspace = Workspace::open(&user.repo, &user.path("work"), &user.path("session")).unwrap();
    run.remove().unwrap();
    assert_eq!(user.sh(&format!("git diff --name-only main {SAVED}")), "c.txt");
}

#[test]
fn a_removal_that_was_cut_short_does_not_save_half_deleted_files() {
    let user = User::new("");
    let run = user.run();
    user.finish(&run, "echo c > c.txt");
    run.remove().unwrap();
    user.sh("git worktree add -q --detach ../work; rm ../work/a.txt");
    assert!(Workspace::was_being_removed(&user.path("session")));
    assert_fails(run.workspace.checkpoint(), &["is gone"]);
    run.remove().unwrap();
    assert_eq!(user.sh(&format!("test ! -e ../work; git diff --name-only main {SAVED}")), "c.txt");
}

#[test]
fn a_snapshot_removes_the_index_that_a_killed_one_left() {
    let user = User::new("");
    user.sh("mkdir .git/px-index-old .git/px-index-busy; touch -t 200001010000 .git/px-index-old");
    user.repo.snapshot_dirty().unwrap();
    assert_eq!(user.sh("ls -d .git/px-index-*"), ".git/px-index-busy");
}

#[test]
fn a_kept_commit_outlives_pruning_until_it_is_released() {
    let user = User::new("");
    user.sh("echo mine > a.txt");
    let (id, start) = ("job".into(), user.repo.snapshot_dirty().unwrap());
    user.repo.keep(&id, "start", &start).unwrap();
    user.sh(&format!("git gc -q --prune=now; git cat-file -e {start}"));
    user.repo.release(&id).unwrap();
    assert_eq!(user.sh("git for-each-ref refs/px"), "");
}

#[test]
fn a_filter_whose_keys_are_in_the_git_directory_works_in_the_worktree() {
    let user = User::new(
        r#"mkdir .git/git-crypt; echo n-za-m > .git/git-crypt/key; echo 'b.txt filter=crypt' > .gitattributes
        for way in clean smudge; do git config filter.crypt.$way 'tr a-z "$(cat "$(git rev-parse --git-dir)/git-crypt/key")"'; done
        git config filter.crypt.required true"#,
    );
    let run = user.run();
    user.finish(&run, "grep b b.txt; echo plums > b.txt");
    run.remove().unwrap();
    assert_eq!(user.sh(&format!("git show {SAVED}:b.txt; cat .git/git-crypt/key")), "cyhzf\nn-za-m");
}

#[test]
fn a_reader_gives_what_git_would() {
    let user = User::new("mkdir dir; echo x > dir/x; ln -s dir link; ln -s /etc/passwd out");
    let head = user.repo.resolve("HEAD").unwrap();
    let read = user.repo.reader(&head);
    for path in ["b.txt", "./dir/x", "link/x", "dir", "none", "dir/none/x", "out", "dir/../b.txt"] {
        assert_eq!(read(path), user.repo.read(&head, path).unwrap(), "{path}");
    }
    assert_eq!(read("link/x").unwrap(), b"x\n");
}

#[test]
fn a_git_that_is_too_old_is_refused() {
    let user = User::new("");
    user.sh("mkdir ../old; printf '#!/bin/sh\necho git version 2.33.8' > ../old/git; chmod +x ../old/git");
    let env = user.env.clone().with("PATH", user.path("old").to_str().unwrap());
    assert_fails(Repo::discover(user.repo.root(), &env), &["2.33.8 is too old", "2.34"]);
}

#[test]
fn files_and_subjects_are_the_same_with_and_without_a_git_process() {
    let history = "mkdir -p a/b; touch a/b/é a.txt; ln -s a link; git add -A
        GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -qm first
        git switch -qc side; git commit -q --allow-empty -m second; git switch -q main; git merge -q --no-ff side -m merge";
    for flags in ["", "--object-format=sha256"] {
        let user = User::with(flags, history);
        let (repo, head) = (&user.repo, user.repo.resolve("HEAD").unwrap());
        assert_eq!(repo.files(&head).unwrap(), ["a.txt", "a/b/é", "link"]);
        assert_eq!(repo.recent_subjects(&head, 3).unwrap(), ["second", "first"]);
    }
}
