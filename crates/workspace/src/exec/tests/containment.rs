//! Each test passes over what the kernel that it runs on cannot enforce.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use super::*;

impl Scene {
    /// Which of these paths a command with `access` can write.
    async fn writable<'a>(&self, access: Access, paths: &[&'a str]) -> Vec<&'a str> {
        let mut writable = Vec::new();
        for path in paths {
            let command = Command { access: access.clone(), ..self.command(&format!("echo x >> {path}")) };
            writable.extend(self.finish(command).await.exit.success().then_some(path));
        }
        writable
    }

    fn in_worktree(&self) -> Access {
        Access::Write(vec![self.worktree.clone()])
    }

    async fn explained(&self, script: &str) -> String {
        let finished = self.run(script).await;
        assert!(!finished.exit.success(), "{script}");
        self.shell.explain_denial(&finished.output).unwrap_or_else(|| panic!("{}", finished.output))
    }
}

const PLACES: [&str; 10] = [
    "file",
    "$TMPDIR/new",
    "~/.cache/new",
    "$CHECKOUT/file",
    "$CHECKOUT/new",
    "../other/file",
    "$STATE/config.toml",
    "$STATE/sessions/mine/logs/1.log",
    "~/.bashrc",
    "~/.cargo/config.toml",
];

#[tokio::test]
async fn each_access_writes_only_its_own_places() {
    if skipped_without(Feature::Landlock) {
        return;
    }
    let scene = Scene::new();
    assert_eq!(scene.writable(scene.in_worktree(), &PLACES).await, PLACES[..3]);
    assert_eq!(scene.writable(Access::ReadOnly, &PLACES).await, PLACES[1..3]);
    assert_eq!(scene.writable(Access::Write(vec![scene.sandbox.checkout.clone()]), &PLACES).await, PLACES[1..5]);
    assert_eq!(scene.writable(Access::Unconfined, &PLACES[..9]).await, PLACES[..9]);
    scene.output("mkdir a; ln file a/link; python3 -c 'import os; os.rename(\"file\", \"a/file\")'").await;
}

#[tokio::test]
async fn the_checkout_and_state_stay_closed_inside_an_open_folder() {
    if skipped_without(Feature::Landlock) {
        return;
    }
    let writable = ["~", "~/.cache/a/checkout", "~/.cache/px/worktrees"].map(PathBuf::from).into();
    let settings = SandboxSettings { writable, ..Default::default() };
    let scene = Scene::with(".cache/a/checkout", ".cache/px", settings);
    fs::create_dir(scene.home.path().join(".cache/pip")).unwrap();
    assert_eq!(scene.writable(scene.in_worktree(), &PLACES[..8]).await, PLACES[..2]);
    scene.output("touch ~/.cache/pip/new").await;
}

#[tokio::test]
async fn bundler_can_keep_its_index_but_not_change_its_settings() {
    if skipped_without(Feature::Landlock) {
        return;
    }
    let scene = Scene::new();
    fs::create_dir(scene.home.path().join(".bundle")).unwrap();
    assert_eq!(scene.output("mkdir ~/.bundle/cache/compact_index && echo made").await.trim(), "made");
    assert!(scene.explained("touch ~/.bundle/config").await.contains("`writable`"));
}

#[tokio::test]
async fn a_link_planted_in_a_cache_opens_nothing() {
    if skipped_without(Feature::Landlock) {
        return;
    }
    let mut scene = Scene::new();
    fs::create_dir(scene.home.path().join("documents")).unwrap();
    scene.env = scene.env.clone().with("PIP_CACHE_DIR", scene.home.path().join(".cache/pip").display().to_string());
    scene.output("rmdir ~/.cache/pip; ln -s ~/documents ~/.cache/pip").await;
    assert!(scene.explained("touch ~/documents/new").await.contains("`writable`"));
}

#[tokio::test]
async fn secrets_are_unreadable_even_inside_the_checkout() {
    if skipped_without(Feature::Landlock) {
        return;
    }
    let scene = Scene::with("checkout", "checkout/px", SandboxSettings::default());
    let script = "ln -s $STATE/key soft; ln $STATE/key hard; cat soft hard $STATE/{key,px.db,px.db-wal} $CHECKOUT/file";
    let access = Access::Write(vec![scene.sandbox.checkout.clone(), scene.worktree.clone()]);
    let output = scene.finish(Command { access, ..scene.command(script) }).await.output;
    assert!(output.ends_with("text") && !output.contains("secret"), "{output}");
    assert!(scene.explained("cat $STATE/key").await.contains("No setting"));
    scene.explained(&format!("cat /proc/{}/environ >/dev/null", Pid::this())).await;
}

