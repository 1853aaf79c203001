//! What minitest, test-unit, RSpec and rake print around their failures.

use crate::condense::{Format, Omission};
use px_base::text::{Pattern, pattern};

pub static CHATTER: Format = Format { opens: &NOISE, extent: |_| Some(1), shorten: |_, _| () };
pub static FRAMES: Format =
    Format { opens: &LIBRARY, extent: |_| Some(1), shorten: |_, digest| digest.omit(Omission::LibraryFrames) };

static NOISE: Pattern = pattern!(
    r"^Run options: --seed [0-9]+$|^# Running:$|^Finished in [0-9.]+(s, .*assertions/s\.| seconds.*)$",
    r"|^[0-9.]+ tests/s, [0-9.]+ assertions/s$|^Loaded suite /|^\(See full trace by running task with --trace\)$",
    r"|^Command failed with status \([0-9]+\)|^Tasks: TOP => "
);
static LIBRARY: Pattern = pattern!(r"^\s*(# |from )?\S*(/gems/|/lib/ruby/|<internal:)\S+:[0-9]+:in [`'][^']*'$");
