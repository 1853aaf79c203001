//! What to run, from the flag, `.px/verify.toml` or the tree. It is fixed before the first edit.

use std::fmt;
use std::path::{Component, Path};
use std::time::Duration;

use px_ecosystems::LeftOut;
use px_proto::{Error, Result};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::infer;
use super::surroundings::Services;
use px_base::env::Env;
use px_base::userfile;
use px_verdict::{KnownFailures, RECIPE_FILE};
use px_workspace::git::{CommitId, Repo};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub commands: Vec<String>,
    /// For each command.
    pub timeout: Duration,
    /// None leaves the dependencies to px.
    pub setup: Option<Vec<String>>,
    /// Paths and patterns to take from the user's checkout.
    pub copy: Vec<String>,
    pub known_failures: KnownFailures,
    /// Paths and patterns of the JUnit XML that the commands write.
    pub junit: Vec<String>,
    #[serde(default)]
    pub services: Services,
    /// Whether the project says that its test runs may overlap.
    #[serde(default)]
    pub parallel: bool,
    /// If px chose the commands, the languages whose tests they run. None stands for all.
    #[serde(default)]
    pub tested_languages: Option<Vec<String>>,
    /// If px chose the commands, the packages that they leave out.
    #[serde(default)]
    pub left_out: LeftOut,
    /// Why px took these commands, if the tree suggested others too.
    #[serde(default)]
    pub choice: Option<String>,
    /// A shorter limit for setup than the usual one, as a mutant gets.
    #[serde(skip)]
    pub setup_timeout: Option<Duration>,
}

/// `.px/verify.toml` as people write it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    commands: List,
    timeout: Option<Timeout>,
    setup: Option<List>,
    #[serde(deserialize_with = "paths")]
    copy: Vec<String>,
    known_failures: List,
    #[serde(deserialize_with = "paths")]
    junit: Vec<String>,
    services: Services,
    parallel: bool,
}

impl Recipe {
    /// With the settings of the project's file, and no commands: nothing will be tested. Blocking.
    pub fn without_commands(repo: &Repo, start: &CommitId) -> Result<Recipe> {
        let recipe = Self::parse(&repo.root().join(RECIPE_FILE), &file_text(repo, start)?.unwrap_or_default())?;
        Ok(Recipe { commands: Vec::new(), ..recipe })
    }

    /// The flag replaces only the file's commands. Blocking.
    pub fn find(flag: Option<&str>, repo: &Repo, start: &CommitId, env: &Env) -> Result<Recipe> {
        Self::find_in("", flag, repo, start, env)
    }

    /// For a run that was started in `folder`, which is relative to the root. A package there has its own tests.
    pub fn find_in(folder: &str, flag: Option<&str>, repo: &Repo, start: &CommitId, env: &Env) -> Result<Recipe> {
        Self::from_text(file_text(repo, start)?, folder, flag, repo, start, env)
    }

    /// For the change from `base` to `head`, which must not choose its own commands. The checkout's file counts only
    /// if it is in neither commit.
    pub fn find_for_change(
        folder: &str,
        flag: Option<&str>,
        repo: &Repo,
        [base, head]: [&CommitId; 2],
        env: &Env,
    ) -> Result<Recipe> {
        let mut text = committed_text(repo, base)?;
        let is_committed = |commit: &CommitId| repo.read(commit, RECIPE_FILE).map(|bytes| bytes.is_some());
        if text.is_none() && !is_committed(head)? && !is_committed(&repo.resolve("HEAD")?)? {
            text = userfile::read(&repo.root().join(RECIPE_FILE))?;
        }
        Self::from_text(text, folder, flag, repo, base, env)
    }

    fn from_text(
        text: Option<String>,
        folder: &str,
        flag: Option<&str>,
        repo: &Repo,
        start: &CommitId,
        env: &Env,
    ) -> Result<Recipe> {
        let mut recipe = Self::parse(&repo.root().join(RECIPE_FILE), &text.unwrap_or_default())?;
        match flag.map(str::trim) {
            Some("") => return Err(Error::usage("--verify is empty").hint("give it a command, such as 'make test'")),
            Some(command) => recipe.commands = vec![command.into()],
            None if recipe.commands.is_empty() => {
                let inferred = infer::commands(repo, start, folder, env)?;
                recipe.commands = inferred.commands;
                recipe.choice = inferred.choice;
                recipe.tested_languages = inferred.languages;
                recipe.left_out = inferred.left_out;
            }
            None => {}
        }
        if let Some(command) = recipe.commands.iter().find(|command| px_ecosystems::shell::is_empty(command)) {
            return Err(Error::usage(format!("the verify command `{command}` runs nothing, so it could never fail"))
                .hint("remove it, or put the command outside the comment"));
        }
        Ok(recipe)
    }

    /// Whether the project says itself how it is set up, which may build from the sources.
    pub(super) fn has_own_setup(&self) -> bool {
        self.setup.as_ref().is_some_and(|setup| !setup.is_empty())
    }

    /// The commands and then the project's own setup, a line each.
    pub(super) fn scripts(&self) -> String {
        self.commands.iter().chain(self.setup.iter().flatten()).cloned().collect::<Vec<_>>().join("\n")
    }

    /// Whether two runs at once cannot meet in a database or a file.
    pub(super) fn may_overlap(&self) -> bool {
        self.parallel || self.services.keep_runs_apart()
    }

