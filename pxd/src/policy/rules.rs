//! The deny list itself, apart from git.

use super::command::has_letter;
use super::denial::Denial;
use super::git;
use px_ecosystems::shell::SimpleCommand;

const TOP_FOLDERS: [&str; 15] =
    ["bin", "boot", "dev", "etc", "home", "lib", "lib64", "opt", "root", "sbin", "srv", "tmp", "usr", "var", "Users"];
const DISKS: [&str; 7] = ["/dev/sd", "/dev/hd", "/dev/vd", "/dev/xvd", "/dev/nvme", "/dev/mmcblk", "/dev/disk"];
const ASK_THE_USER: &str = "If it is needed, say so in your answer and leave it to the user.";

pub fn check(call: &SimpleCommand) -> Option<Denial> {
    let (program, args) = (call.program(), call.args());
    let deny = |wrong: &str, instead| Some(Denial::new(format!("`{program}` {wrong}"), instead));
    let has = |word: &str| args.iter().any(|arg| arg == word);
    let verb = args.iter().map(String::as_str).find(|arg| !arg.starts_with(['-', '+'])).unwrap_or_default();
    let names_disk = || args.iter().any(|arg| DISKS.iter().any(|disk| arg.trim_start_matches("of=").starts_with(disk)));
    match (program, verb) {
        ("git", _) => git::check(args),
        ("git-push" | "git-send-pack", _) | ("git-lfs", "push") => git::check(&["push".into()]),
        ("sudo" | "sudoedit" | "su" | "doas" | "pkexec" | "run0" | "runuser", _) => deny(
            "runs a command as another user",
            "Work without it: install into the project, a virtualenv or $TMPDIR, or tell the user what is missing.",
        ),
        ("rm" | "chmod" | "chown" | "chgrp", _) if is_recursive(args) => {
            let target = args.iter().find(|arg| is_vital(arg))?;
            deny(
                &format!("on all of {target} cannot be undone"),
                "Name the files or folders inside the project that you mean.",
            )
        }
        ("shutdown" | "reboot" | "halt" | "poweroff", _) | ("systemctl", "reboot" | "halt" | "poweroff") => {
            deny("stops the machine", ASK_THE_USER)
        }
        ("dd" | "shred" | "wipefs" | "fdisk" | "parted" | "mkswap", _) if names_disk() => {
            deny("on a disk can destroy it", "Use an image file in $TMPDIR.")
        }
        _ if program.starts_with("mkfs") && names_disk() => {
            deny("on a disk destroys it", "Use an image file in $TMPDIR.")
        }
        ("cargo" | "npm" | "pnpm" | "yarn" | "bun" | "uv" | "poetry", "publish" | "unpublish" | "yank")
        | ("twine", "upload")
        | ("gem" | "docker" | "podman", "push")
            if !has("--dry-run") && !has("--help") =>
        {
            Some(Denial::new(format!("`{program} {verb}` changes a registry for everyone"), ASK_THE_USER))
        }
        _ => None,
    }
}

fn is_recursive(args: &[String]) -> bool {
    has_letter(args, 'r') || has_letter(args, 'R') || args.iter().any(|arg| arg == "--recursive")
}

/// The root, a top folder, a home, what lies above the project, the repository, or everything in one of them.
fn is_vital(path: &str) -> bool {
    let mut parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    parts.pop_if(|last| matches!(*last, "*" | ".*"));
    while parts.len() > 1 && parts.pop_if(|last| *last == "..").is_some() {}
    match (path.starts_with('/'), &parts[..]) {
        (true, [] | [".."] | ["home" | "Users", _]) | (false, [".." | ".git" | "$HOME"]) => true,
        (true, [top]) => TOP_FOLDERS.contains(top),
        (false, [only]) => {
            only.starts_with("$HOME:")
                || only.strip_prefix('~').is_some_and(|user| user.chars().all(char::is_alphanumeric))
        }
        _ => false,
    }
}
