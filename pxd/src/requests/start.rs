//! `session.start`. All that can be checked at once is checked before anything is stored.

use std::path::PathBuf;

use px_proto::{Error, ErrorKind, Kind, Mode, Result, Session, SessionId, StartParams};

use super::caller::Caller;
use super::message::prompt;
use crate::config::settings::Settings;
use crate::plan::Plan;
use crate::session::{self, Handle, Hub};
use crate::state::{Files, Goal, Issue, Limits, NewSession, Options, Prompt, Role};
use crate::store::attachment;
use px_base::env::Env;
use px_base::secrets::without_values;
use px_judge::Recipe;
use px_workspace::exec;
use px_workspace::exec::Seal;
use px_workspace::git::{CommitId, Destination, Repo};
use px_workspace::task::blocking;

const MAX_ATTEMPTS: u32 = 16;
const NO_COMMAND: &str = "pass --verify 'make test', or write commands = [\"make test\"] in .px/verify.toml; \
                          for a project with no tests, pass --no-verify";

/// What the repository says about a start.
struct Survey {
    repo: Repo,
    /// The folder that it was asked for in, relative to the root.
    folder: String,
    /// None when the session works in place.
    start: Option<CommitId>,
    recipe: Option<Recipe>,
    seal: Option<Seal>,
    /// Where the result is to be applied, if it is.
    destination: Option<Destination>,
}

/// Where a session's task comes from.
pub enum Source {
    Client,
    Eval(Box<Sealed>),
    Issue(Issue),
}

/// What an eval decides for its runs, and no client can ask for.
pub struct Sealed {
    pub recipe: Recipe,
    pub seal: Seal,
    /// The repository that the task comes from.
    pub origin: PathBuf,
}

pub async fn start(caller: Caller, params: StartParams) -> Result<Session> {
    match params.issue {
        Some(number) => super::sync::start_by_hand(caller, params, number).await,
        None => start_with(caller, params, Source::Client).await,
    }
}

