//! Secrets that come from files or from the verify command, and a system with no sandbox.

use std::os::unix::process::CommandExt;

use nix::libc;

use super::secrets::{PASSWORD, assert_nothing_leaked};
use super::*;
use crate::long::chat;

#[test]
fn a_password_that_is_only_in_a_settings_file_is_masked() {
    for (file, line) in [("api/.env", "DB_PASSWORD="), ("../home/.npmrc", "//npm.invalid/:_authToken=")] {
        let px = Px::quick([Reply::read(file), Reply::bash(&format!("cat {file}")), Reply::text("Seen.")]);
        px.repo.write(".git/info/exclude", ".env\n");
        px.repo.write(file, format!("{line}{PASSWORD}\n"));
        chat(&px, &[&format!("Is {PASSWORD} right?")]).ok();
        assert_contains(px.api.turns()[2].result(), &format!("{line}[secret:"));
        assert_nothing_leaked(&px);
    }
}

#[test]
fn a_secret_in_the_verify_command_reaches_the_tests_and_is_not_stored() {
    let mut px = fixer();
    let verify = format!("{CHECK} && test '{PASSWORD}' = \"$DB_PASSWORD\"");
    px.ctl(&["run", "Fix add.", "--verify", &format!("DB_PASSWORD={PASSWORD} make")]).refused("holds a secret");
    px.env.insert("DB_PASSWORD".into(), PASSWORD.into());
    px.run("Fix add.", &["--verify", &verify]).ended(Verdict::Passed);
    assert_nothing_leaked(&px);
}

/// Has the system call that Landlock starts with fail as on a kernel that lacks it, for this process and its children.
fn without_landlock() -> std::io::Result<()> {
    let step = |code: u32, skip: u8, k: u32| libc::sock_filter { code: code as u16, jt: 0, jf: skip, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_landlock_create_ruleset as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs()?;
    // SAFETY: `program` and its steps outlive the call, which copies them.
    nix::errno::Errno::result(unsafe {
        libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program)
    })?;
    Ok(())
}

#[test]
fn with_no_sandbox_a_run_is_refused_until_the_user_switches_it_off() {
    let px = fixer();
    let mut start = px.command(&["daemon", "start"]).into_command();
    // SAFETY: `without_landlock` only makes system calls.
    assert!(unsafe { start.pre_exec(without_landlock) }.output().unwrap().status.success());

    px.ctl(&["run", "Fix add.", "--verify", CHECK]).refused("gives px no sandbox");
    assert!(px.api.turns().is_empty());

    px.configure("[sandbox]\nenabled = false\n");
    checked(&px, &[]).ended(Verdict::Passed);
}
