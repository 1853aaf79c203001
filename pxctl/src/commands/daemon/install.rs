use std::path::{Path, PathBuf};

use px_client::{daemon_env, daemon_program};
use px_proto::{Context, Error, ErrorKind, Paths, Result};
use px_ui::report::Report;

const SOCKET_UNIT: &str = include_str!("../../../../systemd/pxd.socket");
const SERVICE_UNIT: &str = include_str!("../../../../systemd/pxd.service");

pub fn run(paths: &Paths) -> Result<Report> {
    let env = daemon_env(paths).into_iter().map(|(name, value)| format!("{name}={}", value.to_string_lossy()));
    let service = service_unit(&daemon_program()?, &env.collect::<Vec<_>>());
    let folder = unit_folder()?;
    let units = [(folder.join("pxd.socket"), socket_unit(&paths.socket)), (folder.join("pxd.service"), service)];
    for (file, text) in &units {
        let written = std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(file, text));
        written.context(ErrorKind::Storage, format!("cannot write {}", file.display()))?;
    }
    let [socket, service] = units.map(|(file, _)| file.display().to_string());
    let text = format!(
        "Wrote {socket}\nWrote {service}\n\nTo hand pxd over to systemd:
  pxctl daemon stop
  systemctl --user daemon-reload
  systemctl --user enable --now pxd.socket pxd.service
To keep jobs going after you log out:
  loginctl enable-linger"
    );
    Report::new(serde_json::json!({ "files": [socket, service] }), text)
}

fn unit_folder() -> Result<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let config = absolute("XDG_CONFIG_HOME").or_else(|| Some(absolute("HOME")?.join(".config")));
    let config = config.ok_or_else(|| Error::new(ErrorKind::Config, "you have no home folder").hint("set HOME"))?;
    Ok(config.join("systemd/user"))
}

fn socket_unit(socket: &Path) -> String {
    set(SOCKET_UNIT, "ListenStream", &socket.to_string_lossy().replace('%', "%%"))
}

fn service_unit(program: &Path, env: &[String]) -> String {
    let env: Vec<_> = env.iter().map(|assignment| quote(assignment)).collect();
    set(&set(SERVICE_UNIT, "ExecStart", &quote(&program.to_string_lossy())), "Environment", &env.join(" "))
}

fn set(unit: &str, key: &str, value: &str) -> String {
    let line = |line: &str| match line.split_once('=') {
        Some((name, _)) if name == key => format!("{key}={value}\n"),
        _ => format!("{line}\n"),
    };
    unit.lines().map(line).collect()
}

fn quote(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('%', "%%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_units_get_the_real_paths_in_systemds_spelling() {
        assert!(socket_unit(Path::new("/a b/5%/pxd.sock")).contains("\nListenStream=/a b/5%%/pxd.sock\n"));
        let service = service_unit(Path::new("/a b/pxd"), &["PX_HOME=/5% \"x\"".into(), "TZ=UTC".into()]);
        assert!(service.contains("\nExecStart=\"/a b/pxd\"\n"), "{service}");
        assert!(service.contains("\nEnvironment=\"PX_HOME=/5%% \\\"x\\\"\" \"TZ=UTC\"\n"), "{service}");
    }
}
