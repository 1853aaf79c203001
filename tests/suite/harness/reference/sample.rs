//! The reference session's repository: a generated Python library of unit conversions, with four faults in it.

use std::path::Path;

use crate::harness::Repo;

/// Each module's units, with their sizes.
const MODULES: [(&str, [(&str, f64); 6]); 5] = [
    (
        "length",
        [("metre", 1.0), ("inch", 0.0254), ("foot", 0.3048), ("yard", 0.9144), ("fathom", 1.8288), ("mile", 1609.344)],
    ),
    (
        "mass",
        [("gram", 1.0), ("carat", 0.2), ("ounce", 28.3495), ("pound", 453.592), ("stone", 6350.29), ("tonne", 1e6)],
    ),
    (
        "volume",
        [("litre", 1.0), ("cup", 0.2366), ("pint", 0.4732), ("quart", 0.9464), ("gallon", 3.7854), ("barrel", 158.987)],
    ),
    (
        "time",
        [
            ("second", 1.0),
            ("minute", 60.0),
            ("hour", 3600.0),
            ("day", 86400.0),
            ("week", 604800.0),
            ("year", 31557600.0),
        ],
    ),
    (
        "pressure",
        [("pascal", 1.0), ("torr", 133.322), ("psi", 6894.76), ("bar", 1e5), ("atm", 101325.0), ("mbar", 100.0)],
    ),
];

#[derive(Clone, Copy)]
pub struct Fault {
    pub path: &'static str,
    pub wrong: &'static str,
    pub right: &'static str,
}

pub const FAULTS: [Fault; 4] = [
    Fault {
        path: "units/length.py",
        wrong: "    return value * FOOT // MILE",
        right: "    return value * FOOT / MILE",
    },
    Fault { path: "units/mass.py", wrong: "    return value + POUND / GRAM", right: "    return value * POUND / GRAM" },
    Fault {
        path: "units/time.py",
        wrong: "    days = 0\n    while value >= 24:\n        value -= 24\n        days += 1\n    return days",
        right: "    return value * HOUR / DAY",
    },
    Fault { path: "units/length.py", wrong: "    return value * YARD * INCH", right: "    return value * YARD / INCH" },
];

/// About 2,000 lines, and 150 tests of which four fail.
pub fn create(root: &Path) -> Repo {
    let repo = Repo::init(root);
    for (name, units) in MODULES {
        repo.write(&format!("units/{name}.py"), module(name, &units));
        repo.write(&format!("tests/test_{name}.py"), tests(name, &units));
    }
    for Fault { path, wrong, right } in FAULTS {
        repo.write(path, repo.read(path).replace(right, wrong));
    }
    repo.commit(&[("units/__init__.py", ""), ("tests/__init__.py", ""), (".gitignore", "__pycache__/\n")]);
    repo
}

fn module(name: &str, units: &[(&str, f64)]) -> String {
    let mut text = format!("\"\"\"Conversions between units of {name}.\"\"\"\n\n");
    for (unit, size) in units {
        text += &format!("{} = {size:?}\n", unit.to_uppercase());
    }
    for (from, to, _) in conversions(units) {
        let (numerator, denominator) = (from.to_uppercase(), to.to_uppercase());
        text += &format!(
            r#"

def {from}_to_{to}(value):
    """Convert a {name} from {from} to {to}, without rounding it."""
    if value < 0:
        raise ValueError(f"a {name} cannot be negative: {{value}}")
    return value * {numerator} / {denominator}
"#
        );
    }
    text
}

fn tests(name: &str, units: &[(&str, f64)]) -> String {
    let mut text = format!("import unittest\n\nfrom units import {name}\n\n\nclass Conversions(unittest.TestCase):");
    for (from, to, ratio) in conversions(units) {
        let expected = 30.0 * ratio;
        text += &format!(
            "
    def test_{from}_to_{to}(self):
        result = {name}.{from}_to_{to}(30)
        self.assertAlmostEqual(result / {expected:.5e}, 1, places=4)
"
        );
    }
    text
}

fn conversions<'a>(units: &'a [(&str, f64)]) -> impl Iterator<Item = (&'a str, &'a str, f64)> {
    let pairs = units.iter().flat_map(move |from| units.iter().map(move |to| (from.0, to.0, from.1 / to.1)));
    pairs.filter(|(from, to, _)| from != to)
}
