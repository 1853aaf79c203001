//! Finds the addresses of database servers among settings, and writes them for another server.

use std::collections::{BTreeMap, BTreeSet};

use px_base::text::{Pattern, pattern};

/// Values by their names, from the environment or a file.
pub type Settings = BTreeMap<String, String>;

pub const HOST: &str = "127.0.0.1";
/// The only user of a private PostgreSQL server.
pub const USER: &str = "postgres";
pub const DEFAULT_DATABASE: &str = "test";
pub const POSTGRES_PORT: u16 = 5432;
/// Those of SQL Server, MySQL, PostgreSQL, Redis and MongoDB, and where a second server usually goes.
const USUAL_PORTS: [u16; 9] = [1433, 3306, 3307, POSTGRES_PORT, 5433, 6379, 6380, 27017, 27018];

static URL: Pattern = pattern!(
    r"^(?<scheme>(?:jdbc:|r2dbc:|db\+|sqla\+)?(?<engine>[a-z]+)2?(?:\+[a-z0-9_]+)?)://(?:[^?]*@)?[^/?]*?",
    r"(?::(?<port>[0-9]+))?",
    r"(?:/(?<database>[^?]*))?(?:\?(?<options>.*))?$"
);
/// They say where the old server is, or how to get in.
static SERVER_OPTION: Pattern = pattern!(r"^(?:ssl|tls|host|port|user|password|socket|channel_binding|unix_socket)");
static DATABASE_NAME: Pattern = pattern!(r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}$");
/// A variable whose name alone shows that it is a part of an address.
static NAMED_PART: Pattern = pattern!(
    r"^(?:(POSTGRES_|REDIS_|MYSQL_|MONGO_|MONGODB_|DB_|DATABASE_)(?:HOST|SERVER|PORT)|(PG)(?:HOST|HOSTADDR|PORT|DATABASE|SERVICE))$"
);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    Redis,
    /// One that px cannot start by itself, by its name.
    Other(&'static str),
    /// A database whose settings do not tell its kind.
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Address {
    pub engine: Engine,
    /// The variables that hold it.
    pub names: Vec<String>,
    /// A URL names at most one. Parts may name another in each file.
    pub databases: Vec<String>,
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

/// The addresses that are written as several variables. Their parts may lie in different `sources`.
pub fn in_parts(sources: &[&Settings]) -> Vec<Address> {
    let settings = || sources.iter().copied().flatten();
    let prefixes: BTreeSet<&str> = settings().filter_map(|(name, value)| prefix_of(name, value)).collect();
    let address = |prefix: &str| {
        let parts: Vec<(&str, &str)> =
            settings().filter_map(|(name, value)| Some((name.strip_prefix(prefix)?, value.as_str()))).collect();
        let names: BTreeSet<String> = parts
            .iter()
            .filter(|(ending, _)| Part::of(ending).is_some() || *ending == "SERVICE")
            .map(|(ending, _)| format!("{prefix}{ending}"))
            .collect();
        let databases = parts
            .iter()
            .filter(|(ending, name)| matches!(*ending, "NAME" | "DB" | "DATABASE") && DATABASE_NAME.is_match(name));
        Some(Address {
            engine: engine_of(prefix, &parts)?,
            names: names.into_iter().collect(),
            databases: databases.map(|&(_, name)| name.into()).collect(),
            form: Form::Parts { prefix: prefix.into() },
        })
    };
    prefixes.into_iter().filter_map(address).collect()
}

/// The ports on which the user's own servers may be: the usual ones, and those that the settings name.
pub fn ports(sources: &[&Settings]) -> BTreeSet<u16> {
    let port = |(name, value): (&String, &String)| match URL.captures(value.trim()) {
        Some(url) => engine_named(&url["engine"]).and(url.name("port")?.as_str().parse().ok()),
        None if name.ends_with("PORT") => prefix_of(name, value).and(value.parse().ok()),
        None => None,
    };
    sources.iter().copied().flatten().filter_map(port).chain(USUAL_PORTS).collect()
}

/// If the variable is a part of an address, the prefix that it shares with the other parts.
fn prefix_of<'a>(name: &'a str, value: &str) -> Option<&'a str> {
    if let Some(found) = NAMED_PART.captures(name).filter(|_| !value.is_empty()) {
        return Some(found.extract::<1>().1[0]);
    }
    let prefix = name.strip_suffix("PORT").filter(|prefix| prefix.ends_with('_'))?;
    engine_on_port(prefix, value).map(|_| prefix)
}

