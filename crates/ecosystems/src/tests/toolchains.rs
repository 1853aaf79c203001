//! The interpreter, the trust and the advice that a project gets on this user's machine.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use tempfile::TempDir;

use crate::symptoms::install_hint;
use crate::{ALL, Relocation, with_checkouts_trust};
use px_base::env::Env;

/// A home folder with Python 3.11 and Node.js 20 on `PATH`, and others under version managers.
struct Home(TempDir);

impl Home {
    fn new(project: &[(&str, &str)]) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        for program in [
            "usr/bin/python3.11",
            "usr/bin/node",
            ".pyenv/versions/3.12.1/bin/python3",
            ".pyenv/versions/3.13.0/bin/python3",
            ".local/share/uv/python/cpython-3.12.4-linux-x86_64-gnu/bin/python3",
            ".nvm/versions/node/v18.20.1/bin/node",
            ".local/share/mise/installs/node/22.3.0/bin/node",
        ] {
            home.write(program, "");
        }
        symlink("python3.11", home.path("usr/bin/python3")).unwrap();
        home.write("usr/include/node/node_version.h", "#define NODE_MAJOR_VERSION 20\n#define NODE_MINOR_VERSION 1\n");
        for (name, text) in [("requirements.txt", "")].iter().chain(project) {
            home.write(&format!("checkout/{name}"), text);
            home.write(&format!("worktree/{name}"), text);
        }
        home
    }

    fn path(&self, inside: &str) -> PathBuf {
        self.0.path().join(inside)
    }

    fn write(&self, inside: &str, text: &str) {
        let path = self.path(inside);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn environment(&self) -> Env {
        let relocation = Relocation { checkout: &self.path("checkout"), worktree: &self.path("worktree") };
        let env = Env::default().with("HOME", self.0.path().to_str().unwrap());
        let env = env.with("PATH", self.path("usr/bin").to_str().unwrap());
        let env = ALL.iter().fold(env, |env, ecosystem| (ecosystem.environment)(env, &relocation, ""));
        with_checkouts_trust(env, &relocation)
    }
}

#[test]
fn an_installed_version_that_the_project_asks_for_comes_first() {
    for (file, text, program, folder) in [
        (".python-version", "\u{feff}3.12\r\n", "python3", "cpython-3.12.4"),
        (".python-version", "3.12.1", "python3", "versions/3.12.1"),
        (".python-version", "3.11.2", "python3", "usr/bin"),
        (".python-version", "3.14", "python3", "usr/bin"),
        (".python-version", "my-3.12", "python3", "usr/bin"),
        (".tool-versions", "nodejs 20\npython 3.13.0 3.12.1\n", "python3", "versions/3.13.0"),
        ("pyproject.toml", "[project]\nrequires-python = '>=3.12'", "python3", "cpython-3.12.4"),
        ("pyproject.toml", "[project]\nrequires-python = '>=3.9'", "python3", "usr/bin"),
        (".nvmrc", "v18", "node", "v18.20.1"),
        (".nvmrc", "lts/*", "node", "usr/bin"),
        ("mise.toml", "[tools]\nnode = '22'", "node", "22.3.0"),
        ("package.json", r#"{"engines": {"node": ">=21"}}"#, "node", "22.3.0"),
        ("package.json", r#"{"engines": {"node": ">=18"}}"#, "node", "usr/bin"),
    ] {
        let home = Home::new(&[(file, text)]);
        let found = home.environment().which(program).unwrap();
        assert!(found.to_str().unwrap().contains(folder), "{file}: {text} gave {found:?}");
    }
}

#[test]
fn mise_trusts_the_worktree_as_it_does_the_checkout_if_their_settings_are_the_same() {
    let home = Home::new(&[("mise.toml", "[env]\nA = '1'\n")]);
    let is_trusted = || home.environment().get("MISE_TRUSTED_CONFIG_PATHS") == home.path("worktree").to_str();
    assert!(!is_trusted());
    fs::create_dir_all(home.path(".local/state/mise/trusted-configs")).unwrap();
    symlink(home.path("checkout"), home.path(".local/state/mise/trusted-configs/checkout-1a")).unwrap();
    assert!(is_trusted());
    home.write("worktree/mise.toml", "[env]\nA = '2'\n");
    assert!(!is_trusted());
}

#[test]
fn direnv_trusts_the_worktree_only_with_the_text_that_the_user_allowed() {
    let home = Home::new(&[(".envrc", "export A=1\n")]);
    let is_trusted = || home.environment().get("DIRENV_CONFIG").is_some();
    assert!(!is_trusted());
    let allowed = format!("{}\nexport A=1\n", home.path("checkout/.envrc").display());
    home.write(&format!(".local/share/direnv/allow/{}", px_base::hash::sha256(allowed)), "");
    assert!(is_trusted());
    home.write("worktree/.envrc", "export A=2\n");
    assert!(!is_trusted());
}

#[test]
fn a_failed_install_is_told_by_its_cause() {
    for (output, hint) in [
        (
            "ERROR: Package 'a' requires a different Python: 3.11.7 not in '>=3.12'",
            "Python >=3.12, and px found 3.11.7",
        ),
        ("ERROR: Failed building wheel for lxml", "lxml does not build"),
        ("ERROR: No matching distribution found for nope==9", "has no nope==9"),
        ("NewConnectionError('x')\nERROR: No matching distribution found for a", "cannot be reached"),
        (
            "npm error notsup Required: {\"node\":\">=22\"}\nnpm error notsup Actual:   {\"npm\":\"10\",\"node\":\"v20.1.0\"}",
            "Node.js >=22, and px found 20.1.0",
        ),
        (
            "The engine \"node\" is incompatible with this module. Expected version \">=22\". Got \"20.1.0\"",
            "Node.js >=22, and px found 20.1.0",
        ),
        ("Your Ruby version is 3.1.2, but your Gemfile specified 3.3.0", "Ruby 3.3.0, and px found 3.1.2"),
    ] {
        assert!(install_hint(output).is_some_and(|given| given.contains(hint)), "{:?}", install_hint(output));
    }
    assert_eq!(install_hint("exit 1"), None);
}
