use super::*;

fn reverse(workspace: &Workspace, steps: &[(TreeId, TreeId)]) -> Vec<String> {
    let before = workspace.checkpoint().unwrap();
    let preview = workspace.reverse(steps, true).unwrap();
    assert_eq!(workspace.checkpoint().unwrap(), before);
    assert_eq!(workspace.reverse(steps, false).unwrap(), preview);
    preview.iter().map(|file| format!("{} {}", file.action, file.path)).collect()
}

#[test]
fn a_rewind_takes_back_only_the_steps_and_can_be_undone() {
    let user = User::new("echo c > c.txt");
    let workspace = user.in_place();
    let first = user.step(&workspace, "swap s/1/px/ a.txt; mkdir new; mv b.txt new; echo px > c.txt");
    user.sh("swap s/5/mine/ a.txt; echo mine > c.txt; echo mine > notes");
    let second = user.step(&workspace, "swap s/9/px/ a.txt");
    let before = second.1.clone();
    assert_eq!(
        reverse(&workspace, &[first, second]),
        ["merged a.txt", "restored b.txt", "kept c.txt", "removed new/b.txt"]
    );
    assert_eq!(user.sh("echo $(cat a.txt b.txt c.txt; ls)"), "1 2 3 4 mine 6 7 8 9 b mine a.txt b.txt c.txt notes");
    reverse(&workspace, &[(before.clone(), workspace.checkpoint().unwrap().tree)]);
    assert_eq!(workspace.checkpoint().unwrap().tree, before);
}

#[test]
fn bytes_modes_and_links_come_back_whatever_git_would_convert() {
    let user = User::new(
        r"git config core.autocrlf input; printf 'a\r\nb\nc' > mixed; chmod 600 mixed; echo > run; chmod +x run
          ln -s a.txt link; echo > $'new\nline'; mkdir dir; echo > dir/x",
    );
    let workspace = user.in_place();
    let look = || user.sh("cksum mixed new* dir/x b.txt; readlink link; ls -l mixed run | cut -c1-10");
    let before = look();
    let script =
        "echo > mixed; chmod -x run; rm -r link new* dir b.txt; echo > link; echo > dir; mkdir b.txt; echo > b.txt/x";
    reverse(&workspace, &[user.step(&workspace, script)]);
    assert_eq!(look(), before);
}

#[test]
fn names_that_are_not_utf8_are_restored_and_committed() {
    let user = User::new(r"echo old > $'caf\xe9'");
    let run = user.run();
    let step = user.step(&run.workspace, "rm caf*");
    let name = run.workspace.changes(&step.0, &step.1).unwrap().remove(0).path;
    assert_eq!(run.workspace.blob(&step.0, &name).unwrap().unwrap(), b"old\n");
    run.workspace.restore(&step.0, Some(&[name])).unwrap();
    user.finish(&run, r"echo new > $'\xff'");
    assert_eq!(user.sh("git diff --name-status main px/task"), "A\t\"\\377\"");
}

#[test]
fn files_that_no_checkpoint_held_are_never_deleted_or_overwritten() {
    let user = User::new("printf '.env\n' > .gitignore; mkdir sub; echo secret > sub/.env");
    user.sh("echo old > notes");
    let workspace = user.in_place();
    let step = user.step(&workspace, "echo notes > .gitignore");
    user.sh("echo newer > notes");
    assert_eq!(reverse(&workspace, &[step]), ["restored .gitignore", "kept notes", "kept sub/.env"]);
    assert_eq!(user.sh("cat notes sub/.env"), "newer\nsecret");
}

#[test]
fn restore_touches_only_the_named_paths_and_moves_their_mtime_on() {
    let user = User::new("");
    let workspace = user.run().workspace;
    let step = user.step(&workspace, "echo a > a.txt; echo c > b.txt; mkdir new; echo > new/x");
    let second = || std::os::unix::fs::MetadataExt::mtime(&fs::metadata(workspace.root().join("b.txt")).unwrap());
    let edited = second();
    workspace.restore(&step.0, Some(&["b.txt".into(), "new".into()])).unwrap();
    assert_eq!(user.sh_in(&workspace, "git status --porcelain"), " M a.txt");
    assert!(second() > edited);
}

#[test]
fn a_fork_keeps_imported_checkpoints_when_the_original_is_gone() {
    let user = User::new("");
    let run = user.run();
    let (_, tree) = user.step(&run.workspace, "mkdir new; echo x > new/x; rm b.txt");
    let fork = Workspace::create(&user.repo, &user.path("fork"), None, &run.start, &user.path("other")).unwrap();
    fork.import(&run.workspace, std::slice::from_ref(&tree)).unwrap();
    std::fs::remove_dir_all(user.path("session")).unwrap();
    fork.restore(&tree, None).unwrap();
    assert_eq!(user.sh_in(&fork, "ls; cat new/x"), "a.txt\nnew\nx");
}

#[test]
fn a_rewind_that_was_cut_short_is_undone_from_its_stored_plan() {
    let user = User::new("");
    let (workspace, folder) = (user.in_place(), user.path("session"));
    let step = user.step(&workspace, "swap s/1/px/ a.txt; rm b.txt; echo c > c.txt");
    workspace.rewind(std::slice::from_ref(&step), 0, &folder).unwrap();
    user.sh("echo c > c.txt; swap s/9/mine/ a.txt");
    let plan = Rewind::load(&folder).unwrap().unwrap().plan;
    assert_eq!((&plan.after, &plan.before), (&step.0, &step.1));
    assert_eq!(reverse(&workspace, &[(plan.before, plan.after)]), ["merged a.txt", "removed b.txt"]);
}
