//! Works out Zone C: everything that may change while a session lives.

use std::path::Path;
use std::time::Duration;

use px_proto::{Band, Kind, Mode, Result};

use super::conversation::Conversation;
use super::instructions::{self, TouchedFolders};
use super::work::Work;
use crate::config::settings::Settings;
use crate::prompt::{Project, Status, ToolSet};
use crate::state::{Record, Role, VERIFY, WorktreePlan};
use crate::store::{Scope, attachment};
use crate::tools::{TODOS, checklist};
use px_base::clock;
use px_base::fs::{children, file_name};
use px_base::text::one_line;
use px_ecosystems::condense::brief;
use px_judge::{Baseline, Recipe};
use px_workspace::git::Repo;

const MCP_TOOLS: &str = "MCP tools (call one with use)";
/// How long a session waits for its servers. One that is later still is announced in Zone C.
const MCP_PATIENCE: Duration = Duration::from_secs(3);
const FEW_TURNS: u32 = 5;
const SUBJECTS_SHOWN: usize = 3;
const MAX_FAILURE_BYTES: usize = 800;
const ENTRIES_SHOWN: usize = 40;

pub struct Reporter {
    /// As it was when the session started.
    project: Project,
    /// The last that could be read. A file caught halfway through being saved changes nothing.
    current: Project,
    branch: Option<String>,
    verify_command: Option<String>,
    baseline: Option<String>,
    /// What the tests printed before any edit, if they failed and the model has yet to hear it.
    failures: Option<String>,
    pub folders: TouchedFolders,
    /// The project's latest commit subjects, for the style of the model's own.
    subjects: Vec<String>,
}

