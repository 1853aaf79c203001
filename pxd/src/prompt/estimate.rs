/// About how many tokens `text` is. Bytes divided by four would be wrong by half on numbers and
/// on Chinese, so this counts runs of like characters. The server's own count corrects it each turn.
pub fn tokens(text: &str) -> u64 {
    let runs = text.as_bytes().chunk_by(|a, b| class(*a) == class(*b));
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
}
