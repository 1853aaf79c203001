//! Finds database migrations that share a number, which neither git nor most test suites notice.

use std::collections::HashMap;

use px_base::text::{Pattern, pattern};

/// A file or a folder such as `db/migrate/0002_books.sql` or `migration/V2_1__books.sql`.
struct Migration<'a> {
    folder: &'a str,
    number: &'a str,
    name: &'a str,
}

/// A sentence for each of the `added` files that takes the number of a migration among the `existing` ones.
pub fn migration_clashes(existing: &[String], added: &[String]) -> Vec<String> {
    let mut taken = HashMap::<_, Vec<_>>::new();
    for path in existing {
        if let Some(Migration { folder, number, name }) = Migration::at(path) {
            taken.entry((folder, number)).or_default().push((name, path));
        }
    }
    let clash = |path: &String| {
        let new = Migration::at(path)?;
        let holders = taken.get(&(new.folder, new.number))?;
        let is_part_of_one = holders.iter().any(|(name, _)| *name == new.name);
        let (_, holder) = holders.first()?;
        (!is_part_of_one).then(|| format!("{path} has the same number as {holder}"))
    };
    added.iter().filter_map(clash).collect()
}

pub fn is_migration(path: &str) -> bool {
    Migration::at(path).is_some()
}

impl<'a> Migration<'a> {
    fn at(path: &'a str) -> Option<Self> {
        static PATH: Pattern = pattern!(
            r"^(.*(?:[Mm]igrat|alembic|evolutions)[^/]*/(?:[^/]+/)*?)",
            r"(V?[0-9]+(?:[._-][0-9]+)*)[_.-]+([^/]*?)(?:[_.-](?:up|down|undo))?(?:\.[^/]*)?(?:/|$)"
        );
        // Several migrations may be written on one day.
        static DATE: Pattern = pattern!(r"^V?20[0-9]{2}[._-]?[01][0-9][._-]?[0-3][0-9]$");
        let (_, [folder, number, name]) = PATH.captures(path)?.extract();
        (!DATE.is_match(number)).then_some(Self { folder, number, name })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clashes(existing: &str, added: &str) -> bool {
        !migration_clashes(&[existing.into()], &[added.into()]).is_empty()
    }

    #[test]
    fn a_number_is_taken_once_in_a_folder() {
        assert!(clashes("shop/migrations/0002_books.py", "shop/migrations/0002_loans.py"));
        assert!(clashes("db/migration/V2_1__books.sql", "db/migration/V2_1__loans.sql"));
        assert!(clashes("migrations/pg/7-books/up.sql", "migrations/pg/7-loans/up.sql"));
        assert!(!clashes("db/migration/V2_1__books.sql", "db/migration/V2_2__loans.sql"));
        assert!(!clashes("shop/migrations/0002_books.py", "users/migrations/0002_loans.py"));
    }

    #[test]
    fn the_parts_of_one_migration_a_date_and_other_numbered_files_do_not_clash() {
        assert!(!clashes("migrations/02_books.up.sql", "migrations/02_books.down.sql"));
        assert!(!clashes("migrations/02_books_up.sql", "migrations/02_books_down.sql"));
        assert!(!clashes("migrations/20260105_books.sql", "migrations/20260105_loans.sql"));
        assert!(!clashes("docs/02_books.md", "docs/02_loans.md"));
    }
}
