//! Recognises the model's own call syntax where it does not belong.

use px_base::text::{Pattern, pattern};

/// The start of a tag. Its bars are sometimes doubled, or ASCII.
static TAG: Pattern = pattern!(r"</? ?[|｜]+ ?(DSML|tool[▁_]calls?[▁_]begin)|｜DSML｜");

/// Whether `text` has call markup at all.
pub fn has_markup(text: &str) -> bool {
    text.contains(['|', '｜']) && TAG.is_match(text)
}

/// Whether a reply's words have call markup, other than quoted as code beside some prose.
pub(super) fn leaks_into_words(text: &str) -> bool {
    static CODE: Pattern = pattern!(r"(?s:```.*?```|~~~.*?~~~)|``.+?``|`[^`\n]+`");
    if !has_markup(text) {
        return false;
    }
    let prose = CODE.replace_all(text, " ");
    has_markup(&prose) || !prose.chars().any(char::is_alphanumeric)
}
