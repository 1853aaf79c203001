//! Finds the addresses of database servers among settings, and writes them for another server.

use std::collections::BTreeMap;

use px_base::text::{Pattern, pattern};

/// Values by their names, from the environment or a file.
pub type Settings = BTreeMap<String, String>;

pub const HOST: &str = "127.0.0.1";
/// The only user of a private PostgreSQL server.
pub const USER: &str = "postgres";
pub const DEFAULT_DATABASE: &str = "test";

static URL: Pattern = pattern!(
    r"^(?<scheme>(?:jdbc:|r2dbc:|db\+|sqla\+)?(?<engine>[a-z]+)2?(?:\+[a-z0-9_]+)?)://(?:[^?]*@)?[^/?]*",
    r"(?:/(?<database>[^?]*))?(?:\?(?<options>.*))?$"
);
/// They say where the old server is, or how to get in.
static SERVER_OPTION: Pattern = pattern!(r"^(?:ssl|tls|host|port|user|password|socket|channel_binding|unix_socket)");
static DATABASE_NAME: Pattern = pattern!(r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}$");
/// A variable whose name alone tells the kind of server.
static NAMED_PART: Pattern =
    pattern!(r"^(?:(POSTGRES_|REDIS_)(?:HOST|SERVER|PORT)|(PG)(?:HOST|PORT|DATABASE|SERVICE))$");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    Redis,
    /// One that px cannot start by itself, by its name.
    Other(&'static str),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Address {
    pub engine: Engine,
    /// The variables that hold it.
    pub names: Vec<String>,
    /// Empty if it names none.
    pub database: String,
    form: Form,
}

#[derive(Debug, Clone, PartialEq)]
enum Form {
    Url {
        scheme: String,
        options: Vec<String>,
    },
    /// Variables such as `DB_HOST` and `DB_PORT`, by what their names start with.
    Parts {
        prefix: String,
    },
}

pub fn find(settings: &Settings) -> Vec<Address> {
    let urls = settings.iter().filter_map(|(name, value)| Address::in_url(name, value));
    let families: BTreeMap<&str, Engine> = settings.iter().filter_map(|(name, value)| family(name, value)).collect();
    urls.chain(families.into_iter().map(|(prefix, engine)| Address::in_parts(prefix, engine, settings))).collect()
}

/// If the variable is a part of an address, the prefix that it shares with the other parts.
fn family<'a>(name: &'a str, value: &str) -> Option<(&'a str, Engine)> {
    if let Some(found) = NAMED_PART.captures(name).filter(|_| !value.is_empty()) {
        let (_, [prefix]) = found.extract();
        return Some((prefix, if prefix == "REDIS_" { Engine::Redis } else { Engine::Postgres }));
    }
    let prefix = name.strip_suffix("PORT").filter(|prefix| prefix.ends_with('_'))?;
    let engine = match value.parse::<u16>().ok()? {
        5432..=5439 => Engine::Postgres,
        // A compose file often moves the port a little, to keep clear of the machine's own server.
        5400..=5499 | 15432 | 54320..=54329 if prefix.contains("DB") || prefix.contains("DATABASE") => Engine::Postgres,
        6379 | 6380 => Engine::Redis,
        3306 => Engine::Other("MySQL"),
        27017 => Engine::Other("MongoDB"),
        _ => return None,
    };
    Some((prefix, engine))
}

impl Address {
    /// What a variable gets that has no value to go by.
    pub fn usual(name: &str, engine: Engine) -> Self {
        let (scheme, database) =
            if engine == Engine::Redis { ("redis", "0") } else { ("postgresql", DEFAULT_DATABASE) };
        let form = Form::Url { scheme: scheme.into(), options: Vec::new() };
        Self { engine, names: vec![name.into()], database: database.into(), form }
    }

    pub fn in_url(name: &str, value: &str) -> Option<Self> {
        let url = URL.captures(value.trim())?;
        let engine = match &url["engine"] {
            "postgres" | "postgresql" | "postgis" | "pgsql" | "psql" => Engine::Postgres,
            "redis" | "rediss" | "valkey" | "rediscache" => Engine::Redis,
            "mysql" | "mariadb" => Engine::Other("MySQL"),
            "mongodb" => Engine::Other("MongoDB"),
            "mssql" | "sqlserver" => Engine::Other("SQL Server"),
            _ => return None,
        };
        let part = |name: &str| url.name(name).map_or("", |part| part.as_str());
        let options = part("options").split('&').filter(|option| !option.is_empty() && !SERVER_OPTION.is_match(option));
        let form = Form::Url {
            scheme: part("scheme").replace("rediss", "redis").replace("+srv", ""),
            options: options.map(String::from).collect(),
        };
        let database = match part("database") {
            name if DATABASE_NAME.is_match(name) => name,
            _ if engine == Engine::Postgres => DEFAULT_DATABASE,
            _ => "",
        };
        Some(Self { engine, names: vec![name.into()], database: database.into(), form })
    }

