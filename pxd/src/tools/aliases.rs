//! Translates the spellings that the model learnt in other agents into px's own.
//!
//! This is for execution only. None of these names is in the prompt, and the history keeps what the model wrote.

use serde_json::{Value, json};

use super::args::Args;
use px_ecosystems::quoted;

/// Each tool with its other names, which are compared in lower case and without underscores.
const TOOLS: &[(&str, &[&str])] = &[
    ("bash", &["bash", "shell", "execcommand", "executebash", "runcommand", "runshellcommand"]),
    ("edit_file", &["editfile", "edit", "multiedit", "strreplace", "replace"]),
    ("glob", &["glob", "find"]),
    ("grep", &["grep", "search", "searchfilecontent"]),
    ("read_file", &["readfile", "read", "view", "readimage"]),
    ("todo", &["todo", "todowrite", "updateplan"]),
    ("write_file", &["writefile", "write", "create", "createfile"]),
];

const PATH: (&str, &[&str]) = ("path", &["file_path", "filePath", "absolute_path", "file"]);
const JOB: &[&str] = &["bash_id", "shell_id", "task_id", "job_id", "id"];

/// The other names of a tool's arguments.
fn argument_names(tool: &str) -> &'static [(&'static str, &'static [&'static str])] {
    match tool {
        "bash" => &[
            ("command", &["cmd"]),
            ("workdir", &["cwd", "directory", "dir_path"]),
            ("background", &["run_in_background", "is_background"]),
            ("timeout_ms", &["timeoutMs"]),
        ],
        "edit_file" => &[
            PATH,
            ("old_string", &["oldString", "old_str", "oldText", "old_text"]),
            ("new_string", &["newString", "new_str", "newText", "new_text"]),
            ("replace_all", &["replaceAll"]),
        ],
        "edit_lines" => &[PATH, ("new_text", &["new_string", "new_str", "insert_text"])],
        "finish" => &[("summary", &["explanation", "description", "message", "reason"])],
        "glob" => &[("path", &["dir_path"]), ("limit", &["head_limit"])],
        "grep" => &[
            PATH,
            ("path", &["dir_path"]),
            ("glob", &["include"]),
            ("ignore_case", &["-i", "ignoreCase", "case_insensitive"]),
            ("context", &["-C"]),
            ("before", &["-B"]),
            ("after", &["-A"]),
            ("limit", &["head_limit"]),
        ],
        "read_file" => &[PATH, ("offset", &["start_line"])],
        "todo" => &[("items", &["todos", "plan"])],
        "write_file" => &[PATH, ("content", &["file_text", "contents"])],
        _ => &[],
    }
}

/// Returns px's name for the tool, and respells `args` for it. An unknown name stays as it is.
pub fn translate(name: &str, args: &mut Args) -> Result<String, String> {
    let tool = match name.to_lowercase().replace('_', "").as_str() {
        "strreplaceeditor" | "strreplacebasededittool" => editor_command(args)?,
        "ls" | "list" | "listdir" | "listdirectory" => {
            args.rename("path", "workdir");
            args.rename("dir_path", "workdir");
            // The listing is capped like any command's output.
            args.take_if("limit", |_| true);
            args.supply("command", json!("ls -Ap"))?;
            "bash"
        }
        "skill" => action(args, "skill", &["name", "skill"]),
        "bashoutput" | "taskoutput" | "joboutput" => action(args, "output", JOB),
        "killshell" | "killbash" | "taskstop" | "jobkill" => action(args, "stop", JOB),
        plain => TOOLS.iter().find(|(_, names)| names.contains(&plain)).map_or(name, |(tool, _)| tool),
    };
    respell(tool, args)?;
    Ok(tool.into())
}

/// Respells the arguments of one of px's tools.
pub fn respell(tool: &str, args: &mut Args) -> Result<(), String> {
    for (ours, others) in argument_names(tool) {
        others.iter().for_each(|other| args.rename(other, ours));
    }
    // These only label a call, or ask for the line numbers that every match has.
    for label in ["description", "explanation", "instruction", "justification", "reason", "-n"] {
        args.take_if(label, |_| true);
    }
    // These ask for what px does anyway.
    args.take_if("expected_replacements", |count| count == 1);
    args.take_if("sandbox_permissions", |wanted| wanted == "workspace-write");
    args.take_if("wait", |wait| wait == false);
    if tool == "grep" {
        args.take_if("offset", |offset| offset == 0);
    }
    match tool {
        "bash" => {
            words_as_script(args);
            timeout_in_seconds(args)
        }
        "read_file" => range_as_limit(args),
        _ => Ok(()),
    }
}

/// Other agents have a tool for what px does with `use`. `inputs` are the names of its one argument.
fn action(args: &mut Args, name: &str, inputs: &[&str]) -> &'static str {
    inputs.iter().for_each(|input| args.rename(input, "input"));
    args.set("name", json!(name));
    "use"
}

/// One tool of other agents does the work of four, as its `command` says.
fn editor_command(args: &mut Args) -> Result<&'static str, String> {
    match args.text("command")?.as_str() {
        "view" => Ok("read_file"),
        "create" => Ok("write_file"),
        "str_replace" => {
            // Leaving the new text out deletes the old.
            let new = args.optional_text("new_str")?.unwrap_or_default();
            args.set("new_str", json!(new));
            Ok("edit_file")
        }
        "insert" => Ok("edit_lines"),
        other => Err(format!("there is no command `{other}`; the commands are view, create, str_replace and insert")),
    }
}

