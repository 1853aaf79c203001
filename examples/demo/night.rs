//! A night's jobs on the sample crate. Two conflict, two break only together, one asks, one fails and one is a goal.

use std::path::Path;
use std::time::Duration;

use px_standin::{Reply, Request, Script, json};

use super::{Result, sample};

pub struct Job {
    pub task: &'static str,
    replies: Vec<Reply>,
    /// The command with which the model mends the job after a rebase.
    repair: Option<&'static str>,
}

const LIB: &str = "//! Dates in the Gregorian calendar.\n\npub mod format;\npub mod leap;\npub mod week;\n";
const LEAP: &str = "/// Whether February has 29 days.\npub fn is_leap(year: u32) -> bool {\n    year % 4 == 0\n}\n";
const WEEK: &str = r#"pub const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
"#;
const FORMAT: &str = r#"/// A date such as 2024-02-29.
pub fn date(year: u32, month: u32, day: u32) -> String {
    format!("{year}-{}-{}", pad(month), pad(day))
}

pub(crate) fn pad(number: u32) -> String {
    format!("{number:02}")
}
"#;
const PARSE: &str = r#"
/// Reads what [`date`] writes.
pub fn parse(text: &str) -> Option<(u32, u32, u32)> {
    let parts: Vec<&str> = text.split('-').collect();
    dbg!(&parts);
    let [year, month, day] = parts[..] else { return None };
    Some((year.parse().ok()?, month.parse().ok()?, day.parse().ok()?))
}
"#;
const CLOCK: &str = r#"
/// A weekday and a time, such as Mon 09:05.
pub fn slot(day: usize, hour: u32, minute: u32) -> String {
    use crate::format::pad;
    format!("{} {}:{}", DAYS[day], pad(hour), pad(minute))
}
"#;
const KEEP_BOTH_SIDES: &str = "grep -v '^[<=>|]\\{7\\}' src/lib.rs > both && mv both src/lib.rs";
const FOLLOW_THE_RENAME: &str = "sed 's/pad/two_digits/g' src/week.rs > new && mv new src/week.rs";

pub const GOAL_PLAN: &str = "\
# Count days
Say how many days a year and a month have.

## year
Add `leap::days_in_year`. A test shows that 2024 has 366.

## month
Add `leap::days_in_month`. A test shows that February 2024 has 29.
";
const DAYS_IN_YEAR: &str = "
pub fn days_in_year(year: u32) -> u32 {
    365 + u32::from(is_leap(year))
}
";
const DAYS_IN_MONTH: &str = "
pub fn days_in_month(year: u32, month: u32) -> u32 {
    if matches!(month, 4 | 6 | 9 | 11) {
        return 30;
    }
    if month == 2 { days_in_year(year) - 337 } else { 31 }
}
";

