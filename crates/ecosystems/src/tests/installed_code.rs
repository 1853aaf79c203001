//! However the checkout is installed, a module that the worktree lacks does not come from there.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::python::PYTHON;
use crate::{Probe, Relocation};
use px_base::env::Env;

/// A finder as setuptools writes it, which also looks for a package's modules in the checkout.
const FINDER: &str = "import sys
from importlib.machinery import PathFinder
MAPPING = {'kept': 'CHECKOUT/kept', 'gone': 'CHECKOUT/gone'}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name.split('.')[0] in MAPPING:
            return PathFinder.find_spec(name, [MAPPING['kept'] if '.' in name else MAPPING['kept'] + '/..'])
sys.meta_path.append(Finder)
";

fn write(folder: &Path, path: &str, text: &str) {
    fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
    fs::write(folder.join(path), text).unwrap();
}

/// Which modules import in a worktree that has deleted `gone` and `kept.inner`, under a virtualenv with these files.
fn importable(installed: &[(&str, &str)]) -> Vec<&'static str> {
    let top = tempfile::tempdir().unwrap();
    let [checkout, worktree, venv, scratch] = ["checkout", "worktree", "venv", "scratch"].map(|it| top.path().join(it));
    for path in ["kept/__init__.py", "kept/inner.py", "gone.py"] {
        write(&checkout, path, "");
    }
    write(&worktree, "kept/__init__.py", "");
    assert!(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(&venv).status().unwrap().success());
    let site = px_base::fs::children(&venv.join("lib")).next().unwrap().join("site-packages");
    for (path, text) in installed {
        write(&site, path, &text.replace("CHECKOUT", checkout.to_str().unwrap()));
    }

    let env = Env::default().with("PATH", format!("{}/bin:/usr/bin:/bin", venv.display()));
    let env = (PYTHON.environment)(env, &Relocation { checkout: &checkout, worktree: &worktree }, "");
    let probe = Probe::new(env, &scratch, &[]).unwrap();
    let imports = |module: &&str| {
        let mut python = Command::new(venv.join("bin/python"));
        python.args(["-c", &format!("import {module}")]).current_dir(top.path());
        python.env_clear().envs(probe.env().iter()).output().unwrap().status.success()
    };
    ["kept", "kept.inner", "gone"].into_iter().filter(imports).collect()
}

#[test]
fn not_through_a_path_file() {
    assert_eq!(importable(&[("calc.pth", "CHECKOUT\n")]), ["kept"]);
}

#[test]
fn not_through_a_finder() {
    let files = [("calc.pth", "import __editable___calc_finder\n"), ("__editable___calc_finder.py", FINDER)];
    assert_eq!(importable(&files), ["kept"]);
}

#[test]
fn not_from_a_copy() {
    let files = [
        ("calc-1.dist-info/direct_url.json", r#"{"url": "file://CHECKOUT", "dir_info": {}}"#),
        ("calc-1.dist-info/RECORD", "kept/__init__.py,,\nkept/inner.py,,\ngone.py,,\n"),
        ("kept/__init__.py", ""),
        ("kept/inner.py", ""),
        ("gone.py", ""),
    ];
    assert_eq!(importable(&files), ["kept"]);
}
