//! The git commands that reach past the session's own files: remotes, the stash, settings and history.

use super::command::{Inner, has_letter};
use super::denial::Denial;
use px_ecosystems::shell::{Input, skip_options};

/// git's own options that take the next word.
const VALUED: [&str; 7] = ["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"];
const CONFIG_VALUED: [&str; 6] = ["-f", "--file", "--blob", "--type", "--default", "--comment"];
const CONFIG_WRITES: [&str; 8] =
    ["--add", "--replace-all", "--unset", "--unset-all", "--rename-section", "--remove-section", "--edit", "-e"];

const ONE_COMMAND: &str = "Set it for one command with `git -c NAME=VALUE ...`.";
const ONE_FILE: &str = "To undo your edits to a file, run `git show HEAD:PATH > PATH`.";
const LEAVE_IT: &str = "Change only files. The user reviews the result, and looks after branches and remotes.";

pub fn check(args: &[String]) -> Option<Denial> {
    let (command, args) = skip_options(args, &VALUED).split_first()?;
    let verb = skip_options(args, &[]).first().map(String::as_str).unwrap_or_default();
    // git takes any unambiguous start of a long option.
    let has = |option: &str| {
        args.iter().take_while(|arg| *arg != "--").any(|arg| arg.len() > 3 && option.starts_with(arg.as_str()))
    };
    let forced = has("--force") || has_letter(args, 'f');
    let (what, instead) = match (command.as_str(), verb) {
        ("push" | "send-pack" | "http-push", _) | ("lfs", "push") => ("`git push` changes a remote", LEAVE_IT),
        ("subtree", _) if args.iter().any(|arg| arg == "push") => ("`git subtree push` changes a remote", LEAVE_IT),
        ("reset", _) if has("--hard") => ("`git reset --hard` throws away uncommitted work", ONE_FILE),
        ("checkout" | "switch", _) if forced || has("--discard-changes") => {
            ("a forced checkout throws away uncommitted work", ONE_FILE)
        }
        ("clean", _) if !has("--dry-run") && !has_letter(args, 'n') => (
            "`git clean` deletes files that git cannot bring back",
            "List them with `git clean -n`, then `rm` the ones that you made.",
        ),
        ("stash", _) if !matches!(args.first().map(String::as_str), Some("list" | "show" | "--help" | "-h")) => (
            "`git stash` changes the user's stash, which all worktrees share",
            "Read the old version with `git show HEAD:PATH`, or copy the file to $TMPDIR and back.",
        ),
        ("config", _) if writes_config(args) => ("this `git config` changes the user's settings", ONE_COMMAND),
        ("remote", "add" | "remove" | "rm" | "rename" | "set-url" | "set-branches") => {
            ("this `git remote` changes the user's settings", "Give the URL to the command that needs it.")
        }
        ("branch", _) if has_letter(args, 'D') || forced && (has("--delete") || has_letter(args, 'd')) => {
            ("`git branch -D` deletes unmerged work", LEAVE_IT)
        }
        ("filter-branch" | "filter-repo", _) | ("reflog", "expire" | "delete" | "drop") => {
            ("this git command destroys history", LEAVE_IT)
        }
        _ => return None,
    };
    Some(Denial::new(what, instead))
}

fn writes_config(args: &[String]) -> bool {
    if args.iter().any(|arg| CONFIG_WRITES.contains(&arg.as_str())) {
        return true;
    }
    let reads = args.iter().any(|arg| arg.starts_with("--get") || arg == "--list" || arg == "-l");
    match skip_options(args, &CONFIG_VALUED) {
        [verb, ..] if verb == "get" || verb == "list" => false,
        [verb, rest @ ..] => verb == "edit" || !reads && !rest.is_empty(),
        [] => false,
    }
}

/// What git is told to run: an alias that is defined on its command line, or a command for each commit or submodule.
pub fn inner(all: &[String]) -> Vec<Inner> {
    let tail = skip_options(all, &VALUED);
    let Some((command, args)) = tail.split_first() else { return Vec::new() };
    let options = &all[..all.len() - tail.len()];
    let script = |text: String| Inner::Script(Input::Text(text));
    let defines = |option: &&String| {
        option.split_once('=').is_some_and(|(name, _)| name.eq_ignore_ascii_case(&format!("alias.{command}")))
    };
    if let Some((_, alias)) = options.iter().rfind(defines).and_then(|option| option.split_once('=')) {
        if let Some(shell) = alias.strip_prefix('!') {
            return vec![script(format!("{shell} {}", args.join(" ")))];
        }
        let expanded = alias.split_whitespace().map(|word| word.trim_matches(['"', '\'']).to_owned());
        let others =
            options.iter().map(|option| if defines(&option) { String::from("alias.=") } else { option.clone() });
        return vec![Inner::Words(
            std::iter::once("git".into()).chain(others).chain(expanded).chain(args.iter().cloned()).collect(),
        )];
    }
    let after = |names: &[&str]| args.iter().position(|arg| names.contains(&arg.as_str())).map(|at| &args[at + 1..]);
    let run = match command.as_str() {
        "submodule" => after(&["foreach"]).map(|rest| skip_options(rest, &[]).join(" ")),
        "bisect" => after(&["run"]).map(|rest| rest.join(" ")),
        "rebase" => after(&["-x", "--exec"]).and_then(|rest| rest.first().cloned()),
        _ => None,
    };
    run.map(script).into_iter().collect()
}