impl Reporter {
    pub async fn new(work: &Work) -> Result<Self> {
        let (store, record) = (&work.services.store, work.journal.record());
        // Servers also start afresh after a rest, and the model need not hear that they were briefly away.
        work.cancel.run_until_cancelled(work.mcp.ready(MCP_PATIENCE)).await;
        let project = match store.attachment(record.id(), attachment::PROJECT)? {
            Some(project) => project,
            None => {
                let project = gather(work, &work.settings)?;
                store.attach(record.id(), attachment::PROJECT, &project)?;
                project
            }
        };
        let branch = match record.files().plan() {
            // That branch is px's business.
            Some(_) => None,
            None => work.workdir.git(|workspace| workspace.repo().branch()).await?,
        };
        let recipe: Option<Recipe> = store.attachment(record.id(), attachment::RECIPE)?;
        let subjects = match record.files().plan().filter(|_| record.kind() == Kind::Run).cloned() {
            Some(plan) => work.workdir.git(move |files| recent_subjects(files.repo(), &plan)).await?,
            None => Vec::new(),
        };
        Ok(Self {
            current: project.clone(),
            project,
            branch,
            verify_command: recipe.map(|recipe| recipe.to_string()),
            failures: None,
            baseline: None,
            folders: TouchedFolders::new(&record.cursor().told),
            subjects,
        })
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Picks up the baseline, which may be taken while the model works.
    pub async fn look_for_baseline(&mut self, work: &Work, conversation: &Conversation) -> Result<()> {
        if self.baseline.is_some() {
            return Ok(());
        }
        let stored: Option<Baseline> = work.services.store.attachment(&work.journal.id, attachment::BASELINE)?;
        let is_news = stored.is_none() || conversation.transcript.is_empty();
        let baseline = if stored.is_some() { stored } else { work.adopt_cached_baseline().await? };
        let failures = baseline.as_ref().and_then(Baseline::failures).filter(|_| is_news);
        self.failures = failures.map(|text| brief(text, MAX_FAILURE_BYTES));
        self.baseline = baseline.map(|baseline| {
            let status = baseline.status();
            match status.split_once(" (") {
                // The failures bring their own names.
                Some((counts, _names)) if self.failures.is_some() => counts.into(),
                _ => status,
            }
        });
        Ok(())
    }

    /// The whole status, and the notes that are said once.
    pub fn status(&mut self, work: &Work, conversation: &Conversation) -> Result<(Status, Vec<String>)> {
        let (record, now) = (work.journal.record(), clock::now());
        let mut status = Status::default();
        status.set("directory", work.workdir.root().display().to_string());
        if !record.options().folder.is_empty() {
            status.set("asked from", format!("{}/ (paths and commands start at the root)", record.options().folder));
        }
        if let Some(command) = &self.verify_command {
            status.set("verify command", command);
        }
        if let Some(services) = px_judge::describe_services(&work.workdir) {
            status.set("services", services);
        }
        if let Some(branch) = &self.branch {
            status.set("branch", branch);
        }
        if !self.subjects.is_empty() {
            status.set("recent commits", self.subjects.join(" | "));
        }
        status.set("clock", now.strftime("%Y-%m-%d %H:00 UTC").to_string());
        if work.settings.prices().band(now) == Band::Peak {
            status.set("prices", "peak");
        }
        status.set("mode", mode(&record));
        if let Some(verified) = record.cursor().verified.as_ref().or(self.baseline.as_ref()) {
            status.set(VERIFY, verified);
        }
        if record.files().worktree().is_some_and(|worktree| worktree.last_applied.is_some()) {
            status.set("applied", "your earlier work is committed, so finish describes only what is new");
        }
        if let Some(goal) = record.goal() {
            status.set("goal", goal);
        }
        if !record.cursor().todos.is_empty() {
            status.set(TODOS, checklist(&record.cursor().todos));
        }
        status.set("budget", budget(work, &record)?);
        if record.turns_left() <= FEW_TURNS && !conversation.transcript.is_empty() {
            status.set("turns", format!("at most {FEW_TURNS} left"));
        }

        if let Ok(settings) = Settings::load(&work.services.home)
            && let Ok(current) = gather(work, &settings)
        {
            self.current = current;
        }
        self.project.report_changes(&self.current, &mut status);
        self.folders.report(work, &mut status);
        for failure in work.mcp.take_failures() {
            work.journal.notice(failure, Some("the session goes on without it; a call to it tries again"))?;
        }

        let finished = work.workdir.shell.take_finished().into_iter();
        let notes =
            finished.map(|(job, script, exit)| format!("background job {job} ({}): {exit}", one_line(&script, 60)));
        let failures = self.failures.take().map(|text| format!("verify printed, before any edit:\n{text}"));
        let files = conversation.transcript.is_empty().then(|| entries(work.workdir.root(), &record.options().folder));
        Ok((status, notes.chain(files).chain(failures).collect()))
    }
}

/// What is in the starting folder, which the model would otherwise spend its first turn on. Folders come first.
fn entries(root: &Path, folder: &str) -> String {
    let visible = children(&root.join(folder)).filter(|path| !file_name(path).starts_with('.'));
    let mut entries: Vec<_> = visible.map(|path| (!path.is_dir(), one_line(file_name(&path), 60))).collect();
    entries.sort();
    let names = entries.iter().map(|(is_file, name)| if *is_file { name.clone() } else { format!("{name}/") });
    let more = (entries.len() > ENTRIES_SHOWN).then(|| format!("and {} more", entries.len() - ENTRIES_SHOWN));
    let names: Vec<String> = names.take(ENTRIES_SHOWN).chain(more).collect();
    format!("in {}/: {}", if folder.is_empty() { "." } else { folder }, names.join(" "))
}

fn recent_subjects(repo: &Repo, plan: &WorktreePlan) -> Result<Vec<String>> {
    // The commit that holds the user's uncommitted work is px's own.
    let own = usize::from(plan.dirty);
    let subjects = repo.recent_subjects(&plan.start, SUBJECTS_SHOWN + own)?;
    Ok(subjects.iter().skip(own).map(|subject| one_line(subject, 72)).collect())
}

fn gather(work: &Work, settings: &Settings) -> Result<Project> {
    let tools = work.journal.read(|record| record.cursor().model.tools);
    let mut project = work.sources().project(settings, tools)?;
    instructions::add_starting(work, &mut project);
    if tools == ToolSet::All {
        project.set(MCP_TOOLS, &work.mcp.index());
    }
    project.mask(work.workdir.env.secrets());
    Ok(project)
}

/// In coarse steps, so that it seldom has to be said again.
fn budget(work: &Work, record: &Record) -> Result<String> {
    let spent = work.services.store.held(Scope::Account(record.account()))?.spent;
    let percent = u128::from(spent.nanos()) * 100 / u128::from(record.limits().budget.nanos().max(1));
    Ok(match [90, 75, 50, 25].into_iter().find(|&step| percent >= step) {
        Some(step) => format!("{}, {step}% spent", record.limits().budget),
        None => record.limits().budget.to_string(),
    })
}

fn mode(record: &Record) -> &'static str {
    match (record.kind(), record.mode()) {
        _ if matches!(record.role(), Role::Question) => "question: read-only. Investigate, then reply with the answer",
        _ if matches!(record.role(), Role::TestWriter { .. }) => {
            "tests only, unattended: write tests that fail now and will pass once the task is done, then finish. \
             Change no other code: another agent will do the task, and cannot change your tests"
        }
        (Kind::Run, Mode::Edit) => "edit, unattended",
        (Kind::Run, Mode::Plan) => "plan, unattended: read-only until you write a numbered plan and switch to edit",
        (Kind::Chat, Mode::Edit) => "edit, in a chat: a reply with no tool call goes to the user, and needs no finish",
        (Kind::Chat, Mode::Plan) => {
            "plan: read-only. Investigate, then reply with a numbered plan for the user to approve"
        }
        (Kind::Plan, _) => {
            "plan: read-only. Investigate, then reply with a numbered plan. Another agent, who sees only the task and \
             your plan, will carry it out, so name the files, the changes and the tests"
        }
    }
}
