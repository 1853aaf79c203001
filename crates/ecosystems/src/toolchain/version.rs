//! Versions, and the ranges in which projects ask for them. The notations of pip, Poetry and npm are read alike.

use px_base::text::{Pattern, pattern};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(Vec<u32>);

impl Version {
    /// Reads a text such as `3.12` or `v20.11.1`, with nothing after it.
    pub fn parse(text: &str) -> Option<Self> {
        let parts = text.trim().trim_start_matches('v').split('.');
        parts.map(|part| part.parse().ok()).collect::<Option<_>>().map(Self)
    }

    /// The first parts, as many as there are up to `count`.
    pub fn series(&self, count: usize) -> &[u32] {
        &self.0[..count.min(self.0.len())]
    }

    /// Whether it is in a range such as `>=3.10,<3.13` or `^18.17 || 20.x`. A part that either side leaves out is open.
    pub fn satisfies(&self, range: &str) -> bool {
        static BOUND: Pattern = pattern!(r"(>=|<=|==|!=|~=|[~^><=]|- )?\s*v?([0-9]+(?:\.[0-9]+)*)");
        range.split("||").any(|alternative| {
            let unmarked = if alternative.contains(" - ") { ">=" } else { "=" };
            BOUND.captures_iter(alternative).all(|found| {
                let operator = found.get(1).map_or(unmarked, |operator| operator.as_str());
                Self::parse(&found[2]).is_some_and(|bound| self.compares(operator, &bound))
            })
        })
    }

    fn compares(&self, operator: &str, bound: &Self) -> bool {
        let shared = self.0.len().min(bound.0.len());
        let order = self.series(shared).cmp(bound.series(shared));
        let in_series =
            |count: usize| order.is_ge() && self.series(count.min(shared)) == bound.series(count.min(shared));
        match operator {
            ">=" => order.is_ge(),
            "<=" | "- " => order.is_le(),
            ">" => order.is_gt(),
            "<" => order.is_lt(),
            "!=" => order.is_ne(),
            "^" => in_series(1),
            "~" => in_series(2),
            "~=" => in_series(bound.0.len() - 1),
            _ => order.is_eq(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn each_notation_is_read() {
        for (range, inside, outside) in [
            (">=3.10,<3.13", "3.12.9", "3.13.0"),
            (">= 3.9, != 3.11.*", "3.10.1", "3.11.7"),
            ("~=3.11", "3.13.0", "3.10.9"),
            ("~=3.11.2", "3.11.7", "3.12.0"),
            ("^18.17 || 20.x", "20.1.0", "19.0.0"),
            ("~18.2", "18.2.5", "18.3.0"),
            ("18 - 20", "20.9.0", "21.0.0"),
            (">=3.12.1", "3.12", "3.11"),
        ] {
            let satisfies = |version| Version::parse(version).unwrap().satisfies(range);
            assert!(satisfies(inside) && !satisfies(outside), "{range}");
        }
    }
}