    pub(super) fn parse(path: &Path, text: &str) -> Result<Recipe> {
        let file: File = userfile::parse_toml(path, text, "docs/verify.md")?;
        Ok(Recipe {
            commands: file.commands.0,
            timeout: file.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
            setup: file.setup.map(|setup| setup.0),
            copy: file.copy,
            known_failures: KnownFailures(file.known_failures.0),
            junit: file.junit,
            services: file.services,
            parallel: file.parallel,
            tested_languages: None,
            left_out: LeftOut::default(),
            choice: None,
            setup_timeout: None,
        })
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.commands.is_empty() {
            return f.write_str("none");
        }
        // Each command starts at the root, also if the model runs them as one.
        let line = |command: &String| match command.replace('\n', "; ") {
            line if self.commands.len() > 1 && line.starts_with("cd ") => format!("({line})"),
            line => line,
        };
        let lines: Vec<String> = self.commands.iter().map(line).collect();
        f.write_str(&lines.join(" && "))
    }
}

/// An uncommitted file in the checkout wins, as it is what the user last wrote. Otherwise the starting commit's does.
fn file_text(repo: &Repo, start: &CommitId) -> Result<Option<String>> {
    let path = repo.root().join(RECIPE_FILE);
    let committed = |commit: &CommitId| committed_text(repo, commit);
    let working = userfile::read(&path)?;
    let at_start = committed(start);
    let is_uncommitted = || working != repo.resolve("HEAD").and_then(|head| committed(&head)).unwrap_or_default();
    if working.is_some()
        && (at_start.as_ref().is_ok_and(|text| *text == working) || path.is_symlink() || is_uncommitted())
    {
        return Ok(working);
    }
    Ok(at_start?.or(working))
}

fn committed_text(repo: &Repo, commit: &CommitId) -> Result<Option<String>> {
    let path = repo.root().join(RECIPE_FILE);
    repo.read(commit, RECIPE_FILE)?.map(|bytes| userfile::decode(&path, &bytes)).transpose()
}

#[derive(Default)]
struct List(Vec<String>);

impl<'de> Deserialize<'de> for List {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a string or a list of strings")]
        enum Written {
            One(String),
            Many(Vec<String>),
        }
        let items = match Written::deserialize(deserializer)? {
            Written::One(item) => vec![item],
            Written::Many(items) => items,
        };
        Ok(Self(items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()))
    }
}

/// A string, or a list of them.
pub(super) fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    List::deserialize(deserializer).map(|list| list.0)
}

/// A repository's own file must not make px read or write outside the repository.
fn paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let inside = |path: String| {
        let path = path.trim_start_matches("./").trim_end_matches('/');
        let plain = |part| matches!(part, Component::Normal(name) if name != ".git");
        if path.is_empty() || path.starts_with('~') || !Path::new(path).components().all(plain) {
            return Err(D::Error::custom(format!("`{path}` must be a path inside the repository, and outside .git")));
        }
        globset::Glob::new(path).map(|_| path.to_owned()).map_err(D::Error::custom)
    };
    List::deserialize(deserializer)?.0.into_iter().map(inside).collect()
}

struct Timeout(Duration);

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let seconds = match toml::Value::deserialize(deserializer)? {
            toml::Value::Integer(seconds) => Some(seconds as f64),
            toml::Value::Float(seconds) => Some(seconds),
            toml::Value::String(text) => (text.trim().parse().ok())
                .or_else(|| text.trim().parse::<jiff::SignedDuration>().ok().map(|span| span.as_secs_f64())),
            _ => None,
        };
        let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = duration.filter(|duration| !duration.is_zero()).map(|duration| duration.min(LONGEST_TIMEOUT));
        duration.map(Self).ok_or_else(|| D::Error::custom("expected seconds above zero, or a time such as \"10m\""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Recipe> {
        Recipe::parse(Path::new(RECIPE_FILE), text)
    }

    #[test]
    fn a_string_serves_as_a_list_of_one() {
        let recipe = parse("commands = ' make test '\ntimeout = '2m'\nsetup = []\ncopy = './.env'").unwrap();
        assert_eq!((recipe.to_string().as_str(), recipe.timeout.as_secs()), ("make test", 120));
        assert_eq!((recipe.setup, recipe.copy), (Some(vec![]), vec![".env".to_owned()]));
    }

    #[test]
    fn commands_in_several_folders_can_be_run_as_they_are_shown() {
        assert_eq!(parse("commands = ['cd a && x', 'cd b && y']").unwrap().to_string(), "(cd a && x) && (cd b && y)");
    }

    #[test]
    fn a_wrong_setting_is_named_with_its_line() {
        for (text, cause) in [
            ("\ncomands = []", "unknown field `comands`"),
            ("\ncommands = 3", "a string or a list"),
            ("\ntimeout = 0", "above zero"),
            ("\n[services.db]", "[services.db]: it needs `kind` or `start`"),
            ("\nservices.db.kind = 'mysql'", "expected one of `postgres`, `redis`, `shared`"),
            ("\nservices.db = { kind = 'redis', start = 'x' }", "`kind` takes no `start`"),
            ("\nservices.db = { kind = 'redis', url = 'redis://a' }", "the names of variables"),
            ("\nservices.db = { start = 'x', env.A = '${PORT}' }", "and not PORT"),
            ("\nservices.'../db'.start = 'x'", "a name has up to 40 letters"),
            ("\ncopy = ['../key']", "inside the repository"),
            ("\njunit = '/etc/*.xml'", "inside the repository"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains("line 2") && error.contains(cause), "{error}");
        }
    }
}
