//! `/job` and `/jobs`: background jobs in the chat's repository.

use px_client::Client;
use px_proto::method::{SessionList, SessionStart};
use px_proto::{Group, Kind, ListParams, Result, Session, StartParams};
use px_ui::render::clip;
use px_ui::render::paint::{bold, dim};
use px_ui::render::session::{explanation, group_title, next_step, standing};

const TITLE_COLUMNS: usize = 60;
const EXPLANATION_COLUMNS: usize = 200;

pub async fn queue(client: &Client, chat: &Session, task: &str) -> Result<String> {
    let params =
        StartParams { cwd: chat.repo.clone(), task: Some(task.into()), detach: true, ..StartParams::default() };
    let job = client.call::<SessionStart>(params).await?;
    Ok(format!("Queued job {}. It starts from your last commit, and does not see this chat. /jobs follows it.", job.id))
}

pub async fn list(client: &Client, chat: &Session) -> Result<String> {
    let params = ListParams { cwd: Some(chat.repo.clone()), kind: Some(Kind::Run), merges: true, ..Default::default() };
    let mut jobs = client.call::<SessionList>(params).await?.sessions;
    jobs.retain(|job| job.group != Group::Done);
    if jobs.is_empty() {
        return Ok("No job is at work or waiting for you. `/job TASK` queues one.".into());
    }
    jobs.sort_by_key(|job| job.group);
    let mut lines = Vec::new();
    for group in jobs.chunk_by(|a, b| a.group == b.group) {
        lines.push(bold(group_title(group[0].group)));
        for job in group {
            lines.push(format!("{}  {}  {}", job.id, standing(job), clip(&job.title, TITLE_COLUMNS)));
            for remark in explanation(job).into_iter().chain(next_step(job)) {
                lines.push(dim(format!("  └ {}", clip(&remark, EXPLANATION_COLUMNS))));
            }
        }
    }
    Ok(lines.join("\n"))
}
