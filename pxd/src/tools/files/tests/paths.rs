use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

#[test]
fn no_path_leads_out_of_the_root() {
    let mut desk = Desk::new();
    let (outside, root) = (desk.folder.path().to_owned(), desk.files.root.clone());
    fs::write(outside.join("mine"), "secret").unwrap();
    for (link, target) in
        [("out", ".."), ("file", "../mine"), ("dangling", "../new"), ("git", ".git"), ("loop", "loop")]
    {
        symlink(target, root.join(link)).unwrap();
    }
    let absolute = outside.join("mine").display().to_string();
    let outward = ["../mine", "none/../../mine", "none/../out/mine", "out/mine", "file", "dangling", &absolute];
    for path in outward.into_iter().chain([".git/config", "sub/.GIT", "git/hooks/x", "private/key"]) {
        assert_refused(&desk.read(json!({"path": path})), "refused");
        assert_refused(&desk.write(json!({"path": path, "content": "x"})), "refused");
        assert_refused(&desk.edit(json!({"path": path, "after": 0, "new_text": "x"})), "refused");
        assert_refused(&desk.grep(json!({"path": path, "pattern": "s"})), "refused");
    }
    assert_refused(&desk.read(json!({"path": "loop"})), "loop of symlinks");
    assert_eq!(desk.grep(json!({"pattern": "secret"})).text, "no matches");
    assert_eq!(fs::read_to_string(outside.join("mine")).unwrap(), "secret");
    assert!(!outside.join("new").exists());
}

#[test]
fn a_link_made_after_the_check_is_not_followed() {
    let desk = Desk::new();
    let place = desk.files.to_write("sub/new").unwrap();
    symlink("..", desk.files.root.join("sub")).unwrap();
    assert!(disk::write(&place, b"x").is_err());
    assert!(!desk.folder.path().join("new").exists());
}

#[test]
fn logs_can_be_read_even_with_a_nul_but_not_written() {
    let mut desk = Desk::new();
    let log = desk.files.readable[0].join("1.log");
    fs::write(&log, "a\0b\n").unwrap();
    assert_eq!(plain(&desk.read(json!({"path": log}))), "1 a\u{2400}b");
    assert_refused(&desk.write(json!({"path": log, "content": ""})), "refused");
}

#[test]
fn writes_keep_the_mode_and_the_symlink_and_leave_nothing_behind() {
    let mut desk = Desk::with("a\n");
    let root = desk.files.root.clone();
    fs::set_permissions(root.join("f"), fs::Permissions::from_mode(0o751)).unwrap();
    symlink("f", root.join("link")).unwrap();
    desk.read(json!({}));
    desk.write(json!({"path": "link", "content": "b\n"}));
    desk.edit(json!({"path": root.join("link"), "old_string": "b", "new_string": "c"}));
    assert_eq!((desk.text().as_str(), desk.files.to_write("./link").unwrap().name), ("c\n", "f".into()));
    assert_eq!(fs::metadata(root.join("f")).unwrap().permissions().mode() & 0o777, 0o751);
    assert!(root.join("link").is_symlink());
    assert_eq!(fs::read_dir(root).unwrap().count(), 3);
}

#[test]
fn a_new_file_gets_its_folders() {
    let mut desk = Desk::new();
    let outcome = desk.write(json!({"path": "a/b/c", "content": "x\n"}));
    assert_eq!((outcome.text.as_str(), outcome.change.unwrap().old_text), ("created, 1 line", None));
    assert_eq!(fs::read(desk.files.root.join("a/b/c")).unwrap(), b"x\n");
}
