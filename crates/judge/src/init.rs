//! Writes `.px/verify.toml` from the tree, and tries it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use px_proto::{Context, Error, ErrorKind, InitParams, Initialised, Result};

use super::surroundings::proposed_services;
use super::{Recipe, baseline, disk, infer, prepare};
use px_base::env::Env;
use px_base::text::{Pattern, pattern};
use px_base::userfile;
use px_ecosystems::{Inferred, Package, TestStatus};
use px_verdict::{KnownFailures, RECIPE_FILE};
use px_workspace::Workdir;
use px_workspace::git::Repo;

const LOCAL_SETTINGS: [&str; 4] = [".env", ".env.local", ".env.test", ".env.test.local"];
/// With the comments and the blank line above it.
static FIRST_TABLE: Pattern = pattern!(r"(?m)^(?:\r?\n)?(?:#.*\n)*[ \t]*\[services\b");

/// `workdir` is a fresh worktree. The file stays if its commands cannot run, so that the user can mend it.
pub async fn init(repo: &Repo, workdir: &Workdir, params: &InitParams) -> Result<Initialised> {
    let file = repo.root().join(RECIPE_FILE);
    let exists = disk::exists(&file) && !params.force;
    if exists && !params.known_failures {
        return Err(Error::usage(format!("{} exists", file.display()))
            .hint("edit it, pass --force to replace it, or pass --known-failures to list today's failures in it"));
    }
    let (repo, env) = (repo.clone(), workdir.env.clone());
    let (mut contents, mut recipe) = workdir.blocking(move |_, _| draft(&repo, &env, exists)).await?;
    if !exists {
        write(&file, &contents)?;
    }
    recipe.known_failures = KnownFailures::default();
    prepare(workdir, &recipe).await?;
    let baseline = baseline(workdir, &recipe).await?;
    let failing = px_verdict::standing(&baseline.run).still_failing;
    if params.known_failures {
        contents = with_known_failures(&contents, &baseline.run.with_outcome(TestStatus::Failed));
        write(&file, &contents)?;
    }
    let passed = baseline.run.with_outcome(TestStatus::Passed).len() as u64;
    let (green, exit_code_only) = (baseline.run.green(), baseline.run.exit_code_only());
    Ok(Initialised { file, contents, green, passed, failing, exit_code_only, output: baseline.output })
}

fn draft(repo: &Repo, env: &Env, exists: bool) -> Result<(String, Recipe)> {
    let (head, file) = (repo.resolve("HEAD")?, repo.root().join(RECIPE_FILE));
    if exists {
        return Ok((userfile::read(&file)?.unwrap_or_default(), Recipe::find(None, repo, &head, env)?));
    }
    let inferred = infer::commands(repo, &head, "", env)?;
    let present = LOCAL_SETTINGS.iter().filter(|name| repo.root().join(name).is_file());
    let present: Vec<String> = present.map(|&name| name.into()).collect();
    let copy = if present.is_empty() { present } else { repo.ignored(&present)? };
    let files = repo.files(&head)?.into_iter().collect();
    let services = proposed_services(Package::of_files(&files, &repo.reader(&head)));
    let left_out = untested_languages(&files, inferred.languages.as_deref()) + &untested_packages(&inferred);
    let contents = format!(
        "# How px checks a change. Commands start at the root of a fresh worktree.\n\
         {left_out}commands = {}\n\
         timeout = \"15m\"\n\n\
         # Ignored files that the tests need. The model can read them; they are never committed.\n\
         copy = {}\n\n\
         # Without `setup`, px reuses or installs the dependencies itself.\n\
         # setup = [\"make generate\"]\n{services}",
        array(&inferred.commands),
        array(&copy),
    );
    let recipe = Recipe::parse(&file, &contents)?;
    Ok((contents, recipe))
}

/// A comment on the languages that the commands leave out. Once the commands are the user's, those no longer give `review`.
fn untested_languages(files: &BTreeSet<String>, tested: Option<&[String]>) -> String {
    let Some(tested) = tested else { return String::new() };
    let code = files.iter().filter(|path| px_verdict::is_code(path));
    let mut languages: BTreeSet<&str> = code.filter_map(|path| px_ecosystems::language_of(path)).collect();
    languages.retain(|language| !tested.iter().any(|tested| tested == language));
    if languages.is_empty() {
        return String::new();
    }
    let names = Vec::from_iter(languages).join(", ");
    format!("# px found no tests for {names}. Add a command for them, or changes there will pass untested.\n")
}

fn untested_packages(inferred: &Inferred) -> String {
    let folders: BTreeSet<String> =
        inferred.left_out.folders().map(|folder| format!("./{}", folder.escape_debug())).collect();
    if folders.is_empty() {
        return String::new();
    }
    let names = Vec::from_iter(folders).join(", ");
    format!("# No command runs the tests of {names}. Add one, or changes there will pass untested.\n")
}

/// Replaces the list, and leaves the rest of the text as it was written.
fn with_known_failures(contents: &str, failing: &[String]) -> String {
    #[derive(serde::Deserialize)]
    struct Located {
        known_failures: toml::Spanned<toml::Value>,
    }
    let mut text = contents.to_owned();
    match toml::from_str::<Located>(contents) {
        Ok(located) => text.replace_range(located.known_failures.span(), &array(failing)),
        Err(_) if failing.is_empty() => {}
        Err(_) => {
            // After a table's header, the list would be a setting of that table.
            let at = FIRST_TABLE.find(contents).map_or(contents.len(), |table| table.start());
            text.insert_str(
                at,
                &format!("\n# Tests whose failure does not block.\nknown_failures = {}\n", array(failing)),
            );
        }
    }
    text
}

fn array(items: &[String]) -> String {
    let quoted: Vec<String> = items.iter().map(|item| toml::Value::from(item.as_str()).to_string()).collect();
    if quoted.len() < 2 { format!("[{}]", quoted.concat()) } else { format!("[\n    {},\n]", quoted.join(",\n    ")) }
}

fn write(file: &Path, contents: &str) -> Result<()> {
    let written = disk::make_parent(file).and_then(|()| fs::write(file, contents));
    written.context(ErrorKind::Storage, format!("cannot write {}", file.display()))
}