/// Some agents give a command as a list of words, most often `["bash", "-lc", SCRIPT]`.
fn words_as_script(args: &mut Args) {
    let is_words = |command: &Value| command.as_array().is_some_and(|words| words.iter().all(Value::is_string));
    let Some(Value::Array(words)) = args.take_if("command", is_words) else { return };
    let script = match words.iter().filter_map(Value::as_str).collect::<Vec<_>>()[..] {
        ["bash" | "sh", "-c" | "-lc", script] => script.to_owned(),
        ref words => words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "),
    };
    args.set("command", json!(script));
}

/// Agents differ on whether `timeout` is in seconds. A round number from 1,000 up, or one past an hour, is not.
fn timeout_in_seconds(args: &mut Args) -> Result<(), String> {
    let in_milliseconds = |number: u64| number > 3_600 || (number >= 1_000 && number.is_multiple_of(500));
    let plain = args.number("timeout")?;
    let plain = plain.map(|number| if in_milliseconds(number) { number.div_ceil(1_000) } else { number });
    if let Some(seconds) = args.number("timeout_ms")?.map(|ms| ms.div_ceil(1_000)).or(plain) {
        args.supply("timeout_s", json!(seconds))?;
    }
    Ok(())
}

fn range_as_limit(args: &mut Args) -> Result<(), String> {
    let is_pair = |range: &Value| range.as_array().is_some_and(|ends| ends.len() == 2);
    if let Some(range) = args.take_if("view_range", is_pair) {
        args.supply("offset", range[0].clone())?;
        if range[1] != -1 {
            args.supply("end_line", range[1].clone())?;
        }
    }
    if let Some(last) = args.number("end_line")? {
        let first = args.clone().number("offset")?.unwrap_or(1).max(1);
        let more = last.checked_sub(first).ok_or("the last line comes before the first")?;
        args.supply("limit", json!(more.saturating_add(1)))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prompt::{ToolCall, ToolSet};
    use crate::tools::Invocation;

    fn call(name: &str, args: &Value) -> Invocation {
        Invocation::new(&ToolCall { id: "1".into(), name: name.into(), arguments: args.to_string() }, ToolSet::All)
    }

    #[test]
    fn the_calls_of_other_agents_mean_the_same_as_ours() {
        let edit = json!({"path": "f", "old_string": "a", "new_string": ""});
        let read = json!({"path": "f", "offset": 3, "limit": 2});
        let sleep = json!({"command": "sleep 1", "timeout_s": 120, "background": true});
        let editor = "str_replace_editor";
        for (theirs, their_args, ours, our_args) in [
            ("Edit", json!({"filePath": "f", "oldString": "a", "newString": ""}), "edit_file", &edit),
            ("edit", json!({"path": "f", "edits": [{"oldText": "a", "newText": ""}]}), "edit_file", &edit),
            (editor, json!({"command": "str_replace", "path": "f", "old_str": "a"}), "edit_file", &edit),
            (editor, json!({"command": "view", "path": "f", "view_range": [3, 4]}), "read_file", &read),
            ("read", json!({"file_path": "f", "path": "f", "start_line": 3, "end_line": 4}), "read_file", &read),
            ("Bash", json!({"command": "sleep 1", "timeout": 120_000, "run_in_background": true}), "bash", &sleep),
            ("shell", json!({"cmd": "sleep 1", "timeout": 120, "background": 1, "description": "x"}), "bash", &sleep),
            (
                "todo_write",
                json!({"todos": [{"content": "a", "status": "completed"}, {"content": "b", "status": "in_progress"}]}),
                "todo",
                &json!({"items": "[x] a\n[>] b"}),
            ),
            ("shell", json!({"command": ["bash", "-lc", "a | b"]}), "bash", &json!({"command": "a | b"})),
            ("shell", json!({"command": ["rm", "a b"]}), "bash", &json!({"command": "rm 'a b'"})),
            (
                "bash",
                json!({"command": "a", "sandbox_permissions": "workspace-write", "justification": "Why"}),
                "bash",
                &json!({"command": "a"}),
            ),
            ("job_kill", json!({"job_id": "bash-2", "reason": "Why"}), "use", &json!({"name": "stop", "input": "2"})),
            ("finish", json!({"explanation": "Why"}), "finish", &json!({"summary": "Why"})),
            ("BashOutput", json!({"bash_id": "2"}), "use", &json!({"name": "output", "input": "2"})),
            ("KillShell", json!({"shell_id": 2}), "use", &json!({"name": "stop", "input": "2"})),
            ("Skill", json!({"name": "release"}), "use", &json!({"name": "skill", "input": "release"})),
        ] {
            let (theirs, ours) = (call(theirs, &their_args), call(ours, our_args));
            assert_eq!(
                format!("{} {:?}", theirs.name, theirs.tool.unwrap()),
                format!("{} {:?}", ours.name, ours.tool.unwrap())
            );
        }
    }

    #[test]
    fn an_argument_that_is_unknown_or_given_twice_stops_the_call_by_name() {
        for (name, args, culprit) in [
            ("bash", json!({"command": "rm a", "dry_run": true}), "`dry_run`"),
            ("bash", json!({"command": "rm a", "cwd": "x", "workdir": "y"}), "`cwd`"),
            ("bash", json!({"command": "a", "sandbox_permissions": "danger-full-access"}), "`sandbox_permissions`"),
            ("ls", json!({"command": "ls src"}), "`command`"),
            ("view", json!({"path": "f", "offset": 1, "view_range": [3, 4]}), "`offset`"),
            ("write_file", json!({"path": "f", "content": "", "append": true}), "`append`"),
            ("finish", json!({"summary": "", "verdict": "passed"}), "`verdict`"),
            ("use", json!({"name": "a.b", "input": "{}", "query": "x"}), "`query`"),
        ] {
            let why = call(name, &args).tool.unwrap_err();
            assert!(why.contains(culprit), "{why}");
        }
        assert!(call("bash", &json!({"command": "ls", "dry_run": null})).tool.is_ok());
    }
}
