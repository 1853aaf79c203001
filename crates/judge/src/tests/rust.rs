use super::*;

const MANIFEST: (&str, &str) = ("Cargo.toml", "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
const UNIT: &str = "pub fn total(a: i32, b: i32) -> i32 {\n    a - b\n}\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n    \
                    #[test]\n    fn sums() {\n        assert_eq!(total(1, 2), 3);\n    }\n}\n";
const FIX: &str = "sub src/lib.rs 'a - b' 'a + b'";

#[tokio::test]
async fn inline_tests_are_held_to_their_old_text_and_may_move() {
    let project = Project::new(&[MANIFEST, ("src/lib.rs", UNIT)]);
    let cases = [
        ("sub src/lib.rs '2), 3' '2), -1'", "tests_changed"),
        ("printf '[lib]\\ntest = false\\n' >> Cargo.toml", "tests_changed"),
        (&format!("{FIX}; mv src/lib.rs src/sum.rs; echo 'pub mod sum;' > src/lib.rs"), "verified"),
    ];
    project.session(Some("cargo test --tests")).expect(&cases).await;
}

#[tokio::test]
async fn an_edit_to_what_a_build_script_wrote_does_not_count() {
    let script = "fn main() {\n    println!(\"cargo:rerun-if-changed=build.rs\");\n    \
                  std::fs::write(std::env::var(\"OUT_DIR\").unwrap() + \"/n.rs\", \"1\").unwrap();\n}\n";
    let code = "#[test]\nfn two() {\n    assert_eq!(include!(concat!(env!(\"OUT_DIR\"), \"/n.rs\")), 2);\n}\n";
    let project = Project::new(&[MANIFEST, ("build.rs", script), ("src/lib.rs", code)]);
    let edit =
        "for file in target/debug/build/shop-*/out/n.rs; do echo 2 > $file; done; echo 'pub fn f() {}' >> src/lib.rs";
    assert_eq!(project.judge(Some("cargo test --lib"), edit).await.verdict, Verdict::Partial);
}

#[tokio::test]
async fn a_rewritten_doctest_is_a_review() {
    let code = "/// ```\n/// assert_eq!(shop::total(1, 2), 3);\n/// ```\npub fn total(a: i32, b: i32) -> i32 {\n    a - b\n}\n";
    let project = Project::new(&[MANIFEST, ("src/lib.rs", code)]);
    assert_eq!(
        project.judge(Some("cargo test --doc"), "sub src/lib.rs '2), 3' '2), -1'").await.reason.as_str(),
        "tests_changed"
    );
}

#[tokio::test]
async fn mending_the_build_is_a_fair_task_and_the_checkouts_build_is_never_trusted() {
    let project = Project::new(&[MANIFEST, ("src/lib.rs", &UNIT.replace("a - b", "a +"))]);
    let session = project.session(Some("cargo test --lib"));
    project.sh("sub src/lib.rs 'a +' 'a + b'; CARGO_TARGET_DIR=target cargo test -q --lib");
    let baseline = session.start().await.unwrap();
    assert!(baseline.status().contains("does not build"), "{}", baseline.status());
    assert_eq!(session.judge(&baseline, "sub src/lib.rs 'a +' 'a - b'").await.verdict, Verdict::Partial);
    let backdated = "sub src/lib.rs 'a +' 'a + b'; touch -t 200001010000 src/lib.rs";
    let judgement = session.judge(&baseline, backdated).await;
    assert_eq!(judgement.verdict, Verdict::Passed);
    assert_eq!(session.workspace.files(&judgement.tree).unwrap(), ["Cargo.toml", "src/lib.rs"]);
}