pub async fn start_with(caller: Caller, mut params: StartParams, source: Source) -> Result<Session> {
    let (sealed, issue) = match source {
        Source::Client => (None, None),
        Source::Eval(sealed) => (Some(*sealed), None),
        Source::Issue(issue) => (None, Some(issue)),
    };
    check(&params)?;
    let hub = &caller.hub;
    let settings = caller.settings()?;
    if params.ask && !(settings.sandbox.enabled && exec::can_confine()) {
        let message = "without the sandbox, px cannot keep a question from changing your checkout";
        return Err(Error::usage(message).hint("`pxctl doctor` says why it is off; `pxctl run` works in a copy"));
    }
    session::require_sandbox(&settings)?;
    let usual_lane = if params.ask && params.split { settings.planner_lane() } else { settings.lane() };
    let prefix = settings.prefix(params.lane.unwrap_or(usual_lane));
    params.verify = params.verify.map(|command| without_values(&command, &caller.client.env)).transpose()?;
    let origin = sealed.as_ref().map(|sealed| sealed.origin.clone());
    let (asked, env) = (params.clone(), caller.client.env.clone());
    let survey = blocking(move || survey(&asked, sealed, &env)).await?;
    let credentials = caller.credentials(&settings)?;
    let secrets = px_ecosystems::with_secrets_of(credentials.env.clone(), survey.repo.root()).secrets().clone();
    let task = params.task.as_ref().map(|text| prompt(text, &params.images, &prefix.model, &secrets));
    let task = task.transpose()?;

    let id = hub.new_id();
    let mut title = task.as_ref().map(Prompt::title).unwrap_or_default();
    if params.plan {
        title = title.trim_start_matches(['#', ' ']).trim_end_matches(" …").into();
    }
    let mut new = NewSession {
        files: match survey.start.clone() {
            Some(start) => session::plan_worktree(hub, &id, &title, start, params.dirty),
            None => Files::InPlace { start_tree: None },
        },
        id,
        title,
        repo: survey.repo.root().into(),
        role: match params.kind {
            Kind::Chat => Role::Chat,
            _ if params.ask => Role::Question,
            _ => Role::run(None),
        },
        options: Options { origin, ..options(hub, &params, &settings, &survey, issue)? },
        key: Some(session::key(&credentials)),
        limits: Limits {
            budget: params.budget.unwrap_or(settings.budget()),
            turns: params.max_turns.unwrap_or(settings.max_turns()),
        },
        mode: if params.ask { Mode::Plan } else { Mode::Edit },
        goal: None,
        cursor: session::first_cursor(hub, &prefix)?,
        inbox: task.into_iter().collect(),
    };
    let children = make_children(hub, &mut new, &params, &settings)?;
    if let Some(recipe) = &survey.recipe {
        for session in children.iter().chain([&new]) {
            hub.services.store.attach(&session.id, attachment::RECIPE, recipe)?;
        }
    }
    session::keep_environment(hub, &new.id, params.kind, &credentials)?;

    // A job that may wait has no branch yet, so nothing else keeps git from pruning its start.
    let may_wait = params.detach || params.off_peak || params.kind == Kind::Chat;
    if let Some(start) = survey.start.clone().filter(|_| may_wait || params.dirty) {
        let (repo, id) = (survey.repo.clone(), new.id.clone());
        blocking(move || repo.keep(&id, "start", &start)).await?;
    }
    let job = hub.create(new, children)?;
    job.set_credentials(credentials);
    // If this fails, the goal's task tries again, and ends with the reason.
    if let Err(error) = session::plan_steps(hub, &*job.lock().await) {
        tracing::warn!(%error, "a goal's steps were not made");
    }
    for session in hub.children(&job)?.iter().chain([&job]) {
        let session = session.lock().await;
        session.set_client_servers(params.mcp_servers.clone());
        if !session.at_rest() {
            session::launch(hub, &session);
        }
    }
    // Git is slow to list a large checkout's changes, and the job has no need to wait for that.
    if survey.start.is_some()
        && survey.seal.is_none()
        && let Err(error) = warn_of_uncommitted_work(&job, survey.repo, params.dirty).await
    {
        tracing::warn!(%error, "the checkout's uncommitted work was not listed");
    }
    session::view(hub, &job)
}

fn check(params: &StartParams) -> Result<()> {
    let run = params.kind == Kind::Run;
    let flags = params.plan
        || params.plan_first
        || params.apply
        || params.test_first
        || params.require_proof
        || params.no_verify;
    let run_only = flags || params.after.is_some() || params.best_of.is_some() || params.retries.is_some();
    let starts = [params.base.is_some(), params.dirty, params.after.is_some()].into_iter().filter(|&set| set).count();
    let many = params.best_of.is_some_and(|count| count > 1);
    let goal = params.plan || params.split;
    let needs_a_pass = goal || many || params.apply || params.test_first || params.require_proof;
    let faults = [
        (!params.cwd.is_absolute(), "`cwd` is missing or relative", "give an absolute path in the repository"),
        (params.kind == Kind::Plan, "a planner cannot be started alone", "start a run with `plan_first`"),
        (run && params.task.is_none(), "a run needs a task", "say what to do, as in \"fix the failing tests\""),
        (
            !run && (run_only || goal),
            "a chat takes none of the options that are for runs",
            "leave them out, or start a run",
        ),
        (
            params.ask && (!run || run_only || starts > 0 || params.verify.is_some()),
            "a question only reads your checkout",
            "leave out the options that are for runs and chats",
        ),
        (!run && !params.worktree && starts > 0, "a chat in place starts from your checkout", "add --worktree"),
        (starts > 1, "--base, --dirty and --after each say where to start", "give one of them"),
        (
            params.no_verify && params.verify.is_some(),
            "--verify and --no-verify contradict each other",
            "give one of them",
        ),
        (
            params.no_verify && needs_a_pass,
            "with --no-verify no result passes, and goals, --apply, --best-of, --test-first and --require-proof need a pass",
            "leave those out; `pxctl apply ID` lands the result once you have read it",
        ),
        (params.max_turns == Some(0), "--max-turns 0 allows no turn", "give 1 or more"),
        (
            params.best_of.is_some_and(|count| !(1..=MAX_ATTEMPTS).contains(&count)),
            "--best-of is out of range",
            "give 1 to 16",
        ),
        (params.retries.is_some_and(|count| count >= MAX_ATTEMPTS), "--retries is out of range", "give 0 to 15"),
        (
            many && params.retries.is_some_and(|count| count > 0),
            "--best-of makes all its attempts at once",
            "give it or --retries",
        ),
        (many && params.plan_first, "--plan-first would give every attempt the same plan", "give it or --best-of"),
        (params.plan && params.split, "--plan and --split each give the steps", "give one of them"),
        (goal && (many || params.plan_first), "a goal takes neither --best-of nor --plan-first", "leave that out"),
    ];
    faults.into_iter().find(|(wrong, ..)| *wrong).map_or(Ok(()), |(_, why, hint)| Err(Error::usage(why).hint(hint)))
}

