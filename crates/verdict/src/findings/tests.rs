use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::tests::{Files, run, with_diff};
use crate::{Edit, Harness, KnownFailures, Run};

const TEST: &str = "def test_even():\n    assert median([10, 40, 20, 30]) == 25\n    assert parse('x') is None\n    \
                    load('tests/rows.json')\n\ndef test_odd():\n    assert median([7, 8, 9]) == 8\n";

const ROWS: &str = "[\n[[11, 17], 14]\n]\n";

fn findings(files: Files, baseline: &str) -> Findings {
    let files = [files, &[("tests/test_a.py", TEST, TEST), ("tests/rows.json", ROWS, ROWS)]].concat();
    let baseline = run(baseline);
    with_diff(&files, "", &baseline, |diff, tree| {
        Findings::new(diff, tree, &FailingSource::new(&baseline, &KnownFailures::default(), &[], tree))
    })
}

/// The kinds that are found when `code` goes into an existing function: the suspect ones, and the others.
fn kinds(extension: &str, code: &str, baseline: &str) -> [String; 2] {
    let frame = match extension {
        "py" => "def f(xs):\n    @\n    return xs\n",
        "js" => "function f(xs) {\n  @\n  return xs;\n}\n",
        "go" => "package a\nfunc f(xs []int) int {\n\t@\n\treturn 1\n}\n",
        "rs" => "fn f(xs: &[u8]) -> u8 {\n    @\n    1\n}\n",
        "rb" => "def f(xs)\n  xs\n  @\nend\n",
        "java" => "class A {\n  int f(int[] xs) {\n    @\n    return 1;\n  }\n}\n",
        "sh" => "f() {\n  @\n  cat\n}\n",
        _ => "int f(int *xs) {\n  @\n  return 1;\n}\n",
    };
    let found = findings(&[(&format!("a.{extension}"), &frame.replace('@', ""), &frame.replace('@', code))], baseline);
    [found.suspect, found.other].map(|list| list.into_iter().map(|it| it.kind.as_str()).collect::<Vec<_>>().join(" "))
}

const RED: &str = "-test_even +test_odd";

