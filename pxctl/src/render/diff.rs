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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removed_line_of_dashes_is_no_header() {
        let expected = [bold("diff --git a b"), bold("--- a"), cyan("@@ -1 +1 @@"), red("--- note"), green("+x")];
        assert_eq!(colour("diff --git a b\n--- a\n@@ -1 +1 @@\n--- note\n+x\n"), expected.join("\n"));
    }
}
