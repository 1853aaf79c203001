//! Decides which server each address leads to, and how those servers start.

use std::collections::BTreeSet;
use std::fmt;

use px_proto::{Error, Result};
use px_workspace::exec::{Service, Shell};
use serde::{Deserialize, Serialize};

use super::Record;
use super::addresses::{Address, DEFAULT_DATABASE, Engine, HOST, Settings, USER};
use super::declared::{self, DATA, Declared, PASSWORD, PORT, Services};

/// A withheld address leads here, where nothing listens.
const NO_PORT: u16 = 1;
const PORT_IS_OPEN: &str = r#": <"/dev/tcp/localhost/$PX_PORT""#;
const POSTGRES_IS_READY: &str = r#"grep -q '^ready' "$PX_DATA/cluster/postmaster.pid""#;
const START_POSTGRES: &str = include_str!("postgres.sh");
const START_REDIS: &str = r#"server=$(command -v redis-server || command -v valkey-server) ||
  { echo "Redis is not installed"; exit 127; }
exec "$server" --bind 127.0.0.1 --port "$PX_PORT" --dir "$PX_DATA""#;

pub struct Router<'a> {
    shell: &'a Shell,
    services: &'a Services,
    record: &'a Record,
    servers: Vec<Server>,
    /// The variables that `[services]` sets.
    pub declared: Settings,
    pub withheld: BTreeSet<Withheld>,
}

/// An address that px keeps from the commands.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Withheld {
    pub names: Vec<String>,
    why: String,
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "px withholds {}, as {}", self.names.join(", "), self.why)
    }
}

struct Server {
    name: String,
    settings: Declared,
    port: u16,
    databases: BTreeSet<String>,
    is_declared: bool,
}

impl<'a> Router<'a> {
    /// A declared URL takes its driver and its database from the value that it has among `known`.
    pub fn new(shell: &'a Shell, services: &'a Services, record: &'a Record, known: &Settings) -> Result<Self> {
        let mut router =
            Self { shell, services, record, servers: Vec::new(), declared: Settings::new(), withheld: BTreeSet::new() };
        for (name, settings) in services.private() {
            let mut server = router.new_server(name, settings.clone(), true)?;
            for address in declared_addresses(settings, known) {
                router.declared.extend(server.admit(&address, &record.password));
            }
            for (variable, value) in &settings.env {
                let value = declared::filled(value, &router.own_variables(&server)).map_err(Error::usage)?;
                router.declared.insert(variable.clone(), value);
            }
            router.servers.push(server);
        }
        Ok(router)
    }

    /// The settings that keep `address` from leading to a server of the user's. There are none if it may.
    pub fn redirect(&mut self, mut address: Address) -> Result<Settings> {
        let is_declared =
            !address.names.is_empty() && address.names.iter().all(|name| self.declared.contains_key(name));
        if is_declared || address.names.iter().any(|name| self.services.shares(name)) {
            return Ok(Settings::new());
        }
        let declares_postgres = self.services.private().any(|(_, service)| service.engine() == Some(Engine::Postgres));
        if address.engine == Engine::Unknown && declares_postgres {
            address.engine = Engine::Postgres;
        }
        let record = self.record;
        match self.server_for(address.engine)? {
            Ok(server) => Ok(server.admit(&address, &record.password)),
            Err(why) => {
                let nowhere = address.pointed_at(NO_PORT, "withheld");
                self.withheld.insert(Withheld { names: nowhere.keys().cloned().collect(), why });
                Ok(nowhere)
            }
        }
    }

    /// The same for each URL among `settings`.
    pub fn redirect_urls(&mut self, settings: &Settings) -> Result<Settings> {
        let mut values = Settings::new();
        for address in settings.iter().filter_map(|(name, value)| Address::in_url(name, value)) {
            values.extend(self.redirect(address)?);
        }
        Ok(values)
    }

