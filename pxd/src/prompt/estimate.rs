/// About how many tokens `text` is. Bytes divided by four would be wrong by half on numbers and
/// on Chinese, so this counts runs of like characters. The server's own count corrects it each turn.
pub fn tokens(text: &str) -> u64 {
    let words = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let scrambled = words.filter(|word| is_scrambled(word));
    let extra: u64 = scrambled.map(|word| (word.len() as u64 * 3 / 4).saturating_sub(by_runs(word))).sum();
    by_runs(text.as_bytes()) + extra
}

/// Base64 and the like, which no vocabulary has: the case changes far more often than in a name.
fn is_scrambled(word: &[u8]) -> bool {
    let changes = || word.chunk_by(|a, b| a.is_ascii_uppercase() == b.is_ascii_uppercase()).count();
    word.len() >= 12 && changes() * 5 >= word.len() * 2
}

fn by_runs(text: &[u8]) -> u64 {
    let runs = text.chunk_by(|a, b| class(*a) == class(*b));
    let mut total = 0;
    let mut after_lone_space = false;
    for run in runs {
        let length = run.len() as u64;
        let kind = run.first().map_or(Class::Space, |&byte| class(byte));
        total += match kind {
            Class::Letter => length.div_ceil(6),
            // A lone space joins the word after it, but not a number.
            Class::Digit => length.div_ceil(3) + u64::from(after_lone_space),
            Class::Space if run == b" " => 0,
            Class::Space => length.div_ceil(16),
            Class::Mark | Class::Wide => length.div_ceil(3),
        };
        after_lone_space = run == b" ";
    }
    total
}

#[derive(PartialEq, Eq)]
enum Class {
    Letter,
    Digit,
    Space,
    Mark,
    Wide,
}

fn class(byte: u8) -> Class {
    match byte {
        b'a'..=b'z' | b'A'..=b'Z' => Class::Letter,
        b'0'..=b'9' => Class::Digit,
        b' ' | b'\t' | b'\n' | b'\r' => Class::Space,
        0x80.. => Class::Wide,
        _ => Class::Mark,
    }
}

#[cfg(test)]
mod tests {
    use super::tokens;

    #[test]
    fn numbers_and_chinese_count_for_more_than_prose() {
        assert_eq!([tokens("fix the tests"), tokens("1000 1001 100"), tokens("修复测试")], [3, 7, 4]);
    }

    #[test]
    fn base64_counts_for_more_than_a_name_of_its_length() {
        assert_eq!([tokens("qZ8vKpLx0TfRw2Ya"), tokens("readProjectBlock")], [12, 3]);
    }
}
