//! Drafts `[services]` from the containers that a compose file or CI starts.

use std::collections::{BTreeMap, BTreeSet};

use px_base::text::{Pattern, pattern};
use px_ecosystems::Package;
use px_ecosystems::source::is_ci;

use super::addresses::{Address, Engine};

static COMPOSE_FILE: Pattern = pattern!(r"^(?:[^/]+/)?(?:docker-)?compose(?:[.-][^/]*)?\.ya?ml$");
/// Compose and GitHub write `image:`, and GitLab and Travis a list of names.
static IMAGE: Pattern = pattern!(
    r#"(?m)^[ \t]*(?:-[ \t]+(?:image:|name:)?|image:)[ \t]*["']?(?:[\w.-]+/)*"#,
    r#"(postgres(?:ql)?|postgis|pgvector|redis|valkey|mysql|mariadb|mongo(?:db)?|rabbitmq|elasticsearch|memcached)"#,
    r#"(?:[:@"'\r]|$)"#
);
static URL_SETTING: Pattern = pattern!(r#"(?m)^[ \t-]*["']?([A-Z][A-Z0-9_]*)[ \t]*[:=][ \t]*["']?([^\s"']+)"#);

/// Tables to add to `.px/verify.toml`. Empty if the project names no server.
pub fn proposed_services(root: Package) -> String {
    let mut sources: BTreeMap<&str, &str> = BTreeMap::new();
    let mut addresses = Vec::new();
    for path in root.paths().filter(|path| COMPOSE_FILE.is_match(path) || is_ci(path)) {
        let text = root.text(path);
        if !text.contains("services:") && !COMPOSE_FILE.is_match(path) {
            continue;
        }
        for image in IMAGE.captures_iter(&text) {
            sources.entry(server_in(&image[1])).or_insert(path);
        }
        addresses.extend(URL_SETTING.captures_iter(&text).filter_map(|found| Address::in_url(&found[1], &found[2])));
    }
    sources.into_iter().map(|(name, path)| table(name, &path.escape_debug().to_string(), &addresses)).collect()
}

fn server_in(image: &str) -> &'static str {
    match image {
        "redis" | "valkey" => "redis",
        "mysql" | "mariadb" => "mysql",
        "mongo" | "mongodb" => "mongodb",
        "rabbitmq" => "rabbitmq",
        "elasticsearch" => "elasticsearch",
        "memcached" => "memcached",
        _ => "postgres",
    }
}

fn table(name: &str, source: &str, addresses: &[Address]) -> String {
    let engine = match name {
        "postgres" => Engine::Postgres,
        "redis" => Engine::Redis,
        _ => {
            return format!(
                "\n# {source} has {name}. If the tests need it, say how it starts on $PX_PORT with its data in $PX_DATA.\n\
                 # [services.{name}]\n# start = \"\"\n# env = {{}}\n"
            );
        }
    };
    let own = addresses.iter().filter(|address| address.engine == engine);
    let mut variables: BTreeSet<&str> = own.flat_map(|address| &address.names).map(String::as_str).collect();
    if variables.is_empty() {
        variables.insert(engine.usual_variable());
    }
    let variables = Vec::from_iter(variables);
    format!(
        "\n# From {source}. Each job gets a server of its own.\n[services.{name}]\nkind = \"{name}\"\nurl = {variables:?}\n"
    )
}
