//! What Maven and Gradle print.

use crate::condense::{Digest, Format, Omission, count_while};
use px_base::text::{Pattern, pattern};

pub static MAVEN: Format = Format { opens: &MAVEN_START, extent: maven_extent, shorten: maven };
pub static FRAMES: Format =
    Format { opens: &LIBRARY, extent: |_| Some(1), shorten: |_, digest| digest.omit(Omission::LibraryFrames) };
pub static GRADLE: Format = Format { opens: &GRADLE_NOISE, extent: |_| Some(1), shorten: |_, _| () };

static MAVEN_START: Pattern = pattern!(r"^\[INFO\] Scanning for projects\.\.\.$");
static MAVEN_END: Pattern = pattern!(r"^\[INFO\] Finished at: ");
static MAVEN_NOISE: Pattern = pattern!(
    r"^\[INFO\]|^\[ERROR\] *(-> \[Help|\[Help |To see the full stack|Re-run Maven|For more information",
    r"|Please refer to |After correcting |mvn <|$)|^Download(ing|ed) from "
);
static MAVEN_TOTALS: Pattern = pattern!(r"^\[INFO\] (Tests run: .*Skipped: [0-9]+|BUILD [A-Z]+)$");
static LIBRARY: Pattern =
    pattern!(r"^\s+at (\S+/)?(java|jdk|sun|junit|org\.(junit|testng|gradle|apache\.maven))\.[\w.$<>]+\(.*\)$");
static GRADLE_NOISE: Pattern = pattern!(
    r"^> Task :\S+( (UP-TO-DATE|NO-SOURCE|SKIPPED|FROM-CACHE))?$|^[0-9]+ actionable tasks?: ",
    r"|^\* Try:$|^> (Run with --|Get more help at )|^To honour the JVM settings |^Daemon will be stopped "
);

fn maven_extent(lines: &[&str]) -> Option<usize> {
    let end = lines.iter().position(|line| MAVEN_END.is_match(line))?;
    Some(end + count_while(&lines[end..], |line| line.starts_with("[INFO]") || line.starts_with("[ERROR]")))
}

fn maven(lines: &[&str], digest: &mut Digest) {
    for line in lines {
        if LIBRARY.is_match(line) {
            digest.omit(Omission::LibraryFrames);
        } else if line.starts_with("[ERROR]") && !MAVEN_NOISE.is_match(line) {
            digest.keep_once((*line).to_owned());
        } else if MAVEN_TOTALS.is_match(line) || !MAVEN_NOISE.is_match(line) {
            digest.keep(line);
        }
    }
}
