use super::*;

#[test]
fn grep_groups_by_file_and_its_anchors_can_be_edited() {
    let mut desk = Desk::with("one\r\n  two\r\n");
    for path in [".github/a.yml", "build/b", ".git/c", "private/d"] {
        desk.put(path, "two\n");
    }
    desk.put(".gitignore", "build/\n");
    assert_eq!(plain(&desk.grep(json!({"pattern": "two$"}))), ".github/a.yml\n1 two\nf\n2   two");
    assert_eq!(plain(&desk.grep(json!({"pattern": "two", "glob": "*.{yml,toml}"}))), ".github/a.yml\n1 two");
    assert_eq!(plain(&desk.grep(json!({"pattern": "two", "path": "build"}))), "build/b\n1 two");
    let found = desk.grep(json!({"pattern": "two", "path": "f"}));
    assert!(desk.edit(json!({"from": anchor(&found, 2), "new_text": "2"})).ok);
    assert_eq!(desk.text(), "one\r\n2\r\n");
}

#[test]
fn grep_takes_a_broken_regex_literally_and_says_so() {
    let found = Desk::with("take(1)\n").grep(json!({"pattern": "take("}));
    assert_eq!(plain(&found), "f\n1 take(1)\n[px: searched as plain text, as it is not a valid regex: unclosed group]");
}

#[test]
fn grep_caps_its_matches_and_shows_the_matching_part_of_a_long_line() {
    let mut desk = Desk::with(format!("{0}needle{0}\n{1}", "x".repeat(9000), numbered(150)));
    assert!(
        desk.grep(json!({"pattern": "line"}))
            .text
            .ends_with("line 100\n[px: 50 more; narrow `pattern`, `path` or `glob`]")
    );
    let text = desk.grep(json!({"pattern": "needle"})).text;
    assert!(text.contains("xneedlex") && text.len() < 400, "{text}");
}

#[test]
fn glob_matches_a_bare_name_at_any_depth_and_a_path_from_the_top() {
    let mut desk = Desk::new();
    for path in ["a.rs", "src/b.rs", "src/deep/c.rs", "src/d.md"] {
        desk.put(path, "");
    }
    let mut glob = |args| desk.call("glob", args).text;
    assert_eq!(glob(json!({"pattern": "*.rs"})), "a.rs\nsrc/b.rs\nsrc/deep/c.rs");
    assert_eq!(glob(json!({"pattern": "src/*.rs"})), "src/b.rs");
    assert_eq!(glob(json!({"pattern": "deep/*", "path": "src"})), "src/deep/c.rs");
    assert_eq!(glob(json!({"pattern": "*.py"})), "no files match");
}

#[test]
fn brackets_are_literal_where_a_name_has_them_and_a_class_elsewhere() {
    let mut desk = Desk::new();
    for path in ["app/[shop]/(cart)/page.tsx", "app/[[...slug]]/a.jsx", "app/s/page.tsx"] {
        desk.put(path, "");
    }
    let mut glob = |pattern| desk.call("glob", json!({"pattern": pattern})).text;
    assert_eq!(glob("app/[shop]/**/*.[jt]sx"), "app/[shop]/(cart)/page.tsx");
    assert_eq!(glob("**/[[...slug]]/*"), "app/[[...slug]]/a.jsx");
    assert_eq!(glob("app/[a-z]/*"), "app/s/page.tsx");
}

#[test]
fn an_ignored_file_is_found_if_it_is_tracked_or_named_and_otherwise_reported() {
    let mut desk = Desk::new();
    desk.put(".gitignore", "out/*\n*.gen\n");
    for path in ["out/client.js", "src/kept.gen", "src/other.gen", "node_modules/a/index.js"] {
        desk.put(path, "needle\n");
    }
    desk.files.tracked = ["src/kept.gen".into(), "deleted".into()].into();
    assert_eq!(plain(&desk.grep(json!({"pattern": "needle"}))), "src/kept.gen\n1 needle");
    assert_eq!(plain(&desk.grep(json!({"pattern": "needle", "path": "out"}))), "out/client.js\n1 needle");
    let mut glob = |pattern| desk.call("glob", json!({"pattern": pattern})).text;
    assert_eq!(glob("out/client.js"), "out/client.js");
    assert_eq!(glob("node_modules/a/*.js"), "node_modules/a/index.js");
    assert_eq!(
        glob("*.js"),
        "no files match\n[px: skipped as ignored: node_modules/, out/, src/other.gen; give one as `path` to search it]"
    );
}

#[test]
fn grep_takes_the_options_of_other_agents() {
    let mut desk = Desk::new();
    desk.put("a.py", "one\nTwo.\nthree\ntwo!\n");
    desk.put("b.rs", "two\n");
    for (args, found) in [
        (json!({"pattern": "two.", "-i": true, "literal": true, "-n": true}), "a.py\n2 Two."),
        (json!({"pattern": "Two|two", "-C": 1, "type": "py"}), "a.py\n1 one\n2 Two.\n3 three\n4 two!"),
        (json!({"pattern": "wo", "output_mode": "count"}), "a.py: 2 lines\nb.rs: 1 line"),
        (json!({"pattern": "one\\nTwo", "include": "*.py"}), "a.py\n1 one\n2 Two."),
    ] {
        assert_eq!(plain(&desk.grep(args)), found);
    }
}

#[test]
fn grep_says_that_a_binary_file_has_the_text() {
    let found = Desk::with(b"\0a needle").grep(json!({"pattern": "needle"}));
    assert_eq!(found.text, "no matches\n[px: skipped 1 file with a match in binary data; use bash]");
}

#[test]
fn grep_takes_the_commands_way_to_write_or_if_nothing_else_matches() {
    let mut desk = Desk::with("one\na|b\n");
    assert!(plain(&desk.grep(json!({"pattern": r"one\|two"}))).starts_with("f\n1 one\n[px: "));
    assert_eq!(plain(&desk.grep(json!({"pattern": r"a\|b"}))), "f\n2 a|b");
    assert_eq!(desk.grep(json!({"pattern": r"a\|\|b"})).text, "no matches");
}

#[test]
fn a_search_that_finds_nothing_names_the_links_that_it_did_not_follow() {
    let mut desk = Desk::new();
    desk.put("common/a", "wanted\n");
    desk.put("web/b", "");
    std::os::unix::fs::symlink("../common", desk.files.root.join("web/lib")).unwrap();
    assert!(desk.grep(json!({"pattern": "wanted", "path": "web"})).text.contains("skipped as links: web/lib"));
    assert_eq!(plain(&desk.grep(json!({"pattern": "wanted", "path": "web/lib"}))), "common/a\n1 wanted");
}

#[test]
fn a_glob_may_be_a_folder_or_a_list_and_knows_nothing_above_the_root() {
    let mut desk = Desk::new();
    for path in ["a.js", "src/b.py", "tests/c.rs"] {
        desk.put(path, "needle\n");
    }
    let root = format!("**/{}/**", desk.files.root.file_name().unwrap().display());
    let mut grep = |glob: &str| plain(&desk.grep(json!({"pattern": "needle", "glob": glob}))).replace("\n1 needle", "");
    assert_eq!([grep("src"), grep("!tests"), grep("*.js,*.py")], ["src/b.py", "a.js\nsrc/b.py", "a.js\nsrc/b.py"]);
    assert_eq!(grep(&root), "no matches\n[px: `glob` matches no file]");
}
