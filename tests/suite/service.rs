//! px as it is installed: the systemd units, activation, and the packaged programs.

use std::io::{self, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::{env, fs};

use crate::harness::*;

/// `scripts/check-install` runs this for the archive and for `cargo install`.
#[test]
#[ignore = "needs PX_INSTALLED, a folder with pxctl, pxd and pxweb"]
fn installed_programs_run_the_main_job() {
    let programs = PathBuf::from(env::var_os("PX_INSTALLED").expect("PX_INSTALLED is set"));
    let mut px = Px::new([Reply::bash("touch ~/escaped"), fix()]);
    // A static program has to look names up without the system's libraries.
    px.env.insert("DEEPSEEK_BASE_URL".into(), px.api.url().replace("127.0.0.1", "localhost"));
    let pxctl = |args: &[&str]| px.program(text(&programs.join("pxctl")), args);
    let run = pxctl(&["run", "Fix add."]).session().ended(Verdict::Passed);
    pxctl(&["apply", run.id()]).done().ok();
    assert_contains(&px.repo.show("main", "calc.py"), "a + b");
    let daemon = px.program("ps", &["-ww", "-o", "args=", "-p", &px.status().pid.to_string()]).done().ok();
    assert_contains(&daemon, text(&programs.canonicalize().unwrap().join("pxd")));
    assert_contains(px.api.turns()[1].result(), "Permission denied");

    let web = pxctl(&["web", "--no-open"]).spawn();
    until("the review page is served", || web.stdout().contains("http://127.0.0.1:"));
    let printed = web.stdout();
    let address =
        printed.split_once("http://").unwrap().1.split(['/', ' ', '\n', ',']).next().unwrap().trim_end_matches('.');
    let mut connection = TcpStream::connect(address).unwrap();
    write!(connection, "GET / HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").unwrap();
    assert_contains(&io::read_to_string(connection).unwrap(), "<title>");
}

mod systemd {
    use std::os::unix::net::{UnixDatagram, UnixStream};
    use std::path::Path;
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_shipped_units_verify() {
        verify(&Px::unscripted(), &Path::new(env!("CARGO_MANIFEST_DIR")).join("systemd"));
    }

    #[test]
    fn the_installed_units_verify_and_name_this_px() {
        let px = Px::unscripted();
        let home = px.path("a 5% home");
        px.command(&["daemon", "install"]).env("PX_HOME", &home).done().ok();
        let folder = px.home.join(".config/systemd/user");
        verify(&px, &folder);

        let [socket, service] =
            ["pxd.socket", "pxd.service"].map(|unit| fs::read_to_string(folder.join(unit)).unwrap());
        let home = text(&home).replace('%', "%%");
        assert_contains(&socket, &format!("\nListenStream={home}/pxd.sock\n"));
        assert_contains(&service, &format!("\"PX_HOME={home}\""));
        assert_contains(&service, &format!("\nExecStart=\"{}\"\n", env!("CARGO_BIN_EXE_pxd")));
    }

    #[test]
    fn the_first_client_activates_a_daemon_that_says_it_is_ready() {
        let px = Px::quick([Reply::bash("env"), fix()]);
        let manager = UnixDatagram::bind(px.path("notify")).unwrap();
        manager.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let activator = activate(&px);

        let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
        let mut message = [0; 256];
        let length = manager.recv(&mut message).unwrap();
        assert_contains(&String::from_utf8_lossy(&message[..length]), "READY=1");
        let prompt = &px.api.turns()[1].prompt;
        assert!(!prompt.contains("LISTEN_FDS") && !prompt.contains("NOTIFY_SOCKET"), "{prompt}");
        assert_eq!((px.status().socket, px.show(run.id()).state), (px.paths.socket.clone(), State::Ended));

        px.ctl(&["daemon", "stop"]).ok();
        assert_eq!(activator.wait().exit, 0, "the activated process was the daemon, and stopped cleanly");
        assert!(px.paths.socket.exists(), "the socket is systemd's, and must stay for the next activation");
        assert!(UnixStream::connect(&px.paths.socket).is_err());
    }

    /// Listens as `pxd.socket` would, and becomes pxd at the first connection.
    fn activate(px: &Px) -> Running {
        fs::create_dir_all(&px.paths.state).unwrap();
        let own = ["HOME", "PX_HOME", "PX_CLOCK_FILE", "NOTIFY_SOCKET"].map(|name| ["--setenv", name]);
        let args = [own.as_flattened(), &["--listen", text(&px.paths.socket), env!("CARGO_BIN_EXE_pxd")]].concat();
        let activator = px.program("systemd-socket-activate", &args).env("NOTIFY_SOCKET", px.path("notify")).spawn();
        until("the socket is there", || activator.stderr().contains("Listening on"));
        activator
    }

    /// A setting that systemd does not understand is only a warning, so none may name these units.
    #[track_caller]
    fn verify(px: &Px, folder: &Path) {
        let [socket, service] = ["pxd.socket", "pxd.service"].map(|unit| folder.join(unit));
        let analyze = px.program("systemd-analyze", &["--user", "verify", text(&socket), text(&service)]);
        let done = analyze.env("XDG_RUNTIME_DIR", &px.home).done();
        assert!(!done.stderr.contains("pxd."), "{}", done.stderr);
        done.ok();
    }
}
