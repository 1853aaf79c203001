//! Finds the test items and the doc examples in Rust source.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::inline::Region;
use crate::base::text::pattern;

static TEST_ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"#\[\s*(?:cfg\(\s*(?:all\(\s*(?:[^()]*,\s*)?)?test\s*[,)]|(?:\w+::)*(?:test|rstest|test_case)\b)|\bmod tests?\b",
    )
});
static ITEM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:fn|mod|struct|enum|trait|type|static|union|const(?: fn)?|macro_rules!)\s+(\w+)"));
static OPAQUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r##"//[^\n]*|/\*|\b[bc]?r#*"|"(?:[^"\\]|\\(?s:.))*"|'(?:[^'\\]|\\.[^']*)'"##));

/// An item that exists only under test.
pub struct TestItem {
    /// The path of the inline modules around it.
    pub scope: String,
    /// As in `mod tests`. Empty for an item without a name.
    pub name: String,
    pub range: Range<usize>,
}

pub fn test_items(text: &str) -> Vec<TestItem> {
    let (code, mut found) = (mask(text), Vec::new());
    walk(&code, 0..text.len(), "", &mut |scope, range, is_test| {
        if is_test {
            let name = ITEM.find(&code[range.clone()]).map_or("", |name| name.as_str()).into();
            found.push(TestItem { scope: scope.into(), name, range });
        }
    });
    found
}

/// The offset at which an item can be added to the inline module `scope`.
pub fn end_of(text: &str, scope: &str) -> Option<usize> {
    let mut end = scope.is_empty().then_some(0);
    walk(&mask(text), 0..text.len(), "", &mut |around, item, _| {
        if around == scope {
            // What follows an inner doc comment on its line would be part of the comment.
            let line = text[..item.end].lines().next_back().unwrap_or_default();
            let in_comment = line.trim_start().starts_with("//!");
            end = Some((item.end + usize::from(in_comment)).min(text.len()));
        }
    });
    end
}

/// Doc comments that hold a code block, by the name of the item that they describe.
pub fn doc_examples(text: &str) -> Vec<Region> {
    static DOC: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)(?:^[ \t]*///.*\n)+|(?:^[ \t]*//!.*\n)+"));
    static OWNER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^impl\b[^{]*"));
    let region = |doc: regex::Match| {
        let item = text[doc.end()..].lines().find(|line| !line.trim_start().starts_with("#[")).unwrap_or_default();
        let name = ITEM.captures(item).and_then(|found| found.get(1)).map_or(item.trim(), |name| name.as_str());
        let owner = OWNER.find_iter(&text[..doc.start()]).last().filter(|_| item.starts_with([' ', '\t']));
        let inner = doc.as_str().trim_start().starts_with("//!");
        let key = if inner { "//!".into() } else { format!("{} {name}", owner.map_or("", |owner| owner.as_str())) };
        Region { key, range: doc.range() }
    };
    DOC.find_iter(text).filter(|doc| doc.as_str().contains("```")).map(region).collect()
}

fn walk(code: &str, within: Range<usize>, scope: &str, visit: &mut impl FnMut(&str, Range<usize>, bool)) {
    const DEEPEST: usize = 32;
    for item in items(code, within) {
        let open = code[item.clone()].find('{').map(|at| item.start + at);
        let head = &code[item.start..open.unwrap_or(item.end)];
        let is_test = TEST_ATTRIBUTE.is_match(head);
        visit(scope, item.clone(), is_test);
        let module = ITEM.find(head).and_then(|found| found.as_str().strip_prefix("mod "));
        if let (Some(name), Some(open), false) = (module, open, is_test || scope.matches("::").count() > DEEPEST) {
            walk(code, open + 1..item.end, &format!("{scope}::{name}"), visit);
        }
    }
}

/// Each item runs from the end of the one before, so that it takes its comments and attributes along.
fn items(code: &str, within: Range<usize>) -> Vec<Range<usize>> {
    let (mut items, mut start, mut depth) = (Vec::new(), within.start, 0_i64);
    for (at, byte) in code.bytes().enumerate().take(within.end).skip(within.start) {
        depth += i64::from(matches!(byte, b'{' | b'(' | b'[')) - i64::from(matches!(byte, b'}' | b')' | b']'));
        let ends = depth == 0
            && match byte {
                b';' => true,
                b'}' => !code[at + 1..].trim_start().starts_with(';'),
                b']' => code[start..at].trim_start().starts_with("#!"),
                _ => false,
            };
        if ends {
            items.push(start..at + 1);
            start = at + 1;
        }
    }
    items
}

/// The text with comments and literals blanked out, so that every bracket left is real. Offsets stay.
fn mask(text: &str) -> String {
    let mut code = String::with_capacity(text.len());
    while let Some(found) = OPAQUE.find_at(text, code.len()) {
        let rest = &text[found.end()..];
        let more = match found.as_str() {
            "/*" => comment_length(rest),
            raw if raw.starts_with(['b', 'c', 'r']) => {
                let close = format!("\"{}", "#".repeat(raw.matches('#').count()));
                rest.find(&close).map_or(rest.len(), |at| at + close.len())
            }
            _ => 0,
        };
        code.push_str(&text[code.len()..found.start()]);
        // An inner doc comment belongs to the module, so it must end like an item of its own.
        let inner_doc = found.as_str().starts_with("//!");
        code.push_str(&" ".repeat(found.len() + more - usize::from(inner_doc)));
        code.extend(inner_doc.then_some(';'));
    }
    let rest = &text[code.len()..];
    code + rest
}

fn comment_length(rest: &str) -> usize {
    static MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"/\*|\*/"));
    let mut depth = 1;
    let closing = MARK.find_iter(rest).find(|mark| {
        depth += if mark.as_str() == "/*" { 1 } else { -1 };
        depth == 0
    });
    closing.map_or(rest.len(), |mark| mark.end())
}
