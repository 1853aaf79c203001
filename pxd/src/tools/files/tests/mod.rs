//! Drives the file tools as a model would, in a temporary folder.

mod editing;
mod paths;
mod reading;
mod searching;

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::anchors::Seen;
use crate::prompt::{ToolCall, ToolSet};
use crate::tools::{Invocation, Tool, ToolResult};

struct Desk {
    folder: TempDir,
    files: Files,
    seen: Seen,
}

impl Desk {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [root, logs] = ["root", "logs"].map(|name| folder.path().join(name));
        fs::create_dir_all(root.join(".git")).unwrap();
        fs::create_dir(&logs).unwrap();
        let files = Files {
            hidden: vec![root.join("private")],
            credentials: vec![root.join(".ssh")],
            secrets: Default::default(),
            root,
            readable: vec![logs],
            tracked: [].into(),
            images: true,
            max_bytes: 16_000,
        };
        Self { folder, files, seen: Seen::default() }
    }

    /// A desk with one file, `f`.
    fn with(content: impl AsRef<[u8]>) -> Self {
        let desk = Self::new();
        desk.put("f", content);
        desk
    }

    fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.files.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(self.files.root.join("f")).unwrap()
    }

    fn text(&self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    fn read(&mut self, args: Value) -> ToolResult {
        self.call("read_file", on_f(args))
    }

    fn grep(&mut self, args: Value) -> ToolResult {
        self.call("grep", args)
    }

    fn write(&mut self, args: Value) -> ToolResult {
        self.call("write_file", on_f(args))
    }

    fn call(&mut self, name: &str, args: Value) -> ToolResult {
        let outcome = parse(name, args).and_then(|tool| match tool {
            Tool::ReadFile(args) => read_file(&self.files, &args, &self.seen),
            Tool::Grep(args) => grep(&self.files, &args),
            Tool::Glob(args) => glob(&self.files, &args),
            Tool::WriteFile(args) => write_file(&self.files, &args, &self.seen),
            other => panic!("{other:?}"),
        });
        self.heard(outcome.unwrap_or_else(ToolResult::error))
    }

    fn edit(&mut self, args: Value) -> ToolResult {
        self.edit_together([args]).remove(0)
    }

    fn edit_together<const N: usize>(&mut self, edits: [Value; N]) -> Vec<ToolResult> {
        let edits = edits.map(on_f).map(|args| {
            match parse(
                if args.get("new_text").is_none() && args.get("from").is_none() { "edit_file" } else { "edit_lines" },
                args,
            ) {
                Ok(Tool::Edit(edit)) => edit,
                other => panic!("{other:?}"),
            }
        });
        let outcomes = edit(&self.files, &edits, &self.seen).unwrap_or_else(|why| vec![ToolResult::error(why); N]);
        outcomes.into_iter().map(|outcome| self.heard(outcome)).collect()
    }

    fn heard(&mut self, outcome: ToolResult) -> ToolResult {
        outcome.showings.iter().for_each(|showing| self.seen.apply(showing));
        outcome
    }
}

fn parse(name: &str, args: Value) -> Result<Tool, String> {
    Invocation::new(&ToolCall { id: "1".into(), name: name.into(), arguments: args.to_string() }, ToolSet::All).tool
}

fn on_f(mut args: Value) -> Value {
    args.as_object_mut().unwrap().entry("path").or_insert(json!("f"));
    args
}

/// The anchor with which `outcome` shows line `number`.
fn anchor(outcome: &ToolResult, number: usize) -> String {
    let mut anchors = outcome.text.lines().filter_map(crate::anchors::Anchor::split);
    anchors.find(|(anchor, _)| anchor.index + 1 == number).expect(&outcome.text).0.to_string()
}

/// The text with `12ab<TAB>` as `12 `.
fn plain(outcome: &ToolResult) -> String {
    regex::Regex::new(r"(?m)^(\d+)[a-z]{2}\t").unwrap().replace_all(&outcome.text, "$1 ").into()
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|number| format!("line {number}\n")).collect()
}

#[track_caller]
fn assert_refused(outcome: &ToolResult, why: &str) {
    assert!(!outcome.ok && outcome.text.starts_with("error: ") && outcome.text.contains(why), "{}", outcome.text);
}
