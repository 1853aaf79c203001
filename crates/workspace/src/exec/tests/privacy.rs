//! Stores of credentials, and the network.

use std::net::TcpListener;

use super::*;

fn scene(settings: &str) -> Scene {
    let scene = Scene::with("checkout", "px", toml::from_str(settings).unwrap());
    for file in
        [".ssh/id", ".ssh/known_hosts", ".aws/credentials", ".config/gh/hosts.yml", "xdg/gh/hosts.yml", ".npmrc"]
    {
        let file = scene.home.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "hush").unwrap();
    }
    scene
}

fn as_setup(scene: &Scene, script: &str) -> Command {
    Command { access: Access::Install(vec![scene.worktree.clone()]), ..scene.command(script) }
}

#[tokio::test]
async fn stores_of_credentials_are_closed_to_all_but_setup() {
    if skipped_without(Feature::Landlock) {
        return;
    }
    let mut scene = scene("writable = ['~']");
    scene.env = scene.env.clone().with("XDG_CONFIG_HOME", scene.home.path().join("xdg").to_str().unwrap());
    for script in ["cat ~/.ssh/id", "cd; cat .aws/credentials", "cat ~/.config/gh/hosts.yml", "cat ~/xdg/gh/hosts.yml"]
    {
        let finished = scene.run(script).await;
        assert!(!finished.output.contains("hush"), "{script}");
        assert!(scene.shell.explain_denial(&finished.output).unwrap().contains("`readable`"), "{script}");
    }
    assert_eq!(scene.output("cat ~/.npmrc").await, "hush");
    assert_eq!(scene.finish(as_setup(&scene, "cat ~/.ssh/id")).await.output, "hush");
}

#[tokio::test]
async fn readable_opens_a_store_or_one_file_in_it_and_nothing_of_pxs_own() {
    if skipped_without(Feature::Landlock) {
        return;
    }
    let scene = scene("readable = ['~/.aws', '~/.ssh/known_hosts', '~/px', '~/px/key']");
    assert_eq!(scene.output("cat ~/.aws/credentials ~/.ssh/known_hosts").await, "hushhush");
    for script in ["cat ~/.ssh/id", "cat ~/px/key", "echo > ~/.aws/credentials"] {
        assert!(!scene.run(script).await.exit.success(), "{script}");
    }
}

#[tokio::test]
async fn without_the_network_only_setup_reaches_a_server_outside_the_session() {
    if skipped_without(Feature::Landlock) || skipped_without(Feature::UserNamespaces) {
        return;
    }
    let scene = scene("network = false");
    let outside = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(": > /dev/tcp/127.0.0.1/{}", outside.local_addr().unwrap().port());
    let refused = scene.run(&connect).await;
    assert!(scene.shell.explain_denial(&refused.output).unwrap().contains("`network = false`"));
    assert!(!scene.finish(Command { access: Access::ReadOnly, ..scene.command(&connect) }).await.exit.success());
    assert!(scene.finish(as_setup(&scene, &connect)).await.exit.success());
    assert_eq!(
        scene.output("tail -n +2 /proc/net/route | grep -v ^lo; id -u").await,
        format!("{}\n", nix::unistd::geteuid())
    );
    assert!(!scene.run("echo > $CHECKOUT/file").await.exit.success());
}

#[tokio::test]
async fn without_the_network_a_sessions_commands_still_share_loopback() {
    if skipped_without(Feature::UserNamespaces) {
        return;
    }
    let scene = scene("network = false");
    let serve = "import os, socket; s = socket.create_server(('127.0.0.1', 8000)); \
                 print(os.getpid(), file=open('up', 'w'), flush=True); s.accept()[0].send(b'hello'); s.accept()";
    scene.output(&format!("python3 -c \"{serve}\" &")).await;
    let server = scene.pid("up").await;
    assert_eq!(scene.output("cat < /dev/tcp/127.0.0.1/8000").await, "hello");
    scene.shell.kill_all().await;
    assert!(!is_alive(server));
}

#[test]
fn no_network_with_no_sandbox_is_refused() {
    let settings = toml::from_str("enabled = false\nnetwork = false").unwrap();
    assert!(PrivateNetwork::if_wanted(&settings).is_err_and(|error| error.message.contains("cannot be enforced")));
}
