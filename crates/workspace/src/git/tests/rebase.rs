use super::*;

/// Rebases a run that did `ours` onto a branch on which the user has committed `theirs`.
fn rebased(setup: &str, ours: &str, theirs: &str) -> (User, Run, Vec<String>) {
    let user = User::new(setup);
    let run = user.run();
    let result = user.finish(&run, ours);
    user.sh(&format!("{theirs}; git add -A; git commit -qm Mine"));
    let plan = run.workspace.plan_rebase(
        &"job".into(),
        BRANCH,
        &run.change(&result),
        None,
        Commits::Squash,
        &user.path("session"),
    );
    let plan = plan.unwrap().unwrap();
    let (start_tree, _) = run.workspace.rebase(BRANCH, &plan).unwrap();
    assert_eq!(run.workspace.rebase(BRANCH, &plan).unwrap().0, start_tree, "it can be repeated");
    assert_eq!(user.sh(&format!("git gc -q --prune=now; git rev-parse {}", plan.earlier)), result.as_str());
    (user, Run { start: plan.onto, start_tree, ..run }, plan.conflicts)
}

#[test]
fn a_rebase_leaves_only_the_work_on_top_of_the_new_start() {
    let ours = "swap s/1/px/ a.txt; echo out > .gitignore; echo > out";
    let (user, run, conflicts) = rebased("", ours, "swap s/9/mine/ a.txt; git rm -q b.txt");
    assert_eq!(conflicts, [""; 0]);
    let tree = run.workspace.checkpoint().unwrap().tree;
    assert_eq!(changes(&run.workspace, &(run.start_tree.clone(), tree)), ["Added .gitignore", "Modified a.txt"]);
    user.finish(&run, "test -e out");
    assert_eq!(
        user.sh("git log --format=%s px/task; echo $(git show px/task:a.txt)"),
        "Do the task\nMine\nfirst\npx 2 3 4 5 6 7 8 mine"
    );
}

#[test]
fn any_marker_that_is_left_counts_but_a_heading_does_not() {
    let heading = "printf 'Changes\\n=======\\n' >> a.txt";
    let (user, run, conflicts) = rebased(heading, "swap s/1/px/ a.txt", "swap s/1/mine/ a.txt");
    assert_eq!(conflicts, ["a.txt"]);
    let unresolved = |script| run.workspace.unresolved(&run.start_tree, &user.step(&run.workspace, script).1).unwrap();
    assert_eq!(unresolved("mv a.txt z.txt"), ["z.txt"]);
    assert_eq!(unresolved("mv z.txt a.txt; swap '/^[<>]/d' a.txt"), ["a.txt"]);
    assert_eq!(unresolved("swap 1,2d a.txt"), [""; 0]);
}

#[test]
fn a_conflict_that_markers_cannot_show_loses_neither_side() {
    for (ours, theirs, conflict, left) in [
        ("mkdir new; echo px > new/c", "echo mine > new", "new", "new/c new~upstream"),
        ("echo px > new", "mkdir new; echo mine > new/c", "new", "new/c new~this change"),
        ("rm b.txt", "echo mine > b.txt", "b.txt", "b.txt"),
        ("echo px > b.txt", "rm b.txt", "b.txt", "b.txt"),
    ] {
        let (_user, run, conflicts) = rebased("", ours, theirs);
        assert_eq!(conflicts, [conflict], "{ours}");
        let (first, second) = left.split_once(' ').unwrap_or((left, left));
        assert!([first, second].iter().all(|path| run.workspace.root().join(path).exists()), "{ours}");
    }
}
