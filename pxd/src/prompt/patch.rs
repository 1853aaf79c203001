//! Shortens a patch that the model is only to read.

/// Drops the lines of each file's header that repeat its `diff --git` line, and the ids of its blobs.
pub fn without_repeated_headers(patch: &str) -> String {
    let mut in_header = false;
    let is_kept = |line: &&str| {
        let is_repeat = ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start));
        let is_about_mode = line.contains(" mode ") && !line.starts_with([' ', '+', '-', '@']);
        let is_dropped = in_header && is_repeat;
        in_header = line.starts_with("diff --git ") || (in_header && (is_repeat || is_about_mode));
        !is_dropped
    };
    patch.split_inclusive('\n').filter(is_kept).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_a_hunk_that_look_like_a_header_stay() {
        let hunk = "@@ -1 +1 @@\n--- a comment\n+++ b\nindex of all\n";
        let patch = format!("diff --git a/f b/f\nnew file mode 100644\nindex 0..1\n--- /dev/null\n+++ b/f\n{hunk}");
        assert_eq!(without_repeated_headers(&patch), format!("diff --git a/f b/f\nnew file mode 100644\n{hunk}"));
    }
}