fn survey(params: &StartParams, sealed: Option<Sealed>, env: &Env) -> Result<Survey> {
    let repo = Repo::discover(&params.cwd, env)?;
    let folder = repo.folder_of(&params.cwd);
    if params.ask || (params.kind == Kind::Chat && !params.worktree) {
        let recipe = params.verify.as_deref().map(|flag| Recipe::find(Some(flag), &repo, &repo.resolve("HEAD")?, env));
        return Ok(Survey { recipe: recipe.transpose()?, repo, folder, start: None, seal: None, destination: None });
    }
    let start =
        if params.dirty { repo.snapshot_dirty()? } else { repo.resolve(params.base.as_deref().unwrap_or("HEAD"))? };
    if let Some(Sealed { recipe, seal, .. }) = sealed {
        let recipe = Some(recipe);
        return Ok(Survey { repo, folder, start: Some(start), recipe, seal: Some(seal), destination: None });
    }
    let found = match params.no_verify {
        true => Recipe::without_commands(&repo, &start),
        false => Recipe::find_in(&folder, params.verify.as_deref(), &repo, &start, env),
    };
    let recipe = match found {
        Err(error) if params.kind == Kind::Chat && error.kind == ErrorKind::Verify => None,
        Err(error) if error.kind == ErrorKind::Verify => return Err(error.hint(NO_COMMAND)),
        found => Some(found?),
    };
    let destination = params.apply.then(|| repo.destination()).transpose()?;
    Ok(Survey { repo, folder, start: Some(start), recipe, seal: None, destination })
}

fn options(
    hub: &Hub,
    params: &StartParams,
    settings: &Settings,
    survey: &Survey,
    issue: Option<Issue>,
) -> Result<Options> {
    let works_alone = params.kind == Kind::Run && !params.ask && params.best_of.is_none_or(|count| count == 1);
    let retries = params.retries.unwrap_or(settings.retries(params.detach)).min(MAX_ATTEMPTS - 1);
    Ok(Options {
        folder: survey.folder.clone(),
        detached: params.detach,
        off_peak: params.off_peak,
        apply: params.apply,
        apply_to: survey.destination.clone(),
        commands_from_repo: params.verify.is_none() && !params.no_verify && survey.seal.is_none(),
        allow_test_changes: params.allow_test_changes,
        require_proof: params.require_proof || settings.require_proof,
        retries: if works_alone { retries } else { 0 },
        test_writer: None,
        step_of: None,
        writes_plan: false,
        seal: survey.seal.clone(),
        origin: None,
        restricted: issue.is_some(),
        issue,
        after: params.after.as_ref().map(|id| predecessor(hub, id, &survey.repo)).transpose()?,
    })
}

