use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn replacing(old: &str, new: &str) -> Value {
    json!({"old_string": old, "new_string": new})
}

#[test]
fn new_lines_match_their_neighbours() {
    for (before, place, new_text, after) in [
        ("\u{feff}a\r\nb\r\nc", ("from", 2), "x\ny\n", "\u{feff}a\r\nx\r\ny\r\nc"),
        ("a\nb\r\nc\n", ("after", 2), "x", "a\nb\r\nx\r\nc\n"),
        ("a\r\nb", ("from", 2), "x\ny\n", "a\r\nx\r\ny"),
        ("a\r\nb", ("after", 2), "x\n", "a\r\nb\r\nx"),
        ("a\rb\r", ("from", 1), "x\r\ny", "x\ry\rb\r"),
        ("a\nb\n", ("from", 1), "", "b\n"),
        ("a\nb\n", ("from", 1), "\n", "\nb\n"),
    ] {
        let mut desk = Desk::with(before);
        let anchor = anchor(&desk.read(json!({})), place.1);
        desk.edit(json!({place.0: anchor, "new_text": new_text}));
        assert_eq!(desk.text(), after);
    }
}

#[test]
fn every_encoding_survives_and_is_used_for_the_new_text() {
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
    let latin = |text: &str| encoding_rs::WINDOWS_1252.encode(text).0.to_vec();
    let gbk = |text: &str| encoding_rs::GBK.encode(text).0.to_vec();
    let stray = |text: &str| [text.as_bytes(), b"\xff"].concat();
    for (encode, line, word) in [
        (&utf16 as &dyn Fn(&str) -> Vec<u8>, "grüße", "🦀"),
        (&latin, "un café très fort", "été"),
        (&gbk, "这是一个配置文件，请不要修改", "中文"),
        (&stray, "grüße", "é"),
    ] {
        let mut desk = Desk::with(encode(&format!("{line}\r\nold\r\n")));
        assert!(desk.read(json!({})).text.contains(line), "{line}");
        desk.edit(replacing("old", word));
        assert_eq!(desk.bytes(), encode(&format!("{line}\r\n{word}\r\n")));
    }
}

#[test]
fn a_character_that_the_encoding_lacks_is_refused() {
    let mut desk = Desk::with(b"un caf\xe9 old\n");
    assert_refused(&desk.edit(replacing("old", "🦀")), "has no '🦀'");
    assert_eq!(desk.bytes(), b"un caf\xe9 old\n");
}

#[test]
fn rewriting_a_file_keeps_its_bom_and_endings() {
    let mut desk = Desk::with("\u{feff}a\r\nb\n");
    desk.write(json!({"content": "a\nnew\nb\n"}));
    assert_eq!(desk.text(), "\u{feff}a\r\nnew\r\nb\n");
}

#[test]
fn a_stale_anchor_is_refused_with_anchors_that_work() {
    let mut desk = Desk::with("a\nb\n");
    let stale = anchor(&desk.read(json!({})), 2);
    desk.put("f", "a\nc\n");
    let refusal = desk.edit(json!({"from": stale, "new_text": "x"}));
    assert_refused(&refusal, "has changed");
    assert_eq!(desk.text(), "a\nc\n");
    let outcome = desk.edit(json!({"from": anchor(&refusal, 2), "new_text": "x"}));
    assert_eq!((desk.text().as_str(), outcome.note.as_str()), ("a\nx\n", "+1 -1"));
    assert_eq!(outcome.change.unwrap().diff, "@@ -1,2 +1,2 @@\n a\n-c\n+x\n");
}

#[test]
fn a_muddled_call_is_told_how_to_mend_itself() {
    let mut desk = Desk::with("a\nb\n");
    let read = desk.read(json!({}));
    let [one, two] = [1, 2].map(|number| anchor(&read, number));
    for (args, why) in [
        (json!({"from": 2, "new_text": ""}), &*format!("\n{two}\tb")),
        (json!({"from": two, "to": one, "new_text": ""}), "`to` comes before `from`"),
        (json!({"from": one, "after": one, "new_text": ""}), "or only `after`"),
        (json!({"from": "900aa", "new_text": ""}), "900aa was not shown"),
        (json!({"from": one}), "`new_text` is required"),
    ] {
        assert_refused(&desk.edit(args), why);
    }
    assert_eq!(desk.text(), "a\nb\n");
}

