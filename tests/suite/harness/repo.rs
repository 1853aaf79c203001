//! Git repositories to work on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use px_standin::Reply;

/// `calc.py` in the sample. `add` is wrong.
pub const CALC: &str = "\
def add(a, b):
    return a - b


def double(n):
    return n * 2
";

/// `test_calc.py` in the sample.
pub const TESTS: &str = "\
import calc


def test_add():
    assert calc.add(4, 3) == 7


def test_double():
    assert calc.double(5) == 10
";

/// The edit that makes the sample's tests pass.
pub fn fix() -> Reply {
    Reply::replace("calc.py", "a - b", "a + b")
}

#[derive(Debug, Clone)]
pub struct Repo {
    pub root: PathBuf,
}

impl Repo {
    /// On `main`, with an identity and no commits.
    pub fn init(root: &Path) -> Self {
        fs::create_dir_all(root).unwrap();
        let repo = Self { root: root.into() };
        repo.git(&["init", "--quiet", "--initial-branch=main"]);
        repo.write(".git/config", repo.read(".git/config") + "[user]\nname = Test User\nemail = user@example.com\n");
        repo
    }

    /// A pytest project in which `test_add` fails and `test_double` passes.
    pub fn sample(root: &Path) -> Self {
        let repo = Self::init(root);
        repo.commit(&[
            ("calc.py", CALC),
            ("test_calc.py", TESTS),
            ("pyproject.toml", "[tool.pytest.ini_options]\n"),
            (".gitignore", "__pycache__/\n.pytest_cache/\n"),
        ]);
        repo
    }

    /// Writes these files, and commits them with whatever else has changed.
    #[track_caller]
    pub fn commit(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            self.write(path, content);
        }
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", "Work by the user"]);
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        super::write(&self.root.join(path), content);
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// A file as it is in a commit.
    #[track_caller]
    pub fn show(&self, revision: &str, path: &str) -> String {
        self.output(&["show", &format!("{revision}:{path}")])
    }

    #[track_caller]
    pub fn files(&self, revision: &str) -> Vec<String> {
        self.git(&["ls-tree", "-r", "--name-only", revision]).lines().map(Into::into).collect()
    }

    #[track_caller]
    pub fn status(&self) -> String {
        self.git(&["status", "--porcelain"])
    }

    /// Asserts success, and gives stdout without its last newline.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.output(args).trim_end().into()
    }

    #[track_caller]
    fn output(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
        let output = git.args(args).current_dir(&self.root).output().unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }
}