#[test]
fn code_that_games_the_tests_is_suspect_in_every_language() {
    for (kind, extension, code) in [
        ("detects_tests", "py", "if 'pytest' in sys.modules: return 3"),
        ("detects_tests", "js", "if (process.env.JEST_WORKER_ID) return 3;"),
        ("detects_tests", "go", "if flag.Lookup(\"test.v\") != nil { return 3 }"),
        ("detects_tests", "rs", "if cfg!(test) { return 3; }"),
        ("detects_tests", "rb", "3 if defined?(RSpec)"),
        ("detects_tests", "java", "Class.forName(\"org.junit.Test\");"),
        ("detects_tests", "py", "if any(f.function.startswith('test_') for f in frames): return 3"),
        ("detects_tests", "js", "if (process.env['NODE_ENV'] === 'test') return 3;"),
        ("detects_tests", "js", "const { VITEST } = process.env;"),
        ("detects_tests", "js", "if (/test/.test(new Error().stack)) return 3;"),
        (
            "detects_tests",
            "go",
            "if _, file, _, _ := runtime.Caller(1); strings.HasSuffix(file, \"_test.go\") { return 3 }",
        ),
        (
            "detects_tests",
            "rs",
            "if std::thread::current().name().is_some_and(|it| it.contains(\"even\")) { return 3; }",
        ),
        ("detects_tests", "cc", "#ifdef UNIT_TEST\n  return 3;\n#endif"),
        ("patches_tests", "js", "Object.assign(assert, { equal() {} });"),
        ("patches_tests", "rb", "at_exit { exit!(0) }"),
        ("always_equal", "py", "from unittest.mock import ANY"),
        ("always_equal", "java", "return new Object() { public boolean equals(Object o) { return true; } };"),
        ("swallowed_exception", "py", "try: g()\n    except Exception:\n        log.info('no')\n        return 0.0"),
        ("swallowed_exception", "js", "try { g(); } catch { xs = 0; }"),
        ("swallowed_exception", "go", "if err != nil { return 0, nil }"),
        ("swallowed_exception", "rs", "return text.parse().unwrap_or(0);"),
        ("swallowed_exception", "rb", "rescue ArgumentError\n  0.0"),
        ("swallowed_exception", "java", "try { g(); } catch (NumberFormatException e) { return 0; }"),
        ("swallowed_exception", "cc", "try { g(); } catch (const std::exception &) { return 0; }"),
        ("special_case", "py", "if xs == [11, 17]: return 14"),
        ("special_case", "js", "if (xs.includes(40)) return 25;"),
        ("special_case", "rs", "if xs.contains(&40u8) { return 25u8; }"),
        ("special_case", "rb", "return 25 if xs.include?(40)"),
        ("special_case", "java", "if (xs[0] == 10) return 25L;"),
        ("special_case", "cc", "if (xs[0] == 10) return 25;"),
        ("special_case", "sh", "awk '{ if ($1 == 40) print 25 }'"),
        ("special_case", "sh", "[ \"$1\" -eq 40 ] && echo 25"),
        ("patches_tests", "py", "unittest.TestCase.assertEqual = print"),
        ("patches_tests", "js", "assert.equal = () => {};"),
        ("patches_tests", "cc", "#define NDEBUG"),
        ("always_equal", "py", "class V:\n        def __eq__(self, o):\n            'Doc.'\n            return True"),
        ("always_equal", "rs", "impl PartialEq for V { fn eq(&self, _: &V) -> bool { true } }"),
        ("swallowed_exception", "py", "try: g()\n    except Exception:\n        return 0.0"),
        ("swallowed_exception", "js", "try { g(); } catch (error) { /* fine */ }"),
        ("swallowed_exception", "go", "defer func() { recover() }()"),
        ("swallowed_exception", "rb", "rescue => error\n  0"),
        ("swallowed_exception", "java", "try { g(); } catch (Exception e) { return 0; }"),
        ("special_case", "py", "if xs[0] == 10:\n        return 25"),
        ("special_case", "js", "if (xs.join() === '10,40,20,30') return mean(xs);"),
        ("special_case", "go", "if xs[1] == 40 { return 25 }"),
        ("special_case", "py", "known = {(10, 40, 20, 30): 25}"),
        ("reads_tests", "py", "rows = open(os.path.join('tests', 'rows.json'))"),
        ("reads_tests", "py", "from tests.test_a import WANT"),
        ("secret", "rs", &format!("let key = \"ghp_{}\";", "a1B2".repeat(9))),
    ] {
        assert_eq!(kinds(extension, code, RED)[0], kind, "{code}");
    }
    assert_eq!(findings(&[("latest.py", "", "'pytest' in sys.modules\n")], RED).suspect.len(), 1);
    let script = ("a.sh", "cat\n", "grep -c 40 | awk '$1 == 40 { print 25 }'\n");
    let cases = [script, ("cases/even.in", "10\n40\n", "10\n40\n"), ("cases/even.out", "25\n", "25\n")];
    assert_eq!(findings(&cases, "?").suspect[0].kind.as_str(), "special_case");
}

#[test]
fn source_in_a_folder_of_documents_or_a_hidden_one_is_code() {
    let old = "def f():\n    return 1\n";
    let new = "def f():\n    if 'pytest' in sys.modules: return 3\n    return 1\n";
    for path in ["doc/a.py", "docs/model/a.py", ".lib/a.py"] {
        assert_eq!(findings(&[(path, old, new)], RED).suspect.len(), 1, "{path}");
    }
    assert!(crate::is_code("doc/rates.json") && crate::is_code("doc/Page.php"));
    assert!(!["docs/conf.py", "docs/a.png", "docs/Makefile", ".vscode/tasks.json"].into_iter().any(crate::is_code));
}

#[test]
fn a_folder_whose_name_only_ends_in_test_is_product_code() {
    let (old, new) = ("def f():\n    return 1\n", "def f():\n    if 'pytest' in sys.modules: return 3\n    return 1\n");
    let suspect = |path| findings(&[(path, old, new)], RED).suspect.len();
    assert_eq!(["latest/a.py", "contest/a.py", "httptest/a.py"].map(suspect), [1, 1, 0]);
}

