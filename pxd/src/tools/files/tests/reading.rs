use super::*;

#[test]
fn a_read_is_only_the_lines_asked_for() {
    let mut desk = Desk::with("\u{feff}a\r\n\r\n\tc\r\nd");
    assert_eq!(plain(&desk.read(json!({"offset": "2", "limit": 2}))), "2 \n3 \tc");
    assert_eq!(plain(&desk.read(json!({"limit": 1e19}))), "1 a\n2 \n3 \tc\n4 d");
    assert_refused(&desk.read(json!({"offset": 5})), "f has only 4 lines");
}

#[test]
fn a_second_read_points_back_and_a_third_gives_it_whole() {
    let mut desk = Desk::with(numbered(12));
    desk.read(json!({"limit": 10}));
    let second = "[px: lines 1-10 unchanged, as shown earlier; ask again to see them]\n11 line 11\n12 line 12";
    assert_eq!(plain(&desk.read(json!({}))), second);
    assert_eq!(desk.read(json!({})).text.lines().count(), 12);
}

#[test]
fn a_pointer_says_how_far_an_edit_moved_the_lines() {
    let mut desk = Desk::with(numbered(20));
    let first = desk.read(json!({}));
    desk.edit(json!({"after": 0, "new_text": "x\ny"}));
    let again = desk.read(json!({"offset": 5}));
    assert!(again.text.starts_with("[px: lines 5-22 unchanged, as shown earlier as 3-20,"), "{}", again.text);
    let edited = desk.edit(json!({"from": anchor(&first, 9), "new_text": "nine"}));
    assert_eq!(plain(&edited), "ok\n10 line 8\n11 nine\n12 line 10");
}

#[test]
fn changed_lines_are_never_pointed_to() {
    let mut desk = Desk::with(numbered(12));
    desk.read(json!({}));
    desk.put("f", numbered(12).replace("line 12", "line 12 "));
    assert!(plain(&desk.read(json!({}))).ends_with("them]\n12 line 12 "));
}

#[test]
fn after_compaction_text_is_shown_again_and_anchors_still_work() {
    let mut desk = Desk::with(numbered(12));
    let first = desk.read(json!({}));
    desk.seen.compacted();
    assert!(desk.edit(json!({"from": anchor(&first, 12), "new_text": "end"})).ok);
    assert_eq!(desk.read(json!({})).text.lines().count(), 12);
}

#[test]
fn long_files_and_lines_are_cut_with_the_way_to_go_on() {
    let mut desk = Desk::with("\n".repeat(2500));
    assert!(desk.read(json!({})).text.ends_with("\n[px: the file has 2500 lines; go on with offset=2001]"));
    desk.put("f", format!("x{}\n", "é".repeat(5000)).repeat(100));
    let text = desk.read(json!({})).text;
    assert!(text.len() < 43_000 && text.ends_with("offset=21]"), "{}", text.len());
    assert!(text.contains("é [px: line cut to bytes 1-1999 of 10001; bash shows the rest]\n"));
}

#[test]
fn what_is_not_text_is_refused_at_once() {
    let mut desk = Desk::with(b"\x7fELF\0\0");
    nix::unistd::mkfifo(&desk.files.root.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    fs::File::create(desk.files.root.join("huge")).unwrap().set_len(1 << 32).unwrap();
    for (path, why) in [("f", "binary"), ("pipe", "not a regular file"), ("huge", "over 32 MB"), (".", "folder")] {
        assert_refused(&desk.read(json!({"path": path})), why);
    }
    assert_refused(&desk.write(json!({"path": "pipe", "content": ""})), "not a regular file");
    assert_eq!(desk.grep(json!({"pattern": "ELF"})).text, "no matches\n[px: skipped 1 file over 32 MB; use bash]");
}

#[test]
fn an_image_is_attached_if_it_can_be_read_and_the_model_can_see_it() {
    let mut desk = Desk::with(b"GIF89a\x01\0\x01\0\x80\0\0\x80\x80\x80\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;");
    assert!(desk.read(json!({})).images[0].starts_with("data:image/gif;base64,R0lGODlh"));
    desk.put("cut", b"GIF89a\0");
    assert_refused(&desk.read(json!({"path": "cut"})), "the image is damaged");
    desk.files.images = false;
    assert_refused(&desk.read(json!({})), "cannot see images");
}

#[test]
fn a_missing_file_suggests_near_names() {
    let mut desk = Desk::with("");
    desk.put("src/parser.rs", "");
    for path in ["parser.rs", "src/parsers.rs", "lib/Parser.rs"] {
        assert_refused(&desk.read(json!({"path": path})), "did you mean src/parser.rs?");
    }
}