#[test]
fn edits_in_one_reply_share_one_numbering_and_report_the_final_one() {
    let mut desk = Desk::with(numbered(6));
    let read = desk.read(json!({}));
    let outcomes = desk.edit_together([
        json!({"from": anchor(&read, 5), "new_text": "five"}),
        json!({"after": anchor(&read, 1), "new_text": "x"}),
        json!({"after": anchor(&read, 1), "new_text": "y"}),
        replacing("y\nline 2\n", "y\n"),
        json!({"from": anchor(&read, 3), "new_text": "three"}),
    ]);
    assert_eq!(desk.text(), "line 1\nx\ny\nthree\nline 4\nfive\nline 6\n");
    assert_eq!(plain(&outcomes[0]), "ok\n5 line 4\n6 five\n7 line 6");
    desk.edit(json!({"from": anchor(&outcomes[0], 6), "to": anchor(&read, 6), "new_text": ""}));
    assert_eq!(desk.text(), "line 1\nx\ny\nthree\nline 4\n");
}

#[test]
fn one_bad_edit_stops_the_others_in_its_reply() {
    let mut desk = Desk::with(numbered(3));
    let read = desk.read(json!({}));
    let outcomes = desk.edit_together([
        json!({"from": anchor(&read, 1), "to": anchor(&read, 2), "new_text": "x"}),
        json!({"from": anchor(&read, 2), "new_text": "y"}),
    ]);
    assert_refused(&outcomes[0], "not applied");
    assert_refused(&outcomes[1], "overlaps");
    assert_eq!(desk.text(), numbered(3));
}

#[test]
fn old_string_must_be_unique_unless_all_are_wanted() {
    let mut desk = Desk::with("x = 1\nooo\nx = 2\n");
    assert!(plain(&desk.edit(replacing("x =", "y ="))).ends_with(":\n1 x = 1\n3 x = 2"));
    assert_refused(&desk.edit(replacing("oo", "p")), "occurs 2 times");
    let all = desk.edit(json!({"old_string": "x", "new_string": "\ny", "replace_all": "true"}));
    assert_eq!(plain(&all), "ok, 2 places\n1 \n2 y = 1\n3 ooo\n4 \n5 y = 2");
}

#[test]
fn a_missed_old_string_shows_the_nearest_lines() {
    let mut desk = Desk::with(format!("{}fn total() {{\n\tsum(prices)\n}}\n", numbered(9)));
    let refusal = desk.edit(replacing("fn total() {\n    sum(prices)", ""));
    assert!(plain(&refusal).ends_with("are:\n9 line 9\n10 fn total() {\n11 \tsum(prices)\n12 }"), "{}", refusal.text);
}

#[test]
fn pasted_anchors_and_notices_are_refused() {
    let mut desk = Desk::with("a\nb\n");
    let read = desk.read(json!({}));
    for text in [&*read.text, "x\n7zz\ty", "a\n[px: 90 lines left out]\nb", "a [px: line cut to bytes 1-9 of 99]"] {
        assert_refused(&desk.write(json!({"content": text})), "the new text");
        assert_refused(&desk.edit(replacing("a", text)), "the new text");
        assert_refused(&desk.edit(json!({"after": 0, "new_text": text})), "the new text");
    }
    assert!(desk.write(json!({"path": "g", "content": "1st\tgold\n20kg\tflour\nsay(\"[px: hi]\")\n"})).ok);
}

#[test]
fn a_line_that_was_cut_cannot_be_replaced_by_anchor() {
    let mut desk = Desk::with("x".repeat(3000));
    let line = anchor(&desk.read(json!({})), 1);
    assert_refused(&desk.edit(json!({"from": line, "new_text": "xxx"})), "edit_file");
}

