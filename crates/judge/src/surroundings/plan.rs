//! Works out a worktree's surroundings from its settings and `[services]`.

use std::collections::{BTreeMap, BTreeSet};

use px_base::text::{Pattern, pattern};
use px_proto::Result;
use px_workspace::Workdir;
use px_workspace::exec::{Service, Shell, Surroundings};

use super::addresses::{self, Settings};
use super::router::{Router, Withheld};
use super::sources::{self, Sources};
use super::{Record, Remedies, dotenv, home};
use crate::{Recipe, disk};

/// A sample's variables of these names would change how the tools run, and not what the application finds.
static FOR_TOOLS: Pattern = pattern!(r"(?:^|_)(?:ENV|OPTIONS)$|PATH$|OPTS?$|^(?:CI|HOME|LD_.*)$");
/// It names an entry in a file of PostgreSQL's, whose address wins over the variables.
const SERVICE_ENTRY: &str = "PGSERVICE";

#[derive(Default)]
pub struct Plan {
    pub(super) surroundings: Surroundings,
    /// The untracked `.env` files that px writes, by their paths.
    pub files: BTreeMap<String, Vec<u8>>,
    pub(super) withheld: Vec<Withheld>,
    /// The services that only an address called for.
    pub(super) undeclared: Vec<Service>,
}

impl Plan {
    pub(super) fn make(workdir: &Workdir, recipe: &Recipe, files: &BTreeSet<String>, record: &Record) -> Result<Self> {
        let remedies = Remedies::load(&workdir.folder());
        let mut sources = Sources::find(workdir, recipe, files);
        let known = sources.all().into_iter().flat_map(Settings::clone).collect();
        let mut router = Router::new(&workdir.shell, &recipe.services, record, &known)?;
        let users_ports = addresses::ports(&sources.all());
        if !remedies.sample_settings && !copies_a_sample(recipe) {
            sources.samples.clear();
        }
        let supplied_samples = if remedies.sample_settings { &sources.samples[..] } else { &[] };

        // These hold in every source alike.
        let mut everywhere = Settings::new();
        for address in addresses::in_parts(&sources.all()) {
            everywhere.extend(router.redirect(address)?);
        }
        everywhere.extend(router.declared.clone());

        let mut written = BTreeMap::new();
        for file in supplied_samples.iter().chain(&sources.copied) {
            let mut values = router.redirect_urls(&file.settings)?;
            values.extend(everywhere.clone());
            written.insert(file.path.clone(), dotenv::with_values(&file.bytes, &values));
        }
        written.retain(|path, bytes| !sources.copied.iter().any(|file| file.path == *path && file.bytes == *bytes));

        let mut exported: Settings = supplied_samples.iter().flat_map(|file| file.settings.clone()).collect();
        exported.retain(|name, value| !value.is_empty() && !sources.has_setting(name) && !FOR_TOOLS.is_match(name));
        // px cannot rewrite a tracked file, or what a command makes of a sample, so a variable overrides their URLs.
        for file in sources.samples.iter().chain(&sources.tracked) {
            exported.extend(router.redirect_urls(&file.settings)?);
        }
        exported.retain(|name, _| !sources.variables.contains_key(name));
        exported.extend(router.redirect_urls(&sources.variables)?);
        exported.extend(everywhere);
        exported.extend(home::prepare(workdir, &remedies)?);

        let mut surroundings = surroundings(&router, exported);
        surroundings.variables.extend(to_unset(&router, &sources, recipe).map(|name| (name, None)));
        if !recipe.services.has_shared() {
            guard_users_servers(&workdir.shell, &mut surroundings, users_ports);
        }
        let undeclared = router.undeclared_services();
        Ok(Self { surroundings, files: written, undeclared, withheld: Vec::from_iter(router.withheld) })
    }

    pub(super) fn declared_only(workdir: &Workdir, recipe: &Recipe, record: &Record) -> Result<Self> {
        let router = Router::new(&workdir.shell, &recipe.services, record, &sources::variables(workdir))?;
        Ok(Self { surroundings: surroundings(&router, router.declared.clone()), ..Self::default() })
    }

    /// What is kept from the commands, in words for the user.
    pub fn notices(&self) -> Vec<String> {
        self.withheld.iter().map(Withheld::to_string).collect()
    }

    /// Tells whether the files that were written for one plan will do for another.
    pub fn file_digests(&self) -> BTreeMap<String, String> {
        self.files.iter().map(|(path, bytes)| (path.clone(), disk::hash(bytes))).collect()
    }
}

fn copies_a_sample(recipe: &Recipe) -> bool {
    let scripts = recipe.scripts();
    dotenv::SAMPLES.iter().any(|name| scripts.contains(name))
}

fn surroundings(router: &Router, exported: Settings) -> Surroundings {
    let variables = router.client_defaults().into_iter().chain(exported);
    Surroundings {
        variables: variables.map(|(name, value)| (name, Some(value))).collect(),
        services: router.services(),
        ..Surroundings::default()
    }
}

/// Closes the way for an address that px did not find, or could not override.
fn guard_users_servers(shell: &Shell, surroundings: &mut Surroundings, ports: BTreeSet<u16>) {
    // Without a host, PostgreSQL's clients take its Unix socket, which few kernels can close.
    let allows_socket = shell.sandbox().settings.sockets.iter().any(|path| path.to_string_lossy().contains("postgres"));
    if shell.closed_ports(&ports).contains(&addresses::POSTGRES_PORT) && !allows_socket {
        surroundings.variables.entry("PGHOST".into()).or_insert(Some(addresses::HOST.into()));
    }
    surroundings.guarded_ports = ports;
}

/// A withheld URL is unset, as in a fresh shell, unless a loader would then take it from a file.
fn to_unset(router: &Router, sources: &Sources, recipe: &Recipe) -> impl Iterator<Item = String> {
    let urls = router.withheld.iter().filter(|withheld| withheld.names.len() == 1).flat_map(|withheld| &withheld.names);
    let urls = urls.filter(|name| sources.variables.contains_key(*name) && !sources.has_in_a_file(name));
    urls.cloned().chain((!recipe.services.shares(SERVICE_ENTRY)).then(|| SERVICE_ENTRY.into()))
}
