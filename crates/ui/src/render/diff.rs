use px_proto::Diff;

use super::paint::{bold, cyan, green, red};

/// Colours a patch, or bare hunks.
pub fn colour(patch: &str) -> String {
    let mut in_header = false;
    let lines = patch.lines().map(|line| {
        in_header = line.starts_with("diff ") || (in_header && !line.starts_with("@@"));
        match line.as_bytes() {
            _ if in_header => bold(line),
            [b'@', b'@', ..] => cyan(line),
            [b'+', ..] => green(line),
            [b'-', ..] => red(line),
            _ => line.to_owned(),
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// The part of a diff that is about one file or folder, named from the repository's root.
pub fn under(diff: &Diff, path: &str) -> Diff {
    let path = path.trim_start_matches("./").trim_end_matches('/');
    let mut part = Diff { truncated: diff.truncated, ..Diff::default() };
    let (mut wanted, mut in_header) = (false, false);
    for line in diff.patch.split_inclusive('\n') {
        if let Some(names) = line.strip_prefix("diff --git ") {
            let rest = names.trim_start_matches('"').strip_prefix("a/").and_then(|name| name.strip_prefix(path));
            wanted =
                path == "." || rest.is_some_and(|rest| ["/", " b/", "\" "].iter().any(|end| rest.starts_with(end)));
            in_header = true;
            part.diffstat.files += u64::from(wanted);
        }
        in_header &= !line.starts_with("@@");
        if wanted {
            part.patch += line;
            part.diffstat.insertions += u64::from(!in_header && line.starts_with('+'));
            part.diffstat.deletions += u64::from(!in_header && line.starts_with('-'));
        }
    }
    part
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_selects_a_file_or_a_folder_and_not_a_longer_name() {
        let file = |name| format!("diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n--- x\n+y\n");
        let diff = Diff { patch: ["src.rs", "src/a.rs", "src/b.rs"].map(file).concat(), ..Diff::default() };
        assert_eq!(under(&diff, "src.rs").patch, file("src.rs"));
        let stat = under(&diff, "./src/").diffstat;
        assert_eq!((stat.files, stat.insertions, stat.deletions), (2, 2, 2));
    }

    #[test]
    fn a_removed_line_of_dashes_is_no_header() {
        let expected = [bold("diff --git a b"), bold("--- a"), cyan("@@ -1 +1 @@"), red("--- note"), green("+x")];
        assert_eq!(colour("diff --git a b\n--- a\n@@ -1 +1 @@\n--- note\n+x\n"), expected.join("\n"));
    }
}