#[test]
fn a_write_never_drops_lines_that_were_not_read() {
    for line in [|number| format!("line {number}\n"), |_| String::from("same\n")] {
        let whole: String = (1..=3000).map(line).collect();
        let mut desk = Desk::with(&whole);
        desk.read(json!({}));
        let head: String = (1..=2000).map(line).collect();
        assert_refused(
            &desk.write(json!({"content": head})),
            "drop 1000 lines of f that you have not read, from line 2001",
        );
        assert_eq!(desk.text(), whole);
        desk.read(json!({"offset": 2001}));
        assert!(desk.write(json!({"content": "short\n"})).ok);
    }
}

#[test]
fn a_refused_write_shows_what_it_would_lose_and_then_goes_through() {
    let mut desk = Desk::with("a\n");
    desk.read(json!({}));
    desk.put("f", "a\n\nadded meanwhile\n");
    assert!(plain(&desk.write(json!({"content": "b\n"}))).ends_with("them:\n3 added meanwhile"));
    assert!(desk.write(json!({"content": "b\n"})).ok);
}

#[test]
fn the_model_may_rewrite_what_it_wrote_itself() {
    let mut desk = Desk::new();
    desk.write(json!({"content": "a\nb\n"}));
    desk.edit(replacing("b\n", &numbered(200)));
    desk.seen.compacted();
    let snapshot = std::mem::take(&mut desk.seen).snapshot();
    snapshot.iter().for_each(|showing| desk.seen.apply(showing));
    assert!(desk.write(json!({"content": "c\n"})).ok);
}

#[test]
fn an_anchored_edit_keeps_to_the_files_kind_of_indentation() {
    for (before, new_text, fits) in [
        ("all:\n\tone\n\ttwo\n", "    new", false),
        ("if a:\n    one\n", "\tnew", false),
        ("all:\n\tone\n\ttwo\n", "\t  new\n * comment", true),
        ("all:\n\tone\nA = a \\\n  b \\\n  c\n", "  new", false),
        ("all:\n\tone\n", " new", false),
        ("A = a \\\n  b\nall:\n\tone\n\ttwo\n", "  new", true),
        ("a\nb\n", "  new", true),
    ] {
        let mut desk = Desk::with(before);
        let line = anchor(&desk.read(json!({})), 2);
        let outcome = desk.edit(json!({"from": line, "new_text": new_text}));
        assert_eq!((outcome.ok, desk.text() != before), (fits, fits), "{}", outcome.text);
    }
}

#[test]
fn a_change_that_breaks_the_syntax_says_so_once_with_the_line() {
    let mut desk = Desk::new();
    let edit = |old: &str, new: &str| json!({"path": "a.py", "old_string": old, "new_string": new});
    assert!(!desk.write(json!({"path": "a.py", "content": "a = 1\nb = [2]\n"})).text.contains("syntax"));
    let both = desk.edit_together([edit("[2", "(2"), edit("2]", "2)")]);
    assert!(both.iter().all(|result| result.ok && !result.text.contains("syntax")));
    assert!(desk.edit(edit("b =", "  b =")).text.ends_with("a syntax error at line 2: b = (2)]"));
    assert!(!desk.edit(edit("a = 1", "a = 3")).text.contains("syntax"));
    assert!(desk.write(json!({"path": "b.json", "content": "{\"a\": }"})).text.contains("syntax error at line 1"));
}

#[test]
fn several_replacements_in_one_call_apply_together_or_not_at_all() {
    let mut desk = Desk::with(numbered(9));
    let edits = |last| json!({"edits": [replacing("line 8", "eight"), replacing(last, "x\ny")]});
    assert_refused(&desk.edit(edits("absent")), "not in the file");
    assert_eq!(plain(&desk.edit(edits("line 1"))), "ok, 2 places\n1 x\n2 y\n3 line 2\n8 line 7\n9 eight\n10 line 9");
}

