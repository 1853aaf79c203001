//! The reference session: 30 scripted turns that mend a generated library. The cache guard holds its
//! tokens to a budget, and the benchmark plays it to other agents as well.

mod sample;

use std::sync::Arc;

use serde_json::json;

pub use sample::{Fault, create as repository};

use super::{Reply, Request, Script};
use Action::{Edit, Finish, Read, Search, Shell, Write};
use sample::FAULTS;

pub const TASK: &str = "Some conversions give wrong answers. Mend them so that the tests pass, and say so in NEWS.md.";
pub const VERIFY: &str = "python3 -B -m unittest";

/// What the model does in a turn, in no agent's terms.
#[derive(Clone, Copy)]
pub enum Action {
    Shell(&'static str),
    Search(&'static str),
    /// The path, the first line (from 1) and the number of lines.
    Read(&'static str, u32, u32),
    Edit(Fault),
    Write(&'static str, &'static str),
    Finish(&'static str),
}

/// Spells an action in an agent's own tools.
pub type Dialect = fn(Action, &Request) -> Reply;

/// Each action, with something that a model would need to learn from it.
pub const STEPS: [(Action, &str); 30] = [
    (Shell("git ls-files"), "units/pressure.py"),
    (Shell(VERIFY), "test_pound_to_gram"),
    (Search("foot_to_mile"), "def foot_to_mile"),
    (Read("units/length.py", 1, 120), "FOOT // MILE"),
    (Read("tests/test_length.py", 40, 50), "length.foot_to_mile(30)"),
    (Edit(FAULTS[0]), ""),
    (Shell("python3 -B -m unittest -v tests.test_length"), "test_yard_to_inch"),
    (Search("def pound_to_"), "def pound_to_gram"),
    (Read("units/mass.py", 1, 220), "value + POUND"),
    (Edit(FAULTS[1]), ""),
    (Shell("python3 -B -m unittest -v tests.test_mass"), "OK"),
    (Search("hour_to_day"), "def hour_to_day"),
    (Read("tests/test_time.py", 1, 80), "time.hour_to_day(30)"),
    (Read("units/time.py", 60, 100), "days += 1"),
    (Edit(FAULTS[2]), ""),
    (Read("units/time.py", 85, 30), "HOUR / DAY"),
    (Shell("python3 -B -m unittest -v tests.test_time"), "OK"),
    (Shell(VERIFY), "test_yard_to_inch"),
    (Search("yard_to_inch"), "def yard_to_inch"),
    (Read("units/length.py", 1, 160), "YARD * INCH"),
    (Edit(FAULTS[3]), ""),
    (Shell("python3 -B -m unittest tests.test_length"), "OK"),
    (Search("//|while "), ""),
    (Read("units/volume.py", 1, 90), "def cup_to_pint"),
    (Read("units/pressure.py", 1, 90), "def torr_to_psi"),
    (Write("NEWS.md", "# News\n\nFour conversions of length, mass and time gave wrong answers, and are mended.\n"), ""),
    (Shell("git diff"), "+    return value * HOUR / DAY"),
    (Shell("git status --short"), "NEWS.md"),
    (Shell(VERIFY), "150"),
    (Finish("Mended foot_to_mile, yard_to_inch, pound_to_gram and hour_to_day. All 150 tests pass."), ""),
];

pub fn script(dialect: Dialect) -> Script {
    Script::new().otherwise(move |request| match STEPS.get(request.replies) {
        Some(&(action, _)) => dialect(action, request),
        None => Reply::text("Done."),
    })
}

/// px's dialect.
pub fn in_px(action: Action, request: &Request) -> Reply {
    match action {
        Shell(command) => Reply::bash(command),
        Search(pattern) => Reply::call("grep", json!({"pattern": pattern})),
        Read(path, first, lines) => Reply::call("read_file", json!({"path": path, "offset": first, "limit": lines})),
        Edit(fault) => request.edit(fault.path, fault.wrong, fault.right),
        Write(path, content) => Reply::write(path, content),
        Finish(summary) => Reply::call("finish", json!({"summary": summary})),
    }
}

/// What the model needed and was not told. It keeps an agent from saving tokens by saying too little.
pub fn withheld(turns: &[Arc<Request>]) -> Vec<&'static str> {
    let is_told = |action: Action, needed: &str, next: &Request| match action {
        // Lines that were read before are still in the prompt.
        Read(..) => next.prompt.contains(needed),
        _ => next.result().contains(needed),
    };
    let answered = STEPS.iter().zip(turns.iter().skip(1));
    answered.filter(|((action, needed), next)| !is_told(*action, needed, next)).map(|(step, _)| step.1).collect()
}

impl Action {
    pub fn is_file_tool(self) -> bool {
        !matches!(self, Shell(_) | Finish(_))
    }
}
