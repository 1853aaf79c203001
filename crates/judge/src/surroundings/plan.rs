//! Works out a worktree's surroundings from the environment, the `.env` files and `[services]`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use px_base::text::{Pattern, pattern};
use px_ecosystems::Package;
use px_proto::Result;
use px_workspace::Workdir;
use px_workspace::exec::{Service, Surroundings};

use super::addresses::Settings;
use super::router::Router;
use super::{Record, Remedies, dotenv, home};
use crate::{Recipe, disk};

const MOST_PACKAGES: usize = 64;
/// A sample's variables of these names would change how the tools run, and not what the application finds.
static FOR_TOOLS: Pattern = pattern!(r"(?:^|_)(?:ENV|OPTIONS)$|PATH$|OPTS?$|^(?:CI|HOME|LD_.*)$");

#[derive(Default)]
pub struct Plan {
    pub(super) surroundings: Surroundings,
    /// The untracked `.env` files that px writes, by their paths.
    pub files: BTreeMap<String, Vec<u8>>,
    /// What is kept from the commands, in words for the user.
    pub withheld: Vec<String>,
    /// The services that only an address called for.
    pub(super) undeclared: Vec<Service>,
}

/// The `.env` files of a worktree, by their paths.
pub(super) struct Dotenvs {
    /// As the checkout has them.
    copied: BTreeMap<String, Vec<u8>>,
    /// Each package's sample, under the path of the `.env` that the package lacks.
    pub samples: BTreeMap<String, Vec<u8>>,
    tracked: Settings,
}

impl Plan {
    pub(super) fn make(workdir: &Workdir, recipe: &Recipe, files: &BTreeSet<String>, record: &Record) -> Result<Self> {
        let remedies = Remedies::load(&workdir.folder());
        let Dotenvs { copied, samples, tracked } = Dotenvs::find(workdir, recipe, files);
        let inherited: Settings = workdir.env.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let in_samples = settings_of(&samples);
        let mut users_own = tracked.clone();
        users_own.extend(settings_of(&copied));
        users_own.extend(inherited.clone());
        let known = in_samples.clone().into_iter().chain(users_own.clone()).collect();
        let mut router = Router::new(&workdir.shell, &recipe.services, record, &known)?;
        let mut plan = Self::default();

        // px cannot rewrite a tracked file, or what setup makes of a sample, but loaders let a variable win over both.
        let mut exported = Settings::new();
        let setup_uses_sample =
            recipe.setup.iter().flatten().any(|script| dotenv::SAMPLES.iter().any(|name| script.contains(name)));
        if remedies.sample_settings {
            exported = in_samples.clone();
            exported
                .retain(|name, value| !value.is_empty() && !users_own.contains_key(name) && !FOR_TOOLS.is_match(name));
        }
        let mut unwritable = if remedies.sample_settings || setup_uses_sample { in_samples } else { Settings::new() };
        unwritable.extend(tracked);
        exported.extend(router.redirect(&unwritable)?.values);
        exported.retain(|name, _| !inherited.contains_key(name) || router.declared.contains_key(name));

        for (path, bytes) in copied {
            let values = router.redirect(&dotenv::parse(&bytes))?.values;
            if !values.is_empty() {
                plan.files.insert(path, dotenv::with_values(&bytes, &values));
            }
        }
        for (path, bytes) in samples.into_iter().filter(|_| remedies.sample_settings) {
            let values = router.redirect(&dotenv::parse(&bytes))?.values;
            plan.files.insert(path, dotenv::with_values(&bytes, &values));
        }

        let changes = router.redirect(&inherited)?;
        exported.extend(changes.values);
        exported.extend(home::prepare(workdir, &remedies)?);
        plan.surroundings = surroundings(&router, exported);
        plan.surroundings.variables.extend(changes.withheld.into_iter().map(|name| (name, None)));
        plan.undeclared = router.undeclared_services();
        plan.withheld = Vec::from_iter(router.withheld);
        Ok(plan)
    }

    pub(super) fn declared_only(workdir: &Workdir, recipe: &Recipe, record: &Record) -> Result<Self> {
        let inherited = workdir.env.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let router = Router::new(&workdir.shell, &recipe.services, record, &inherited)?;
        Ok(Self { surroundings: surroundings(&router, Settings::new()), ..Self::default() })
    }

    /// Tells whether the files that were written for one plan will do for another.
    pub fn file_digests(&self) -> BTreeMap<String, String> {
        self.files.iter().map(|(path, bytes)| (path.clone(), disk::hash(bytes))).collect()
    }
}

fn surroundings(router: &Router, exported: Settings) -> Surroundings {
    let variables = router.client_defaults().into_iter().chain(exported).chain(router.declared.clone());
    Surroundings {
        variables: variables.map(|(name, value)| (name, Some(value))).collect(),
        services: router.services(),
    }
}

pub(super) fn settings_of(files: &BTreeMap<String, Vec<u8>>) -> Settings {
    files.values().flat_map(|bytes| dotenv::parse(bytes)).collect()
}

impl Dotenvs {
    /// `files` are those of the tree on disk.
    pub fn find(workdir: &Workdir, recipe: &Recipe, files: &BTreeSet<String>) -> Self {
        let copied = copied_dotenvs(workdir.checkout(), recipe, files);
        let read = |path: &str| {
            let is_own_file = files.contains(path) && disk::is_plain(workdir.root(), path);
            is_own_file.then(|| disk::read_manifest(&workdir.root().join(path))).flatten()
        };
        let root = Package::of_files(files, &read);
        let manifests: Vec<&str> =
            px_ecosystems::ALL.iter().flat_map(|ecosystem| ecosystem.manifests).copied().collect();

        let mut samples = BTreeMap::new();
        let mut tracked = Settings::new();
        for package in [root].into_iter().chain(root.members(&manifests)).take(MOST_PACKAGES) {
            let loaded = dotenv::LOADED.iter().filter_map(|name| read(&package.path(name)));
            tracked.extend(loaded.flat_map(|bytes| dotenv::parse(&bytes)));
            let path = package.path(".env");
            if !files.contains(&path) && !copied.contains_key(&path) {
                let sample = dotenv::SAMPLES.iter().find_map(|name| read(&package.path(name)));
                samples.extend(sample.map(|bytes| (path, bytes)));
            }
        }
        Self { copied, samples, tracked }
    }
}

/// Those that `copy` names, or that lie in a folder that it names.
fn copied_dotenvs(checkout: &Path, recipe: &Recipe, files: &BTreeSet<String>) -> BTreeMap<String, Vec<u8>> {
    let named = recipe.copy.iter().flat_map(|pattern| disk::matching(checkout, pattern));
    let paths = named.flat_map(|path| {
        let inside: Vec<String> =
            disk::children(&checkout.join(&path)).map(|child| format!("{path}/{}", disk::name(&child))).collect();
        inside.into_iter().chain([path])
    });
    let paths = paths.filter(|path| dotenv::is_dotenv(path) && !files.contains(path));
    paths.filter_map(|path| Some((path.clone(), disk::read_manifest(&checkout.join(path))?))).collect()
}