/// `parts` are the settings with that prefix, by the rest of their names. None if they are those of a file's database.
fn engine_of(prefix: &str, parts: &[(&str, &str)]) -> Option<Engine> {
    let values =
        |endings: &'static [&str]| parts.iter().filter(|(ending, _)| endings.contains(ending)).map(|part| part.1);
    let drivers = || values(&["ENGINE", "CONNECTION", "DIALECT", "DRIVER", "TYPE", "CLIENT"]);
    let by_name = drivers().chain([prefix]).find_map(engine_named);
    let by_port = || values(&["PORT"]).find_map(|port| engine_on_port(prefix, port));
    let is_a_file = drivers().any(|driver| driver.contains("sqlite"));
    by_name.or_else(|| (!is_a_file).then(|| by_port().unwrap_or(Engine::Unknown)))
}

/// The engine that a scheme, a driver or a prefix speaks of.
fn engine_named(text: &str) -> Option<Engine> {
    text.to_lowercase().split(['.', '_', '-']).find_map(|word| match word {
        "postgres" | "postgresql" | "postgis" | "pgsql" | "psql" | "pg" => Some(Engine::Postgres),
        "redis" | "rediss" | "valkey" | "rediscache" => Some(Engine::Redis),
        "mysql" | "mariadb" => Some(Engine::Other("MySQL")),
        "mongo" | "mongodb" => Some(Engine::Other("MongoDB")),
        "mssql" | "sqlserver" => Some(Engine::Other("SQL Server")),
        _ => None,
    })
}

fn engine_on_port(prefix: &str, port: &str) -> Option<Engine> {
    let is_a_database = prefix.contains("DB") || prefix.contains("DATABASE");
    match port.parse::<u16>().ok()? {
        5432..=5439 => Some(Engine::Postgres),
        // A compose file often moves the port a little, to keep clear of the machine's own server.
        5400..=5499 | 15432 | 54320..=54329 if is_a_database => Some(Engine::Postgres),
        6379 | 6380 => Some(Engine::Redis),
        3306 => Some(Engine::Other("MySQL")),
        27017 => Some(Engine::Other("MongoDB")),
        _ => None,
    }
}

impl Engine {
    /// The variable that holds its URL, unless the project names others.
    pub fn usual_variable(self) -> &'static str {
        if self == Self::Redis { "REDIS_URL" } else { "DATABASE_URL" }
    }
}

impl Address {
    /// What a variable gets that has no value to go by.
    pub fn usual(name: &str, engine: Engine) -> Self {
        let (scheme, database) =
            if engine == Engine::Redis { ("redis", "0") } else { ("postgresql", DEFAULT_DATABASE) };
        let form = Form::Url { scheme: scheme.into(), options: Vec::new() };
        Self { engine, names: vec![name.into()], databases: vec![database.into()], form }
    }

    pub fn in_url(name: &str, value: &str) -> Option<Self> {
        let url = URL.captures(value.trim())?;
        let engine = engine_named(&url["engine"])?;
        let part = |name: &str| url.name(name).map_or("", |part| part.as_str());
        let options = part("options").split('&').filter(|option| !option.is_empty() && !SERVER_OPTION.is_match(option));
        let form = Form::Url {
            scheme: part("scheme").replace("rediss", "redis").replace("+srv", ""),
            options: options.map(String::from).collect(),
        };
        let database = match part("database") {
            name if DATABASE_NAME.is_match(name) => Some(name),
            _ => (engine == Engine::Postgres).then_some(DEFAULT_DATABASE),
        };
        Some(Self { engine, names: vec![name.into()], databases: Vec::from_iter(database.map(String::from)), form })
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
                let url = format!("{scheme}://{login}{HOST}:{port}/{}{query}", self.databases.concat());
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
        let settings: Settings = settings.map(|(name, value)| (name.into(), value.into())).collect();
        let urls = settings.iter().filter_map(|(name, value)| Address::in_url(name, value));
        let changes = urls.chain(in_parts(&[&settings])).flat_map(|address| address.pointed_at(7, "pw"));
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
        assert_eq!(pointed("DB_HOST=db DB_USERNAME=me DB_ENGINE=django.db.backends.postgresql"), moved);
        assert_eq!(pointed("DB_PORT=3306 DB_CONNECTION=sqlite"), "");
        assert_eq!(pointed("DB_PORT=5455 DB_USERNAME=me"), moved);
        assert_eq!(pointed("REDIS_HOST=cache REDIS_PASSWORD=x"), "REDIS_HOST=127.0.0.1 REDIS_PASSWORD= REDIS_PORT=7");
    }

    #[test]
    fn the_ports_of_databases_are_the_usual_ones_and_those_in_settings() {
        let settings = [("A", "redis://:1@cache:7/2"), ("DB_PORT", "8"), ("B", "http://web:9"), ("WEB_PORT", "10")];
        let ports = ports(&[&settings.map(|(name, value)| (name.into(), value.into())).into()]);
        assert_eq!(Vec::from_iter(ports), [&[7, 8], &USUAL_PORTS[..]].concat());
    }

    #[test]
    fn other_settings_are_no_address() {
        assert_eq!(pointed("A=sqlite:///a.db B=https://example.invalid PORT=5432 WEB_PORT=8000 REPORT=5432"), "");
    }
}
