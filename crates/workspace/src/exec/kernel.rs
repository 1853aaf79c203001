//! The kernel's features that a test in any crate can need, and what happens without one.

use std::io::Write;

use crate::exec::linux::{OLDEST_USABLE, SCOPES_SINCE, SOCKETS_SINCE, can_close_ports, landlock_version};
use crate::exec::{PrivateNetwork, SandboxSettings};

/// The variable in which CI names the features that its kernel is known to lack.
const ABSENT: &str = "PX_ABSENT_FEATURES";

#[derive(Clone, Copy)]
pub enum Feature {
    Landlock,
    LandlockPorts,
    LandlockSignals,
    LandlockSockets,
    UserNamespaces,
}

impl Feature {
    fn name(self) -> &'static str {
        match self {
            Self::Landlock => "landlock",
            Self::LandlockPorts => "landlock-ports",
            Self::LandlockSignals => "landlock-signals",
            Self::LandlockSockets => "landlock-sockets",
            Self::UserNamespaces => "user-namespaces",
        }
    }

    fn is_present(self) -> bool {
        match self {
            Self::Landlock => landlock_version() >= OLDEST_USABLE,
            Self::LandlockPorts => can_close_ports(),
            Self::LandlockSignals => landlock_version() >= SCOPES_SINCE,
            Self::LandlockSockets => landlock_version() >= SOCKETS_SINCE,
            Self::UserNamespaces => {
                PrivateNetwork::if_wanted(&SandboxSettings { network: false, ..Default::default() }).is_ok()
            }
        }
    }
}

/// Whether the test has to return early, which it then says. In CI it fails instead, unless that was expected.
#[must_use]
pub fn skipped_without(feature: Feature) -> bool {
    if feature.is_present() {
        return false;
    }
    let name = feature.name();
    let variable = |name| std::env::var(name).unwrap_or_default();
    assert!(
        may_skip(name, &variable("CI"), &variable(ABSENT)),
        "this kernel lacks {name}, which {ABSENT} does not list"
    );
    // The test harness hides what `eprintln!` prints in a test that passes.
    let test = std::thread::current();
    let _ = writeln!(std::io::stderr(), "skipped {}: this kernel lacks {name}", test.name().unwrap_or("a test"));
    true
}

fn may_skip(feature: &str, ci: &str, absent: &str) -> bool {
    matches!(ci, "" | "false") || absent.split([' ', ',']).any(|listed| listed == feature)
}

#[test]
fn ci_skips_only_the_features_that_it_lists() {
    assert!(may_skip("landlock", "", ""));
    assert!(may_skip("landlock", "true", "user-namespaces, landlock"));
    assert!(!may_skip("landlock", "true", "landlock-sockets"));
}