#[test]
fn an_unknown_argument_stops_every_edit_to_its_file() {
    let mut desk = Desk::with("a\nb\n");
    let outcomes = desk.edit_together([replacing("a", "x"), json!({"old_string": "b", "new_string": "y", "count": 2})]);
    assert_refused(&outcomes[1], "does not take `count`");
    assert_eq!(desk.text(), "a\nb\n");
}

#[test]
fn a_gap_is_shown_without_anchors_and_its_numbers_name_its_lines() {
    let mut desk = Desk::with("a\n\n\nb\n\nc\n");
    let shown = desk.read(json!({}));
    assert_eq!(plain(&shown), "1 a\n\n\n4 b\n5 \n6 c");
    assert_refused(&desk.edit(json!({"from": "3", "to": "4", "new_text": ""})), "4 is not an anchor");
    desk.edit(json!({"from": anchor(&shown, 1), "to": "3", "new_text": ""}));
    assert_eq!(desk.text(), "b\n\nc\n");
}

#[test]
fn a_number_that_could_mean_two_gaps_names_neither() {
    let mut desk = Desk::with("a\nb\nc\n\n\nd\n\n\ne\n");
    desk.read(json!({}));
    desk.edit(json!({"after": "0", "new_text": "x\ny\nz"}));
    assert_refused(&desk.edit(json!({"after": "7", "new_text": "new"})), "7 is not an anchor");
}

#[test]
fn a_bare_line_number_places_an_insertion_only_if_that_line_was_shown() {
    let mut desk = Desk::with("a\nb\n");
    let insertion = json!({"insert_line": 1, "new_text": "x"});
    assert_refused(&desk.edit(insertion.clone()), "was not shown");
    desk.edit(insertion);
    assert_eq!(desk.text(), "a\nx\nb\n");
}

/// Lines of any bytes, each with its own ending.
fn any_lines() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let byte = prop_oneof![Just(b' '), Just(b'\t'), b'a'..=b'c', 0x80..=0xfd_u8];
    let line = (prop::collection::vec(byte, 0..6), prop::sample::select(&["\n", "\r\n"][..]));
    prop::collection::vec(line.prop_map(|(text, ending)| [&b"#"[..], &text, ending.as_bytes()].concat()), 1..10)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn an_edit_keeps_every_other_byte(
        above in any_lines(),
        below in any_lines(),
        ending in "\r?\n",
        bom in any::<bool>(),
        open_end in any::<bool>(),
        by_anchor in any::<bool>(),
    ) {
        let head = [if bom { "\u{feff}".as_bytes() } else { b"" }, &above.concat()].concat();
        let tail = [&below.concat()[..], if open_end { b"end" } else { b"" }].concat();
        let file = |middle: &str| [&head, middle.replace('\n', &ending).as_bytes(), &tail].concat();
        let mut desk = Desk::with(file("OLD\nTEXT\n"));
        let read = desk.read(json!({}));
        let [from, to] = [1, 2].map(|offset| anchor(&read, above.len() + offset));
        desk.edit(if by_anchor { json!({"from": from, "to": to, "new_text": "1\n2\n3"}) } else { replacing("\nOLD\nTEXT\n#", "\n1\n2\n3\n#") });
        prop_assert_eq!(desk.bytes(), file("1\n2\n3\n"));
    }

    #[test]
    fn anchors_survive_any_text_edit_or_are_refused(start in 0..48_usize, length in 1..20_usize, new in "[x\n]{0,4}", line in 1..=7_usize) {
        let mut desk = Desk::with(numbered(7));
        let anchor = anchor(&desk.read(json!({})), line);
        let old = numbered(7)[start..(start + length).min(49)].to_owned();
        desk.edit(json!({"old_string": old, "new_string": new, "replace_all": true}));
        let edited = numbered(7).replace(&old, &new);
        prop_assert_eq!(&desk.text(), &edited);
        desk.edit(json!({"from": anchor, "new_text": "HERE"}));
        prop_assert_eq!(desk.text().replace("HERE", &format!("line {line}")), edited);
    }
}
