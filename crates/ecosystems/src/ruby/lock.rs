//! What `Gemfile.lock` records of the `Gemfile`.

use crate::locks::{Declared, Locking};
use px_base::text::{Pattern, pattern};

pub static LOCKING: Locking = Locking { manifest: "Gemfile", locks: &[("Gemfile.lock", "bundle lock")], read };

fn read(gemfile: &str, _lock: &str) -> Option<Declared> {
    static GEM: Pattern = pattern!(r#"(?m)^\s*gem[ (]+["']([^"']+)["']((?:\s*,\s*["'][^"']*["'])*)"#);
    let gems = GEM.captures_iter(gemfile).map(|gem| (gem[1].to_owned(), gem[2].replace([' ', '"', '\''], "")));
    Some(Declared { requirements: gems.collect(), ..Declared::default() })
}