fn predecessor(hub: &Hub, id: &SessionId, repo: &Repo) -> Result<SessionId> {
    let record = hub.session(id)?.journal.record();
    if record.kind() == Kind::Run && record.repo() == repo.root() {
        return Ok(record.id().clone());
    }
    Err(Error::usage(format!("session {id} is not a run in this repository")).hint("`pxctl ls` lists the runs"))
}

fn make_test_writer(hub: &Hub, job: &mut NewSession) -> NewSession {
    let writer = session::child(hub, job, Role::TestWriter { parent: job.id.clone() });
    job.options.test_writer = Some(writer.id.clone());
    writer
}

/// Makes the sessions that the job asks for, and names them in its role.
fn make_children(
    hub: &Hub,
    job: &mut NewSession,
    params: &StartParams,
    settings: &Settings,
) -> Result<Vec<NewSession>> {
    if params.ask && params.split {
        session::ask_for_plan(job);
        return Ok(Vec::new());
    }
    if params.plan || params.split {
        return make_goal(hub, job, params, settings).map(Vec::from_iter);
    }
    let mut children = Vec::from_iter(params.test_first.then(|| make_test_writer(hub, job)));
    if params.plan_first {
        let planner = make_planner(hub, job, settings)?;
        job.role = Role::run(Some(planner.id.clone()));
        children.push(planner);
    }
    children.extend(make_attempts(hub, job, params));
    Ok(children)
}

fn make_planner(hub: &Hub, job: &NewSession, settings: &Settings) -> Result<NewSession> {
    let mut planner = session::child(hub, job, Role::Planner { parent: job.id.clone() });
    planner.mode = Mode::Plan;
    planner.cursor = session::first_cursor(hub, &settings.prefix(settings.planner_lane()))?;
    planner.options.after = None;
    planner.options.test_writer = None;
    Ok(planner)
}

/// Makes the job a goal, and returns its planner if it has no plan yet.
fn make_goal(hub: &Hub, job: &mut NewSession, params: &StartParams, settings: &Settings) -> Result<Option<NewSession>> {
    let task = job.inbox.first().map(|task| task.text.clone()).unwrap_or_default();
    let (words, plan) = if params.plan { (Plan::parse(&task)?.goal, task) } else { (task, String::new()) };
    let mut planner = params.split.then(|| make_planner(hub, job, settings)).transpose()?;
    planner.iter_mut().for_each(session::ask_for_plan);
    job.role = Role::Goal(Goal {
        words: vec![words],
        plan,
        planner: planner.as_ref().map(|planner| planner.id.clone()),
        budget_per_step: params.budget.is_none().then(|| settings.budget()),
        retries: std::mem::take(&mut job.options.retries),
        test_first: params.test_first,
        ..Goal::default()
    });
    Ok(planner)
}

fn make_attempts(hub: &Hub, job: &mut NewSession, params: &StartParams) -> Vec<NewSession> {
    let parent = || job.id.clone();
    let Some(count) = params.best_of.filter(|&count| count > 1) else { return Vec::new() };
    let attempts: Vec<_> =
        (0..count).map(|number| session::child(hub, job, Role::Attempt { parent: parent(), number })).collect();
    job.role = Role::Lead { attempts: attempts.iter().map(|attempt| attempt.id.clone()).collect(), winner: None };
    attempts
}

async fn warn_of_uncommitted_work(job: &Handle, repo: Repo, dirty: bool) -> Result<()> {
    let mut left_out = blocking(move || if dirty { repo.beyond_a_snapshot() } else { repo.uncommitted() }).await?;
    left_out.retain(|path| !path.starts_with(".px/"));
    let files = match left_out.as_slice() {
        [] => return Ok(()),
        [only] => only.clone(),
        [first, others @ ..] => format!("{first} and {} more", others.len()),
    };
    let hint = if dirty {
        "--dirty skips large files and nested repositories; `copy` in .px/verify.toml supplies them"
    } else {
        "--dirty includes it"
    };
    job.journal.notice(format!("your uncommitted work is left out: {files}"), Some(hint))
}