#[tokio::test]
async fn settings_open_a_folder_or_turn_the_sandbox_off() {
    if skipped_without(Feature::Landlock) {
        return;
    }
    let settings: SandboxSettings = toml::from_str("writable = ['~/data']").unwrap();
    let scene = Scene::with("checkout", "px", settings);
    fs::create_dir(scene.home.path().join("data")).unwrap();
    scene.output("touch ~/data/new").await;
    let scene = Scene::with("checkout", "px", toml::from_str("enabled = false").unwrap());
    scene.output("touch ~/new").await;
    assert_eq!(scene.shell.explain_denial("Permission denied"), None);
    assert!(
        ["writeable = []", "writable = ['data']"].iter().all(|bad| toml::from_str::<SandboxSettings>(bad).is_err())
    );
}

#[tokio::test]
async fn only_its_own_and_listed_sockets_can_be_reached() {
    if skipped_without(Feature::LandlockSockets) {
        return;
    }
    let settings = SandboxSettings { sockets: vec!["~/db.sock".into(), "~/px".into()], ..Default::default() };
    let scene = Scene::with("checkout", "px", settings);
    let _listeners =
        ["db.sock", "other.sock", "px/pxd.sock"].map(|name| UnixListener::bind(scene.home.path().join(name)).unwrap());
    let connect = "python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'";
    scene.output(&format!("{connect} ~/db.sock")).await;
    scene.explained(&format!("{connect} $STATE/pxd.sock")).await;
    scene.explained(&format!("{connect} ~/other.sock")).await;
}

#[tokio::test]
async fn tmpdir_takes_sockets_and_is_in_no_repository() {
    if skipped_without(Feature::Landlock) {
        return;
    }
    let scene = Scene::with("checkout", &"long".repeat(40), SandboxSettings::default());
    trusted("git", &["init"], scene.home.path(), &scene.env, &[]).unwrap();
    let bind = "import socket as s, sys; a = s.socket(s.AF_UNIX); a.bind(sys.argv[1]); a.listen(); \
        s.socket(s.AF_UNIX).connect(sys.argv[1])";
    scene.output(&format!("cd $(mktemp -d) && python3 -c '{bind}' $PWD/s && ! git rev-parse --git-dir")).await;
}

#[tokio::test]
async fn a_command_can_signal_only_its_own_session() {
    if skipped_without(Feature::LandlockSignals) {
        return;
    }
    let scene = Scene::new();
    scene.output(&daemonise("pid")).await;
    let signal = format!("kill -0 {}", scene.pid("pid").await);
    scene.output(&signal).await;
    let other = Scene::shell(&scene.sandbox, "other").run(scene.command(&signal), &CancellationToken::new()).await;
    assert_eq!(other.unwrap().exit, Exit::Code(1));
    assert_eq!(scene.run("kill -0 $PPID").await.exit, Exit::Code(1));
}

#[tokio::test]
async fn git_reads_in_a_worktree_and_a_failed_add_says_what_to_do() {
    if skipped_without(Feature::Landlock) {
        return;
    }
    let scene = Scene::new();
    let setup = "git init && git add . && git -c user.name=A -c user.email=a@b commit -m a && \
        rm $STATE/worktrees/mine/file && git worktree add $STATE/worktrees/mine";
    assert!(trusted("sh", &["-c", setup], &scene.sandbox.checkout, &scene.env, &[]).unwrap().status.success());
    assert_eq!(scene.output("echo new > file; git status --short").await, " M file\n");
    for script in ["git add file", "git mv file moved", "git restore file", "git branch new"] {
        assert!(scene.explained(script).await.contains("git show HEAD:PATH"));
    }
    assert!(scene.explained("touch $CHECKOUT/file2").await.contains("user's checkout"));
}

#[tokio::test]
async fn a_guarded_port_is_closed_unless_the_server_is_the_commands_own() {
    if skipped_without(Feature::LandlockPorts) {
        return;
    }
    let scene = Scene::new();
    let [database, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [guarded, open] = [&database, &other].map(|server| server.local_addr().unwrap().port());
    let connect = |port| format!(": </dev/tcp/127.0.0.1/{port}");
    let surroundings = Surroundings { guarded_ports: [guarded].into(), ..Default::default() };
    scene.shell.set_surroundings(surroundings).await.unwrap();
    assert!(scene.explained(&connect(guarded)).await.contains(&format!("database server on port {guarded}")));
    scene.output(&connect(open)).await;

    drop(database);
    eventually(|| scene.shell.closed_ports(&[guarded].into()).is_empty().then_some(())).await;
    let restarted = eventually(|| TcpListener::bind(("127.0.0.1", guarded)).ok()).await;
    assert!(scene.explained(&connect(guarded)).await.contains(&format!("database server on port {guarded}")));

    drop(restarted);
    eventually(|| scene.shell.closed_ports(&[guarded].into()).is_empty().then_some(())).await;
    let serve = format!("exec socat TCP-LISTEN:{guarded},bind=127.0.0.1,reuseaddr,fork /dev/null");
    scene.shell.start(scene.command(&serve)).await.unwrap();
    eventually(|| std::net::TcpStream::connect(("127.0.0.1", guarded)).ok()).await;
    scene.output(&connect(guarded)).await;
}
