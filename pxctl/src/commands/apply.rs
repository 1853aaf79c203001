use std::collections::HashSet;
use std::convert::Infallible;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use px_client::Client;
use px_proto::method::{SessionList, WorktreeApply, WorktreeApplyMany, WorktreeMessage};
use px_proto::{
    Applied, AppliedMany, ApplyManyParams, ApplyParams, Context, Error, ErrorKind, IdParams, ListParams, Result,
    Session, SessionId,
};
use px_ui::render::paint::{dim, green, red, yellow};
use px_ui::render::{clip, diffstat, indent, plural};
use px_ui::report::Report;
use px_ui::terminal::Stream;
use px_ui::{exit, input};

use super::call;

const MAX_MESSAGE_BYTES: usize = 64 << 10;
const REASON_LINES: usize = 9;
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// Bring results onto your current branch, one commit each
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl apply 3f2a
  pxctl apply 3f2a --message \"fix: add the operands\"
  pxctl apply --all --repair

Each job is verified on top of those before it. One that conflicts or turns the tests red is left, and the rest go on.
With several jobs, the exit code is 0 only if none is left.")]
pub struct Apply {
    /// The sessions' ids, or any unique beginnings of them
    #[arg(value_name = "ID", required_unless_present_any = ["all", "proven"], value_parser = clap::builder::NonEmptyStringValueParser::new())]
    ids: Vec<String>,
    /// Take this repository's passed jobs, oldest first, except those that a second opinion objects to
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Take only the jobs whose change a test proves
    #[arg(long)]
    proven: bool,
    /// Rebase the jobs that are left, and try them again; this may cost model turns
    #[arg(long)]
    repair: bool,
    /// Take a result that is neither passed nor review, and verify no merge
    #[arg(long)]
    force: bool,
    /// The commit's message, or - to read it from stdin
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
    /// Edit the commit's message first
    #[arg(long, short)]
    edit: bool,
}

impl Apply {
    pub async fn run(self) -> Result<Report> {
        let ids: Vec<SessionId> = self.ids.iter().map(|id| id.trim().into()).collect();
        if let ([id], false) = (ids.as_slice(), self.proven || self.repair) {
            let applied = self.apply_one(id.clone()).await?;
            return Report::new(&applied, describe(&applied));
        }
        if self.message.is_some() || self.edit {
            return Err(Error::usage("--message and --edit are for one commit")
                .hint("give one id, without --all, --proven or --repair"));
        }
        let cwd = ids.is_empty().then(input::cwd).transpose()?;
        let client = Client::open().await?;
        let listing = ListParams { cwd: cwd.clone(), limit: Some(u32::MAX), ..ListParams::default() };
        let jobs = client.call::<SessionList>(listing.clone()).await?.sessions;
        let params = ApplyManyParams { ids, cwd, proven: self.proven, repair: self.repair, force: self.force };
        let queue = tokio::select! {
            queue = client.call::<WorktreeApplyMany>(params) => queue?,
            never = show_progress(&client, listing, &jobs), if Stream::Err.is_terminal() => match never {},
        };
        let code = if queue.left.is_empty() { exit::OK } else { exit::SOME_LEFT };
        Ok(Report::new(&queue, describe_queue(&queue, &jobs))?.exit(code))
    }

    async fn apply_one(&self, id: SessionId) -> Result<Applied> {
        let message = self.message.as_deref().map(input::words).transpose()?;
        let params = ApplyParams { id: id.clone(), force: self.force, message };
        if !self.edit {
            return call::<WorktreeApply>(params).await;
        }
        let suggested = call::<WorktreeMessage>(IdParams { id }).await?;
        let file = edit(params.message.as_ref().unwrap_or(&suggested.message), suggested.editor)?;
        let applied = async {
            let message = Some(input::text_file(&file, MAX_MESSAGE_BYTES)?);
            call::<WorktreeApply>(ApplyParams { message, ..params }).await
        };
        let applied = applied.await;
        if applied.is_err() || fs::remove_file(&file).is_err() {
            Stream::Err.say(format!("note: your message is kept in {}", file.display()));
        }
        applied
    }
}