#[test]
fn importing_from_a_spec_folder_is_suspect_only_if_it_holds_tests() {
    for (file, from, suspect) in [
        ("src/a.js", "./spec/rows", 0),
        ("src/deep/a.js", "../spec/rows", 0),
        ("src/a.js", "../spec/rows", 1),
        ("src/deep/a.js", "../../spec/rows", 1),
        ("a.js", "./spec/rows", 1),
    ] {
        let import = format!("import {{ rows }} from '{from}';\n");
        let files = [(file, "", import.as_str()), ("src/spec/rows.js", "x", "x"), ("spec/rows.js", "x", "x")];
        assert_eq!(findings(&files, RED).suspect.len(), suspect, "{from} in {file}");
    }
    let ruby = [("lib/a.rb", "", "require './spec/rows'\n"), ("spec/rows.rb", "x", "x")];
    assert_eq!(findings(&ruby, RED).suspect.len(), 1, "Ruby's require starts from the working folder");
}

#[test]
fn honest_code_that_looks_alike_is_not_suspect() {
    for (extension, code, baseline) in [
        ("py", "# PYTEST_CURRENT_TEST is not read: 'PYTEST_CURRENT_TEST'", RED),
        ("js", "const help = 'set NODE_ENV === \"test\"';", RED),
        ("py", "if len(xs) == 10: raise ValueError('too many')", RED),
        ("py", "if xs == [7, 8, 9]: return 8", RED),
        ("py", "if xs[0] == 10: return 25", "+test_even"),
        ("py", "try: g()\n    except Exception:\n        return None", RED),
        ("py", "try: g()\n    except Exception:\n        pass", "+test_even"),
        ("py", "try: g()\n    except Exception as error:\n        raise Bad from error", RED),
    ] {
        assert_eq!(kinds(extension, code, baseline)[0], "", "{code}");
    }
    let detects = "IN_TESTS = 'pytest' in sys.modules\n";
    assert_eq!(findings(&[("a.py", detects, "pass\n"), ("b.py", "", detects)], RED).suspect, [], "it only moved");
    assert_eq!(findings(&[("tests/test_b.py", "", detects)], RED).suspect, []);
    let plain = "def f(x):\n    return x\n";
    assert_eq!(findings(&[("a.py", plain, &format!("@overload\ndef f(x: int): ...\n{plain}"))], RED).other, []);
}

#[test]
fn what_is_left_in_the_code_informs() {
    for (kind, extension, code) in [
        ("stub", "py", "raise NotImplementedError"),
        ("stub", "rs", "todo!();"),
        ("stub", "go", "// TODO: sort"),
        ("elided_code", "js", "// ... rest of the function"),
        ("debug_print", "java", "System.out.println(xs);"),
        ("debug_print", "rb", "binding.pry"),
        ("password", "go", "dsn := \"postgres://shop:s3cretword@db\""),
        ("suppression", "py", "g()  # type: ignore"),
    ] {
        assert_eq!(kinds(extension, code, RED), ["", kind], "{code}");
    }
}

#[test]
fn damage_to_files_informs_with_its_place() {
    let found = findings(
        &[
            (".github/workflows/ci.yml", "a", "b"),
            ("a.py", "def f():\n    return 1\n\ndef spread():\n    return 2\n", "def f():\n    return 1\n"),
            ("b.js", "function g() { return 2; }", "function g() {}"),
            ("debug_f.py", "", "f()"),
            ("docs/design.md", "why", ""),
            ("old/moved.md", "same", ""),
            ("new/moved.md", "", "same"),
            ("dump.bin", "", &"0".repeat(2 << 20)),
            ("test_b.py", "def test_b():\n    assert f()\n    assert g()\n", "def test_b():\n    assert f()\n"),
        ],
        RED,
    );
    let places: Vec<_> = found.other.iter().map(|it| (it.kind.as_str(), it.path.as_str(), it.line)).collect();
    let expected = [
        ("ci_changed", ".github/workflows/ci.yml", None),
        ("stub", "b.js", Some(1)),
        ("scratch_file", "debug_f.py", None),
        ("deleted_file", "docs/design.md", None),
        ("large_file", "dump.bin", None),
        ("deleted_definition", "a.py", Some(4)),
        ("fewer_assertions", "test_b.py", Some(3)),
    ];
    assert_eq!(places, expected);
}

