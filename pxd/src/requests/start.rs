//! Starts a session. All that can be checked at once is checked before anything is stored.

use std::sync::Arc;

use base64::Engine;
use px_proto::{Context, Error, ErrorKind, Image, Kind, Mode, Result, Session, SessionId, StartParams, State};

use crate::agent::MAX_IMAGES;
use crate::base::clock;
use crate::base::env::Env;
use crate::base::task::blocking;
use crate::base::text::one_line;
use crate::config::settings::Settings;
use crate::model::credentials::{Client, Credentials, StoredEnv};
use crate::prompt::{Model, Prefix};
use crate::session::{self, Hub};
use crate::store::{Cursor, Job, Prompt, Record, Worktree};
use crate::tools::image_url;
use crate::verify::Recipe;
use crate::work::attachment;
use crate::workspace::{CommitId, Repo};

const MAX_ATTEMPTS: u32 = 16;

/// What the repository says about a start.
struct Survey {
    repo: Repo,
    /// None when the session works in place.
    start: Option<CommitId>,
    recipe: Option<Recipe>,
    left_out: Vec<String>,
}

pub async fn start(hub: &Arc<Hub>, client: &Client, params: StartParams) -> Result<Session> {
    check(&params)?;
    let (store, settings) = (&hub.services.store, Settings::load(&hub.services.home)?);
    let prefix = settings.prefix(params.lane.unwrap_or(settings.lane));
    let task = params.task.clone().map(|text| prompt(text, &params.images, &prefix.model)).transpose()?;
    let (asked, env) = (params.clone(), client.env.clone());
    let survey = blocking(move || survey(&asked, &env)).await?;
    let credentials = client.credentials(&hub.services.home, &settings)?;
    let after = params.after.as_ref().map(|id| predecessor(hub, id, &survey.repo)).transpose()?;

    let mut record = Record {
        id: hub.new_id(),
        kind: params.kind,
        title: task.as_ref().map(title).unwrap_or_default(),
        created_at: clock::millis(),
        repo: survey.repo.root().into(),
        job: Job {
            detached: params.detach,
            off_peak: params.off_peak,
            allow_test_changes: params.allow_test_changes,
            apply: params.apply,
            after,
            ..Job::default()
        },
        endpoint: credentials.endpoint.url().into(),
        key: credentials.endpoint.fingerprint(),
        budget: params.budget.unwrap_or(settings.budget()),
        turn_limit: params.max_turns.unwrap_or(settings.max_turns()),
        state: if task.is_some() { State::Queued } else { State::Idle },
        cursor: first_cursor(hub, &prefix)?,
        inbox: task.into_iter().collect(),
        ..Record::default()
    };
    record.worktree = survey.start.map(|start| worktree(hub, &record, start, params.dirty));

    let children = make_children(hub, &mut record, &params, &settings)?;

    if let Some(recipe) = &survey.recipe {
        for session in children.iter().chain([&record]) {
            store.attach(&session.id, attachment::RECIPE, recipe)?;
        }
    }
    keep_environment(hub, &record, &credentials)?;
    let child_ids: Vec<_> = children.iter().map(|child| child.id.clone()).collect();
    let live = hub.create_with(record, children)?;
    for id in child_ids.iter().chain([&live.journal.id]) {
        hub.session(id)?.hold(credentials.clone(), Some(params.mcp_servers.clone()));
    }
    if let [first, ..] = survey.left_out.as_slice() {
        let others = match survey.left_out.len() - 1 {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let hint = if params.dirty {
            "--dirty skips large files and nested repositories; `copy` in .px/verify.toml supplies them"
        } else {
            "--dirty includes it"
        };
        live.journal.notice(format!("your uncommitted work is left out: {first}{others}"), Some(hint))?;
    }
    if !live.at_rest() {
        session::launch(hub, &live);
    }
    session::view(hub, &live)
}

fn check(params: &StartParams) -> Result<()> {
    let run = params.kind == Kind::Run;
    let run_only = params.plan_first || params.apply || params.after.is_some() || params.best_of.is_some();
    let starts = [params.base.is_some(), params.dirty, params.after.is_some()].into_iter().filter(|&set| set).count();
    let many = params.best_of.is_some_and(|count| count > 1);
    let faults = [
        (!params.cwd.is_absolute(), "`cwd` is missing or relative", "give an absolute path in the repository"),
        (params.kind == Kind::Plan, "a planner cannot be started alone", "start a run with `plan_first`"),
        (run && params.task.is_none(), "a run needs a task", "say what to do, as in \"fix the failing tests\""),
        (!run && run_only, "plan_first, apply, after and best_of are for runs", "leave them out of a chat"),
        (!run && !params.worktree && starts > 0, "a chat in place starts from your checkout", "add --worktree"),
        (starts > 1, "--base, --dirty and --after each say where to start", "give one of them"),
        (params.max_turns == Some(0), "--max-turns 0 allows no turn", "give 1 or more"),
        (
            params.best_of.is_some_and(|count| !(1..=MAX_ATTEMPTS).contains(&count)),
            "--best-of is out of range",
            "give 1 to 16",
        ),
        (many && params.plan_first, "--plan-first would give every attempt the same plan", "give it or --best-of"),
    ];
    faults.into_iter().find(|(wrong, ..)| *wrong).map_or(Ok(()), |(_, why, hint)| Err(Error::usage(why).hint(hint)))
}

fn survey(params: &StartParams, env: &Env) -> Result<Survey> {
    let repo = Repo::discover(&params.cwd, env)?;
    if params.kind == Kind::Chat && !params.worktree {
        let recipe = params.verify.as_deref().map(|flag| Recipe::find(Some(flag), &repo, &repo.resolve("HEAD")?, env));
        return Ok(Survey { recipe: recipe.transpose()?, repo, start: None, left_out: Vec::new() });
    }
    let start =
        if params.dirty { repo.snapshot_dirty()? } else { repo.resolve(params.base.as_deref().unwrap_or("HEAD"))? };
    let recipe = match Recipe::find(params.verify.as_deref(), &repo, &start, env) {
        Err(error) if params.kind == Kind::Chat && error.kind == ErrorKind::Verify => None,
        found => Some(found?),
    };
    let mut left_out = if params.dirty { repo.beyond_a_snapshot()? } else { repo.uncommitted()? };
    left_out.retain(|path| !path.starts_with(".px/"));
    Ok(Survey { repo, start: Some(start), recipe, left_out })
}

fn predecessor(hub: &Hub, id: &SessionId, repo: &Repo) -> Result<SessionId> {
    let record = hub.session(id)?.journal.record();
    if record.kind == Kind::Run && record.repo == repo.root() {
        return Ok(record.id);
    }
    Err(Error::usage(format!("session {id} is not a run in this repository")).hint("`pxctl ls` lists the runs"))
}

fn first_cursor(hub: &Hub, prefix: &Prefix) -> Result<Cursor> {
    hub.services.store.save_prefix(prefix, clock::millis())?;
    Ok(Cursor { model: prefix.model.clone(), prefix: prefix.hash.clone(), ..Cursor::default() })
}

/// The planner or the attempts that the job asks for.
fn make_children(hub: &Hub, job: &mut Record, params: &StartParams, settings: &Settings) -> Result<Vec<Record>> {
    if params.plan_first {
        let cursor = first_cursor(hub, &settings.prefix(settings.planner_lane()))?;
        let mut planner = Record { kind: Kind::Plan, mode: Mode::Plan, cursor, ..child(hub, job, 0) };
        planner.job.after = None;
        job.job.planner = Some(planner.id.clone());
        return Ok(vec![planner]);
    }
    let count = params.best_of.filter(|&count| count > 1).unwrap_or(0);
    let attempts: Vec<_> = (0..count).map(|attempt| child(hub, job, attempt)).collect();
    job.job.attempts = attempts.iter().map(|attempt| attempt.id.clone()).collect();
    Ok(attempts)
}

fn child(hub: &Hub, parent: &Record, attempt: u32) -> Record {
    let job = Job { parent: Some(parent.id.clone()), attempt, apply: false, ..parent.job.clone() };
    let mut child = Record { id: hub.new_id(), job, ..parent.clone() };
    child.worktree = parent.worktree.clone().map(|own| worktree(hub, &child, own.start, own.dirty));
    child
}

/// Names a worktree and its branch. They are made when the session first works.
pub fn worktree(hub: &Hub, record: &Record, start: CommitId, dirty: bool) -> Worktree {
    let words = record.title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String = words.take(4).map(|word| format!("{:.12}-", word.to_lowercase())).collect();
    let (path, branch) = (hub.services.home.worktree(&record.id), format!("px/{slug}{}", record.id));
    Worktree {
        path,
        branch,
        start,
        dirty,
        committed: None,
        applied: false,
        landed: None,
        discarded: false,
        saved_as: None,
    }
}

/// A run may have to go on after a restart, when no client is there. A chat never does.
pub fn keep_environment(hub: &Hub, record: &Record, credentials: &Credentials) -> Result<()> {
    if record.kind == Kind::Chat {
        return Ok(());
    }
    hub.services.store.attach(&record.id, attachment::ENVIRONMENT, &StoredEnv::new(&credentials.env))
}

pub fn title(prompt: &Prompt) -> String {
    one_line(&prompt.text, 120)
}

pub fn prompt(text: String, images: &[Image], model: &Model) -> Result<Prompt> {
    if text.trim().is_empty() && images.is_empty() {
        return Err(Error::usage("the message is empty").hint("say what to do"));
    }
    if !images.is_empty() && !model.images {
        let message = format!("{}, on the {} lane, cannot see images", model.id, model.lane);
        return Err(Error::usage(message).hint("use the fast, think or max lane, or leave the image out"));
    }
    if images.len() > MAX_IMAGES {
        return Err(Error::usage(format!("a message takes up to {MAX_IMAGES} images")).hint("send the rest afterwards"));
    }
    let url = |image: &Image| {
        let bytes = base64::engine::general_purpose::STANDARD.decode(&image.data);
        let url = image_url(&bytes.context(ErrorKind::Usage, "an image is not in base64")?);
        url.map_err(|why| Error::usage(why).hint("give a PNG, JPEG, GIF or WebP file of up to 5 MB"))
    };
    Ok(Prompt { text, images: images.iter().map(url).collect::<Result<_>>()? })
}