pub fn create(root: &Path) -> Result<()> {
    let test = test_of("a_date_is_padded", r#"assert_eq!(calendar::format::date(2024, 2, 9), "2024-02-09");"#);
    let sources = [("src/lib.rs", LIB), ("src/leap.rs", LEAP), ("src/week.rs", WEEK), ("src/format.rs", FORMAT)];
    sample::create_with(root, &[&sources[..], &[("tests/format.rs", &test)]].concat())
}

pub fn jobs() -> Vec<Job> {
    let edit = |path, old: &str, new: &str| vec![Reply::read(path), Reply::replace(path, old, new)];
    let append = |path, end: &str, more: &str| edit(path, end, &format!("{end}{more}"));
    let module = |name: &str, source: &str| {
        let listed = append("src/lib.rs", "pub mod week;\n", &format!("pub mod {name};\n"));
        [listed, vec![Reply::write(&format!("src/{name}.rs"), source)]].concat()
    };
    let quarter = "/// From 1 to 4.\npub fn of(month: u32) -> u32 {\n    month.div_ceil(3)\n}\n";
    let season = "pub fn is_winter(month: u32) -> bool {\n    matches!(month, 12 | 1 | 2)\n}\n";
    let rename = "sed 's/pad/two_digits/g' src/format.rs > new && mv new src/format.rs";
    vec![
        Job::new("Treat centuries correctly in is_leap", edit("src/leap.rs", sample::WRONG_LINE, sample::RIGHT_LINE))
            .tested("centuries", "assert!(!calendar::leap::is_leap(1900) && calendar::leap::is_leap(2000));")
            .finished("`is_leap` now follows the Gregorian rule: only every fourth century is a leap year."),
        Job::new("Say which quarter a month is in", module("quarter", quarter))
            .tested("quarters", "assert_eq!([1, 3, 4, 12].map(calendar::quarter::of), [1, 1, 2, 4]);")
            .finished("Added `quarter::of`."),
        Job::new("Say whether a month is in winter", module("season", season))
            .tested("winter", "assert!(calendar::season::is_winter(12) && !calendar::season::is_winter(3));")
            .finished("Added `season::is_winter`, for the northern hemisphere.")
            .repaired_by(KEEP_BOTH_SIDES),
        Job::new("Rename pad to two_digits", vec![Reply::read("src/format.rs"), Reply::bash(rename)])
            .finished("Renamed `pad`, and both of its uses."),
        Job::new("Format a weekly time slot", append("src/week.rs", WEEK, CLOCK))
            .tested("slots", r#"assert_eq!(calendar::week::slot(0, 9, 5), "Mon 09:05");"#)
            .finished("Added `week::slot`, which pads its numbers as dates do.")
            .repaired_by(FOLLOW_THE_RENAME),
        Job::new("Parse dates such as 2024-02-29", vec![Reply::read("src/format.rs")])
            .then(Reply::replace(
                "src/format.rs",
                "/// A date such",
                &format!("{}\n/// A date such", PARSE.trim_start()),
            ))
            .tested("parsing", r#"assert_eq!(calendar::format::parse("2024-02-29"), Some((2024, 2, 29)));"#)
            .finished("Added `format::parse`. It gives `None` for anything but three numbers between dashes."),
        Job::new(
            "Write a short README",
            vec![Reply::write("README.md", "# calendar\n\nDates, with no dependencies.\n")],
        )
        .finished("Wrote a README."),
        Job::new(
            "Export is_leap at the top of the crate",
            append("src/lib.rs", "calendar.\n", "\npub use leap::is_leap;\n"),
        )
        .tested("exports", "assert!(calendar::is_leap(2024));")
        .finished("`calendar::is_leap` works now, and so does the old path."),
        Job::new("Drop the padding from dates", edit("src/format.rs", "{number:02}", "{number}"))
            .then(Reply::read("tests/format.rs"))
            .then(Reply::replace("tests/format.rs", "2024-02-09", "2024-2-9"))
            .finished("Dates are no longer padded. I changed the test that expected the padding."),
        Job::new("Say which day starts the week", vec![Reply::read("src/week.rs")])
            .asks("Does the week start on Monday, as `DAYS` has it, or on Sunday? The task does not say.")
            .then(Reply::bash("sed -i '1i /// An index into [`DAYS`].\\npub const FIRST: usize = 0;\\n' src/week.rs"))
            .finished("Added `week::FIRST`. This model is a script, so it chose Monday whatever you answered."),
        Job::new("Write dates with slashes", edit("src/format.rs", "{year}-{}-{}", "{year}/{}/{}"))
            .finished("Dates now have slashes."),
    ]
}

/// The steps of the goal. The second leaves a branch untested, and the last answers a comment.
fn steps() -> Vec<Job> {
    let append = |code: &str| vec![Reply::bash(&format!("cat >> src/leap.rs <<'END'\n{code}END"))];
    vec![
        Job::new("Your step is \"year\"", append(DAYS_IN_YEAR))
            .tested("years", "assert_eq!(calendar::leap::days_in_year(2024), 366);")
            .finished("Added `leap::days_in_year`."),
        Job::new("Your step is \"month\"", append(DAYS_IN_MONTH))
            .tested("months", "assert_eq!(calendar::leap::days_in_month(2024, 2), 29);")
            .finished("Added `leap::days_in_month`."),
        Job::new("Your step is", Vec::new())
            .tested("april", "assert_eq!(calendar::leap::days_in_month(2024, 4), 30);")
            .finished("This model is a script, so it added a test for April whatever you wrote."),
    ]
}

/// Plays each job by how far its conversation has got.
pub fn script() -> Script {
    let jobs: Vec<Job> = jobs().into_iter().chain(steps()).collect();
    Script::new().otherwise(move |request| {
        if request.prompt.contains("question: read-only") {
            return Reply::text(GOAL_PLAN);
        }
        // The job's own task comes first. Those of applied jobs follow, as the subjects of recent commits.
        let mentioned = jobs.iter().filter_map(|job| Some((request.prompt.find(job.task)?, job)));
        let scripted = mentioned.min_by_key(|(at, _)| *at).and_then(|(_, job)| job.reply(request));
        let summary = "This model is a script, and has nothing more to add.";
        scripted.unwrap_or_else(|| Reply::call("finish", json!({ "summary": summary }))).paced(Duration::from_millis(5))
    })
}

impl Job {
    fn new(task: &'static str, replies: Vec<Reply>) -> Self {
        Self { task, replies, repair: None }
    }

    fn then(mut self, reply: Reply) -> Self {
        self.replies.push(reply);
        self
    }

    fn tested(self, name: &str, assertion: &str) -> Self {
        let test = Reply::write(&format!("tests/{name}.rs"), &test_of(name, assertion));
        self.then(test.saying("Now a test that fails without the change."))
    }

    fn finished(self, summary: &str) -> Self {
        self.then(Reply::call("finish", json!({ "summary": summary })))
    }

    fn asks(self, question: &str) -> Self {
        self.then(Reply::call("finish", json!({ "summary": question, "status": "blocked" })))
    }

    fn repaired_by(self, command: &'static str) -> Self {
        Self { repair: Some(command), ..self }
    }

    fn reply(&self, request: &Request) -> Option<Reply> {
        let repair = self.repair.filter(|_| !request.new_words.is_empty());
        match (self.replies.get(request.replies), repair) {
            (Some(reply), _) => Some(reply.clone()),
            (None, Some(command)) => Some(Reply::bash(command).saying("I'll fit this to the branch as it is now.")),
            (None, None) => self.replies.last().cloned(),
        }
    }
}

fn test_of(name: &str, assertion: &str) -> String {
    format!("#[test]\nfn {name}() {{\n    {assertion}\n}}\n")
}