/// Says which of the jobs that were waiting have been applied or are being repaired, until it is dropped.
async fn show_progress(client: &Client, listing: ListParams, before: &[Session]) -> Infallible {
    Stream::Err.say(dim("· verifying each job on top of those before it"));
    let waiting: HashSet<_> =
        before.iter().filter(|job| job.state.at_rest() && !job.applied).map(|job| &job.id).collect();
    let mut said = HashSet::new();
    loop {
        tokio::time::sleep(PROGRESS_EVERY).await;
        let Ok(now) = client.call::<SessionList>(listing.clone()).await else { continue };
        for job in now.sessions.iter().rev().filter(|job| waiting.contains(&job.id)) {
            let step = if job.applied { "applied" } else { "repairing" };
            if (job.applied || !job.state.at_rest()) && said.insert((job.id.clone(), step)) {
                Stream::Err.say(dim(format!("· {step} {}", job.id)));
            }
        }
    }
}

/// Lets the user change `message` in their editor, and returns the file that they saved.
fn edit(message: &str, configured: Option<String>) -> Result<PathBuf> {
    let path = std::env::temp_dir().join(format!("px-{}-COMMIT_EDITMSG", std::process::id()));
    let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
    let written = file.and_then(|mut file| writeln!(file, "{}", message.trim_end()));
    written.context(ErrorKind::Storage, format!("cannot write {}", path.display()))?;
    let variable = |name| std::env::var(name).ok();
    let choices = [variable("GIT_EDITOR"), configured, variable("VISUAL"), variable("EDITOR")];
    let editor = choices.into_iter().flatten().find(|editor| !editor.is_empty()).unwrap_or("vi".into());
    // Like git, this takes the variable for a line of shell, so that it may hold options.
    let status = Command::new("sh").args(["-c", &format!("{editor} \"$@\""), "sh"]).arg(&path).status();
    if status.is_ok_and(|status| status.success()) {
        return Ok(path);
    }
    let _ = fs::remove_file(path);
    Err(Error::usage(format!("your editor, {editor}, failed, so nothing was applied"))
        .hint("set EDITOR, or use --message"))
}

fn describe(applied: &Applied) -> String {
    let branch = applied.branch.as_deref().unwrap_or("your detached HEAD");
    let how = applied.commit.as_ref().map_or("uncommitted".into(), |commit| format!("as {commit:.10}"));
    let merged = if applied.reverified { "\nIt had moved, so px merged and verified again." } else { "" };
    let hooked = match applied.changed_by_hooks.as_slice() {
        [] => String::new(),
        paths => format!("\nYour commit hooks changed {}.", clip(&paths.join(", "), 200)),
    };
    format!("Applied to {branch}, {how}: {}{merged}{hooked}", diffstat(applied.diffstat))
}

fn describe_queue(AppliedMany { applied, left, branch, repaired }: &AppliedMany, jobs: &[Session]) -> String {
    if applied.is_empty() && left.is_empty() {
        return "No job here is waiting to be applied.".into();
    }
    let title =
        |id: &SessionId| jobs.iter().find(|job| job.id == *id).map_or(String::new(), |job| clip(&job.title, 60));
    let repair = |id: &SessionId| {
        let repair = repaired.iter().find(|repair| repair.id == *id);
        repair.map(|repair| indent(&format!("{} {}", yellow("repaired:"), repair.what)))
    };
    let mut lines = Vec::new();
    for id in applied {
        lines.push(format!("{} {id}  {}", green("applied"), title(id)));
        lines.extend(repair(id));
    }
    for job in left {
        lines.push(format!("{}    {}  {}", red("left"), job.id, title(&job.id)));
        lines.extend(job.why.lines().take(REASON_LINES).map(indent));
        lines.extend(repair(&job.id));
        // The last line has one command for all that can be repaired.
        lines.extend(job.hint.iter().filter(|_| !job.repairable).map(|hint| dim(format!("  hint: {hint}"))));
    }
    let to_branch = branch.as_ref().map(|branch| format!(" to {branch}")).unwrap_or_default();
    lines.push(format!("\n{} applied{to_branch}, {} left", plural(applied.len() as u64, "job"), left.len()));
    let repairable: Vec<_> = left.iter().filter(|job| job.repairable).map(|job| job.id.as_str()).collect();
    if !repairable.is_empty() {
        lines.push(format!("{} pxctl apply --repair {}", dim("next:"), repairable.join(" ")));
    }
    lines.join("\n")
}