    /// The variables that lead a PostgreSQL client with no settings to the private server. Beside a shared service,
    /// they could mislead that one's clients.
    pub fn client_defaults(&self) -> Settings {
        let server = self.servers.iter().find(|server| server.settings.engine() == Some(Engine::Postgres));
        let Some(server) = server.filter(|_| !self.services.has_shared()) else { return Settings::new() };
        let port = server.port.to_string();
        let defaults = [
            ("PGHOST", HOST),
            ("PGPORT", &port),
            ("PGUSER", USER),
            ("PGPASSWORD", &self.record.password),
            ("PGSSLMODE", "disable"),
        ];
        defaults.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Those that px knows come first, as the project's own may need them.
    pub fn services(&self) -> Vec<Service> {
        let mut services: Vec<Service> = self.servers.iter().map(|server| self.service(server)).collect();
        services.sort_by_key(|service| !service.serves_setup);
        services
    }

    pub fn undeclared_services(&self) -> Vec<Service> {
        self.servers.iter().filter(|server| !server.is_declared).map(|server| self.service(server)).collect()
    }

    /// The inner error says why there is none.
    fn server_for(&mut self, engine: Engine) -> Result<Result<&mut Server, String>> {
        if let Some(at) = self.servers.iter().position(|server| server.settings.engine() == Some(engine)) {
            return Ok(Ok(&mut self.servers[at]));
        }
        let (name, kind) = match engine {
            Engine::Postgres => ("PostgreSQL", declared::Kind::Postgres),
            Engine::Redis => ("Redis", declared::Kind::Redis),
            Engine::Other(name) => return Ok(Err(format!("it cannot start a private {name} server by itself"))),
            Engine::Unknown => return Ok(Err("it cannot tell which kind of server to start for them".into())),
        };
        if let Some(Some(why)) = self.record.tried.get(name) {
            return Ok(Err(format!("a private {name} server did not start: {why}")));
        }
        let server = self.new_server(name, Declared { kind: Some(kind), ..Declared::default() }, false)?;
        Ok(Ok(self.servers.push_mut(server)))
    }

    fn new_server(&self, name: &str, settings: Declared, is_declared: bool) -> Result<Server> {
        let port = self.shell.service_port(&format!("{} {name}", self.record.password))?;
        Ok(Server { name: name.into(), settings, port, databases: [DEFAULT_DATABASE.into()].into(), is_declared })
    }

    fn own_variables(&self, server: &Server) -> Vec<(&'static str, String)> {
        let data = self.shell.service_folder(&server.name).to_string_lossy().into_owned();
        vec![(PORT, server.port.to_string()), (DATA, data), (PASSWORD, self.record.password.clone())]
    }

    fn service(&self, server: &Server) -> Service {
        let settings = &server.settings;
        let mut variables = self.own_variables(server);
        let mut ready = settings.ready.clone().filter(|ready| !ready.trim().is_empty()).unwrap_or(PORT_IS_OPEN.into());
        let start = match settings.engine() {
            Some(Engine::Postgres) => {
                let to_create = server.databases.iter().filter(|name| *name != "postgres");
                variables.push(("PX_DATABASES", to_create.cloned().collect::<Vec<_>>().join(" ")));
                ready = format!("{POSTGRES_IS_READY} && {ready}");
                START_POSTGRES.into()
            }
            Some(_) => START_REDIS.into(),
            None => settings.start.clone().unwrap_or_default(),
        };
        Service { name: server.name.clone(), start, ready, variables, serves_setup: settings.kind.is_some() }
    }
}

impl Server {
    /// Takes on the address's database, and returns the settings that lead to it here.
    fn admit(&mut self, address: &Address, password: &str) -> Settings {
        self.databases.extend(address.databases.clone());
        address.pointed_at(self.port, password)
    }
}

fn declared_addresses(service: &Declared, known: &Settings) -> Vec<Address> {
    let Some(engine) = service.engine() else { return Vec::new() };
    let usual = [engine.usual_variable().to_owned()];
    let names = if service.url.is_empty() && service.env.is_empty() { &usual[..] } else { &service.url };
    let address = |name: &String| {
        let written = known.get(name).and_then(|value| Address::in_url(name, value));
        written.filter(|address| address.engine == engine).unwrap_or_else(|| Address::usual(name, engine))
    };
    names.iter().map(address).collect()
}
