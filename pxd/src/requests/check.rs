//! `repo.check` judges a change that px did not make. It belongs to its connection, and ends when that closes.

use px_base::env::Env;
use px_base::secrets::without_values;
use px_judge::{Judgement, Recipe, Stage};
use px_proto::{
    CheckParams, CheckProgress, CheckProgressParams, Checked, Diffstat, Error, ErrorKind, Result, Rule, Unproven,
};
use px_workspace::exec;
use px_workspace::git::{CommitId, Repo, name_some};
use px_workspace::task::blocking;
use tokio_util::sync::CancellationToken;

use super::caller::{Caller, require_absolute};
use crate::config::settings::Settings;
use crate::session::ScratchWorktree;
use crate::state::Options;

/// The two commits to compare, and how to test them.
struct Change {
    repo: Repo,
    base: CommitId,
    head: CommitId,
    recipe: Recipe,
    notes: Vec<String>,
}

pub async fn check(caller: Caller, params: CheckParams) -> Result<Checked> {
    require_absolute(&params.cwd)?;
    let settings = caller.settings()?;
    let options = Options {
        allow_test_changes: params.allow_test_changes,
        require_proof: params.require_proof || settings.require_proof,
        ..Options::default()
    };
    let env = caller.client.env.clone();
    let change = blocking(move || Change::find(&params, &env)).await?;
    if change.base == change.head {
        return Ok(change.unchanged());
    }

    let cancel = caller.hub.shutdown.child_token();
    let judging = judge(&caller, &settings, &options, change, &cancel);
    let cancel_on_hang_up = async {
        caller.connection.lines.closed().await;
        cancel.cancel();
        std::future::pending().await
    };
    // As a task of the hub, it gets to remove its checkout before the daemon stops.
    tokio::select! {
        checked = caller.hub.tasks.track_future(judging) => checked,
        never = cancel_on_hang_up => never,
    }
}

pub async fn progress(caller: Caller, params: CheckProgressParams) -> Result<CheckProgress> {
    let mut activity = caller.connection.check_activity.subscribe();
    tokio::select! {
        Ok(activity) = activity.wait_for(|activity| *activity != params.after) => {
            Ok(CheckProgress { activity: activity.clone() })
        }
        () = caller.connection.lines.closed() => Err(Error::new(ErrorKind::Other, "the client has gone")),
        () = caller.connection.closing.cancelled() => Err(Error::new(ErrorKind::Other, "pxd is stopping")),
    }
}

async fn judge(
    caller: &Caller,
    settings: &Settings,
    options: &Options,
    mut change: Change,
    cancel: &CancellationToken,
) -> Result<Checked> {
    let announce =
        |name: &str, detail: &str| drop(caller.connection.check_activity.send_replace(format!("{name}: {detail}")));
    let Caller { hub, client, .. } = caller;
    let recipe = &change.recipe;
    announce("setup", &format!("a checkout of {:.8}", change.base));
    let mut scratch = ScratchWorktree::unlisted(hub, settings, &client.env, &change.repo, &change.base).await?;
    scratch.workdir.cancel = cancel.clone();

    let judged = async {
        let setup_notes = scratch.prepare(&client.env, recipe).await?;
        let gate = hub.services.gate(settings, &scratch.workdir, options).with_mutants(settings.mutants());
        let gate = gate.with_progress(|stage: Stage| {
            let (name, detail) = stage.describe();
            announce(name, &detail);
        });
        announce("baseline", &recipe.to_string());
        let baseline = gate.baseline(recipe, None).await?;
        announce("verify", &recipe.to_string());
        gate.switch(&change.head).await?;
        let judgement = gate.judge(recipe, &baseline).await?;

        let trees = (baseline.tree.clone(), judgement.tree.clone());
        let diff = scratch.workdir.git(move |workspace| workspace.diff(&trees.0, &trees.1)).await?;
        Ok((judgement, diff.diffstat, [setup_notes, baseline.notes].concat()))
    };
    let judged: Result<_> = judged.await;
    scratch.remove().await;

    let (judgement, diffstat, notes) = judged?;
    change.notes.extend(notes);
    if settings.sandbox.enabled && !exec::can_confine() {
        change.notes.push("this system gives px no sandbox, so the tests ran without one".into());
    }
    Ok(change.into_result(judgement, diffstat))
}

impl Change {
    /// Blocking.
    fn find(params: &CheckParams, env: &Env) -> Result<Self> {
        let repo = Repo::discover(&params.cwd, env)?;
        let name = params.rev.as_deref().unwrap_or("HEAD");
        let mut head = repo.resolve(name)?;
        let base = repo.fork_point(&head, name, params.base.as_deref())?;
        let mut notes = Vec::new();
        if params.rev.is_none() {
            head = repo.snapshot_dirty()?;
            let left_out = repo.beyond_a_snapshot()?;
            if !left_out.is_empty() {
                notes.push(format!("left out, as they are large or are repositories: {}", name_some(left_out)));
            }
        }
        repo.download_files(&base)?;
        repo.download_files(&head)?;
        let command = params.verify.as_deref().map(|command| without_values(command, env)).transpose()?;
        let folder = repo.folder_of(&params.cwd);
        let recipe = Recipe::find_for_change(&folder, command.as_deref(), &repo, [&base, &head], env);
        let recipe = recipe.map_err(|error| match error.kind {
            ErrorKind::Verify => error.hint("pass --verify 'make test', or commit .px/verify.toml to the base"),
            _ => error,
        })?;
        Ok(Self { repo, base, head, recipe, notes })
    }

    /// The result for no change at all, which needs no run.
    fn unchanged(self) -> Checked {
        Checked {
            base: self.base.to_string(),
            head: self.head.to_string(),
            verify: self.recipe.to_string(),
            verdict: Rule::Unchanged.verdict(),
            reason: Rule::Unchanged.to_string(),
            proof: px_verdict::unproven(Unproven::NoCodeChanged),
            notes: vec![format!("nothing has changed since {:.8}; --base names an earlier commit", self.base)],
            ..Checked::default()
        }
    }

    fn into_result(self, judgement: Judgement, diffstat: Diffstat) -> Checked {
        let Judgement { verdict, reason, tests, proof, mut notes, output, .. } = judgement;
        for note in self.notes {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        Checked {
            base: self.base.to_string(),
            head: self.head.to_string(),
            verify: self.recipe.to_string(),
            verdict,
            reason: reason.to_string(),
            tests,
            proof,
            notes,
            diffstat,
            output,
        }
    }
}