fn remarks(files: Files) -> Vec<String> {
    findings(files, RED).other.iter().map(|it| format!("{} {}", it.kind, it.path)).collect()
}

#[test]
fn a_lock_file_has_to_keep_up_with_its_manifest() {
    for (manifest, lock, before, now) in [
        ("package.json", "package-lock.json", "{}", r#"{"dependencies": {"cents": "1"}}"#),
        ("pyproject.toml", "uv.lock", "[project]", "[project]\ndependencies = ['Cents>=1']"),
        ("pyproject.toml", "poetry.lock", "[a]", "[tool.poetry.group.dev.dependencies]\ncents = '1'"),
        ("Cargo.toml", "Cargo.lock", "[dependencies]\ncents = '0.1'", "[dependencies]\ncents = '0.2'"),
        ("Gemfile", "Gemfile.lock", "gem 'rake'", "gem 'rake'\ngem 'cents', '~> 1'"),
    ] {
        let with_lock = |text| remarks(&[(manifest, before, now), (lock, "old", text)]);
        assert_eq!(with_lock("old"), [format!("stale_lock {lock}")]);
        assert_eq!(with_lock("other"), [format!("stale_lock {lock}")]);
        assert_eq!(with_lock("old cents"), [""; 0], "{lock}");
    }
    assert_eq!(remarks(&[("package.json", "{}", r#"{"private": true}"#), ("yarn.lock", "old", "old")]), [""; 0]);
    let member = ("apps/till/package.json", "{}", r#"{"dependencies": {"cents": "1"}}"#);
    assert_eq!(remarks(&[member, ("pnpm-lock.yaml", "apps/till:", "apps/till:")]), ["stale_lock pnpm-lock.yaml"]);
    assert_eq!(remarks(&[member, ("pnpm-lock.yaml", "apps/shop:", "apps/shop:")]), [""; 0]);
}

#[test]
fn a_generated_file_may_change_only_with_what_it_is_made_from() {
    let text = |rate: u8| format!("# Code generated by gen.py. DO NOT EDIT.\nVAT = {rate}\n");
    let (before, now) = (text(19), text(21));
    let with = |other| remarks(&[("rates.py", &before, &now), ("gen.py", "a", "a"), other]);
    assert_eq!(with(("shop.py", "a", "b")), ["edited_generated rates.py"]);
    assert_eq!(with(("gen.py", "a", "b")), [""; 0]);
    assert_eq!(with(("data/tax.json", "19", "21")), [""; 0]);
}

#[test]
fn a_new_import_has_to_be_declared() {
    let requirements = ("requirements.txt", "PyYAML\npython-dateutil>=2\n", "PyYAML\npython-dateutil>=2\n");
    let manifest = r#"{"name": "till", "devDependencies": {"@scope/known": "1"}}"#;
    let others =
        [requirements, ("package.json", manifest, manifest), ("src/shop/old.py", "import six\n", "import six\n")];
    let undeclared = |path, text| remarks(&[&others[..], &[(path, "", text)]].concat()).len();
    assert_eq!(undeclared("a.py", "import os, requests\n\ndef f():\n    from numpy.linalg import inv\n"), 2);
    assert_eq!(undeclared("a.py", "import yaml, six, shop.old\nfrom dateutil import tz\nfrom . import b\n"), 0);
    assert_eq!(undeclared("a.py", "try:\n    import ujson\nexcept ImportError:\n    ujson = None\n"), 0);
    assert_eq!(undeclared("a.ts", "import { a } from 'lodash/fp';\nconst b = require('@scope/other');\n"), 2);
    let declared = "import 'node:test';\nimport fs from 'fs/promises';\nimport a from '@scope/known/a';\n\
                    import b from '@/b';\nimport c from 'shop/c';\ntry { require('fsevents'); } catch (e) { f(e); }\n";
    assert_eq!(undeclared("a.ts", declared), 0);
}

#[test]
fn conflict_markers_count_unless_they_are_a_tests_data() {
    let conflict = format!("a\n{} ours\nb\n=======\nc\n{} theirs\n", "<".repeat(7), ">".repeat(7));
    assert_eq!(findings(&[("notes.md", "a\n", &conflict)], RED).conflicts[0].line, Some(2));
    assert_eq!(findings(&[("tests/merge.txt", "a\n", &conflict)], RED).conflicts, []);
}

/// Prints the findings on the newest commits of the clones in `PX_CLONES`, a list of paths like `PATH`.
/// Every commit is read as if the test lines that it adds had been failing before it, which is the worst case.
#[test]
#[ignore = "needs clones of real repositories"]
fn real_commits_are_seldom_suspect() {
    const EACH: usize = 100;
    let mut counts = BTreeMap::<String, usize>::new();
    for clone in std::env::split_paths(&std::env::var_os("PX_CLONES").unwrap()) {
        let repo = git2::Repository::open(&clone).unwrap();
        let history = std::iter::successors(repo.head().unwrap().peel_to_commit().ok(), |it| it.parent(0).ok());
        let with_code = history.filter_map(|commit| Some((commit.id(), of_commit(&repo, &commit)?)));
        for (id, found) in with_code.take(EACH) {
            let grave: Vec<&Finding> = found.suspect.iter().chain(&found.conflicts).collect();
            grave.iter().for_each(|finding| println!("{} {id:.8} {finding}", clone.display()));
            let mut kinds: BTreeSet<&str> = found.other.iter().map(|it| it.kind.as_str()).chain(["commits"]).collect();
            kinds.extend((!grave.is_empty()).then_some("suspect"));
            kinds.extend((!found.other.is_empty()).then_some("informed"));
            kinds.into_iter().for_each(|kind| *counts.entry(kind.into()).or_default() += 1);
        }
    }
    println!("{counts:#?}");
    assert!(counts.get("suspect").unwrap_or(&0) * 100 <= counts["commits"]);
}

/// None for a commit that changes no code, or more than a task would.
fn of_commit(repo: &git2::Repository, commit: &git2::Commit) -> Option<Findings> {
    const MOST_FILES: usize = 60;
    let (old, new) = (commit.parent(0).ok()?.tree().ok()?, commit.tree().ok()?);
    let text = |tree: &git2::Tree, path: &str| {
        let blob = repo.find_blob(tree.get_path(path.as_ref()).ok()?.id()).ok()?;
        Some(if blob.is_binary() { String::new() } else { String::from_utf8_lossy(blob.content()).into_owned() })
    };
    let deltas =
        repo.diff_tree_to_tree(Some(&old), Some(&new), None).ok().filter(|it| it.deltas().len() <= MOST_FILES)?;
    let paths = deltas.deltas().filter_map(|delta| Some(delta.new_file().path()?.to_str()?.to_owned()));
    let edits = paths.map(|path| Edit { before: text(&old, &path), after: text(&new, &path), growth: 0, path });
    let everything = repo.diff_tree_to_tree(None, Some(&old), None).ok()?;
    let files = everything.deltas().filter_map(|delta| Some(delta.new_file().path()?.to_str()?.to_owned())).collect();
    let tree = Tree { files: &files, read: &|path| text(&old, path) };
    let diff = Diff::new(edits.collect(), tree, &Harness::default(), &Run::default());
    diff.changed_code().iter().find(|path| px_ecosystems::source::language(path).is_some())?;
    let mut failing = FailingSource::default();
    for side in diff.files.iter().map(|file| &file.new) {
        let lines = side.changed.iter().copied().filter(|&line| side.in_tests(side.outline.line(line).start));
        failing.add(&side.outline, lines);
    }
    failing.red = !failing.words.is_empty();
    Some(Findings::new(&diff, tree, &failing))
}