    fn in_parts(prefix: &str, engine: Engine, settings: &Settings) -> Self {
        let names = settings.keys().filter(|name| name.strip_prefix(prefix).and_then(Part::of).is_some());
        let mut databases =
            ["NAME", "DB", "DATABASE"].into_iter().filter_map(|part| settings.get(&format!("{prefix}{part}")));
        let database = databases.find(|name| DATABASE_NAME.is_match(name)).cloned().unwrap_or_default();
        Self { engine, names: names.cloned().collect(), database, form: Form::Parts { prefix: prefix.into() } }
    }

    /// The settings that lead to the server on this local port.
    pub fn pointed_at(&self, port: u16, password: &str) -> Settings {
        let (user, password) = if self.engine == Engine::Postgres { (USER, password) } else { ("", "") };
        match &self.form {
            Form::Url { scheme, options } => {
                let mut options = options.clone();
                let mut login = String::new();
                if !user.is_empty() && scheme.starts_with("jdbc:") {
                    options.push(format!("user={user}&password={password}"));
                } else if !user.is_empty() {
                    login = format!("{user}:{password}@");
                }
                let query = if options.is_empty() { String::new() } else { format!("?{}", options.join("&")) };
                let url = format!("{scheme}://{login}{HOST}:{port}/{}{query}", self.database);
                self.names.iter().map(|name| (name.clone(), url.clone())).collect()
            }
            Form::Parts { prefix } => {
                // A part that is left out has a default in the code, which leads to the old server.
                let needed: &[&str] =
                    if user.is_empty() { &["HOST", "PORT"] } else { &["HOST", "PORT", "USER", "PASSWORD"] };
                let written = self.names.iter().filter_map(|name| name.strip_prefix(prefix));
                let setting = |ending: &str| {
                    let value = match Part::of(ending)? {
                        Part::Host => HOST.into(),
                        Part::Port => port.to_string(),
                        Part::User => user.into(),
                        Part::Password => password.into(),
                    };
                    Some((format!("{prefix}{ending}"), value))
                };
                written.chain(needed.iter().copied()).filter_map(setting).collect()
            }
        }
    }
}

enum Part {
    Host,
    Port,
    User,
    Password,
}

impl Part {
    fn of(ending: &str) -> Option<Self> {
        match ending {
            "HOST" | "HOSTNAME" | "HOSTADDR" | "SERVER" => Some(Self::Host),
            "PORT" => Some(Self::Port),
            "USER" | "USERNAME" => Some(Self::User),
            "PASSWORD" | "PASS" => Some(Self::Password),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pointed(settings: &str) -> String {
        let settings = settings.split(' ').filter_map(|setting| setting.split_once('='));
        let found = find(&settings.map(|(name, value)| (name.into(), value.into())).collect());
        let changes = found.iter().flat_map(|address| address.pointed_at(7, "pw"));
        changes.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_url_keeps_its_driver_database_and_options() {
        for (old, new) in [
            ("postgresql+asyncpg://me:p@ss@db:5432/shop", "postgresql+asyncpg://postgres:pw@127.0.0.1:7/shop"),
            ("postgres://db/shop?sslmode=require&schema=a", "postgres://postgres:pw@127.0.0.1:7/shop?schema=a"),
            ("postgresql:///shop?host=/run/postgresql", "postgresql://postgres:pw@127.0.0.1:7/shop"),
            ("postgres://db/a\"b", "postgres://postgres:pw@127.0.0.1:7/test"),
            ("jdbc:postgresql://db/shop?user=me", "jdbc:postgresql://127.0.0.1:7/shop?user=postgres&password=pw"),
            ("rediss://:secret@cache:6380/2", "redis://127.0.0.1:7/2"),
            ("mysql2://root:secret@db/shop", "mysql2://127.0.0.1:7/shop"),
        ] {
            assert_eq!(pointed(&format!("A={old}")), format!("A={new}"));
        }
    }

    #[test]
    fn an_address_in_parts_gets_every_part() {
        let moved = "DB_HOST=127.0.0.1 DB_PASSWORD=pw DB_PORT=7 DB_USER=postgres DB_USERNAME=postgres";
        assert_eq!(pointed("DB_PORT=5432 DB_USERNAME=me DB_NAME=shop"), moved);
        assert_eq!(pointed("DB_PORT=5455 DB_USERNAME=me"), moved);
        assert_eq!(pointed("REDIS_HOST=cache REDIS_PASSWORD=x"), "REDIS_HOST=127.0.0.1 REDIS_PASSWORD= REDIS_PORT=7");
    }

    #[test]
    fn other_settings_are_no_address() {
        assert_eq!(pointed("A=sqlite:///a.db B=https://example.invalid PORT=5432 WEB_PORT=8000 REPORT=5432"), "");
    }
}
