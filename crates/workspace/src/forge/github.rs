//! GitHub's pull requests, issues, comments and checks. Only the fields that px reads are named.

use px_proto::{Error, ErrorKind, Result, UnixMillis};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

pub use super::api::rate_limited;
use super::api::{Api, encode};
use super::{Project, Proposal, Request, RequestState, Requests};

pub struct GitHub {
    api: Api,
    source: Project,
    /// The repository that has the issues and the pull requests.
    pub project: Project,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub login: String,
    #[serde(rename = "type")]
    pub kind: String,
}

/// Times are in UTC and of one width, so they compare as text.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub state: String,
    /// None for an account that was deleted.
    pub user: Option<User>,
    pub updated_at: String,
    /// GitHub lists pull requests among the issues.
    pub pull_request: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct IssueEvent {
    pub event: String,
    pub actor: Option<User>,
    pub label: Option<Label>,
    pub rename: Option<Rename>,
    pub created_at: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Rename {
    /// The title before.
    pub from: String,
}

/// An issue's body as someone saved it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Revision {
    pub edited_at: String,
    pub editor: Option<User>,
    /// The whole text, despite GitHub's name for it. None if the revision was deleted.
    #[serde(rename = "diff")]
    pub body: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Label {
    pub name: String,
}

/// A comment on an issue or on lines of a diff, or a review.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Comment {
    pub id: u64,
    pub user: Option<User>,
    pub body: Option<String>,
    pub path: Option<String>,
    pub start_line: Option<u64>,
    /// None once the line is no longer in the diff.
    pub line: Option<u64>,
    pub original_line: Option<u64>,
    /// `LEFT` for a line of the old code.
    pub side: Option<String>,
    pub pull_request_review_id: Option<u64>,
    /// A review's.
    pub state: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pull {
    pub number: u64,
    pub head: Tip,
    pub base: Tip,
    /// None while GitHub is working it out.
    pub mergeable: Option<bool>,
    html_url: String,
    title: String,
    state: String,
    draft: bool,
    merged: bool,
    merged_at: Option<String>,
    merge_commit_sha: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Tip {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
}

/// A check run or a commit status.
pub struct Check {
    pub name: String,
    pub state: CheckState,
    pub summary: String,
    /// The job of GitHub Actions that has its log.
    pub job: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CheckState {
    Running,
    Green,
    Red,
    /// Skipped, cancelled, or waiting for someone.
    Undecided,
}

impl GitHub {
    pub(super) fn new(api: Api, source: Project, project: Project) -> Self {
        Self { api, source, project }
    }

    pub fn default_branch(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Repository {
            default_branch: String,
        }
        Ok(self.api.get::<Repository>(&self.path(""))?.default_branch)
    }

    /// Maintainers are given as `write` too.
    pub fn can_write(&self, login: &str) -> Result<bool> {
        match self.api.get::<Value>(&self.path(&format!("/collaborators/{}/permission", encode(login)))) {
            Ok(answer) => Ok(matches!(answer["permission"].as_str(), Some("admin" | "maintain" | "write"))),
            Err(error) if error.kind == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// The open issues that have `label`, oldest first.
    pub fn labelled(&self, label: &str) -> Result<Vec<Issue>> {
        let mut issues: Vec<Issue> =
            self.api.list(&self.path(&format!("/issues?state=open&labels={}", encode(label))))?;
        issues.retain(|issue| issue.state == "open" && issue.pull_request.is_none());
        issues.sort_by_key(|issue| issue.number);
        Ok(issues)
    }

    pub fn issue(&self, number: u64) -> Result<Issue> {
        self.api.get(&self.path(&format!("/issues/{number}")))
    }

    pub fn events(&self, issue: u64) -> Result<Vec<IssueEvent>> {
        self.api.list(&self.path(&format!("/issues/{issue}/events")))
    }

    /// The newest 100 revisions of an issue's body. There are none until it is edited. REST does not tell an edit from
    /// a new comment.
    pub fn revisions(&self, issue: u64) -> Result<Vec<Revision>> {
        const QUERY: &str = "query($owner: String!, $name: String!, $number: Int!) { \
                             repository(owner: $owner, name: $name) { issue(number: $number) { \
                             userContentEdits(first: 100) { nodes { editedAt diff editor { login type: __typename } } } } } }";
        let (owner, name) = self.project.path.split_once('/').unwrap_or_default();
        let variables = json!({"owner": owner, "name": name, "number": issue});
        let answer: Value = self.api.query("graphql", &json!({"query": QUERY, "variables": variables}))?;
        let nodes = answer.pointer("/data/repository/issue/userContentEdits/nodes");
        nodes.and_then(|nodes| Vec::deserialize(nodes).ok()).ok_or_else(|| unanswered(&answer))
    }

    /// The conversation of an issue or a pull request.
    pub fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.api.list(&self.path(&format!("/issues/{number}/comments")))
    }

    pub fn post(&self, number: u64, body: &str) -> Result<()> {
        let path = self.path(&format!("/issues/{number}/comments"));
        self.api.write::<IgnoredAny>("POST", &path, &json!({"body": body})).map(drop)
    }

    pub fn pull(&self, number: u64) -> Result<Pull> {
        self.api.get(&self.path(&format!("/pulls/{number}")))
    }

    pub fn reviews(&self, pull: u64) -> Result<Vec<Comment>> {
        self.api.list(&self.path(&format!("/pulls/{pull}/reviews")))
    }

    pub fn line_comments(&self, pull: u64) -> Result<Vec<Comment>> {
        self.api.list(&self.path(&format!("/pulls/{pull}/comments")))
    }

    /// The latest result of each check on a commit.
    pub fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        let items = |what: &str, field: &str| -> Result<Vec<Value>> {
            let pages: Vec<Value> = self.api.pages(&self.path(&format!("/commits/{}/{what}", encode(commit))))?;
            Ok(pages.iter().filter_map(|page| page[field].as_array()).flatten().cloned().collect())
        };
        let runs = items("check-runs", "check_runs")?;
        let statuses = items("status", "statuses")?;
        Ok(runs.iter().map(Check::of_run).chain(statuses.iter().map(Check::of_status)).collect())
    }

    pub fn job_log(&self, job: u64) -> Result<String> {
        self.api.text(&self.path(&format!("/actions/jobs/{job}/logs")))
    }

    /// When calls may go on, if one has met a rate limit.
    pub fn limited_until(&self) -> Option<UnixMillis> {
        self.api.limited_until()
    }

    fn path(&self, rest: &str) -> String {
        format!("repos/{}{rest}", self.project.path)
    }
}

impl Requests for GitHub {
    fn latest(&self, branch: &str) -> Result<Option<Request>> {
        let head = encode(&format!("{}:{branch}", self.source.owner()));
        let pulls: Vec<Pull> = self.api.list(&self.path(&format!("/pulls?state=all&head={head}")))?;
        // GitHub drops a filter that names no owner that it knows, and then lists every request.
        let own = pulls.iter().filter(|pull| pull.head.branch == branch);
        Ok(own.map(Pull::request).max_by_key(|request| (request.state == RequestState::Open, request.number)))
    }

    fn open(&self, proposal: &Proposal) -> Result<Request> {
        let Proposal { branch, base, title, body, draft } = proposal;
        let base = base.clone().map_or_else(|| self.default_branch(), Ok)?;
        let head = format!("{}:{branch}", self.source.owner());
        let fields = json!({"head": head, "base": base, "title": title, "body": body, "draft": draft});
        Ok(self.api.write::<Pull>("POST", &self.path("/pulls"), &fields)?.request())
    }

    fn set_body(&self, request: &Request, body: &str) -> Result<()> {
        let path = self.path(&format!("/pulls/{}", request.number));
        self.api.write::<IgnoredAny>("PATCH", &path, &json!({"body": body})).map(drop)
    }

    /// REST cannot change this.
    fn set_draft(&self, request: &Request, draft: bool) -> Result<()> {
        let pull: Value = self.api.get(&self.path(&format!("/pulls/{}", request.number)))?;
        let change = if draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let query = format!("mutation($id: ID!) {{ {change}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}");
        let body = json!({"query": query, "variables": {"id": pull["node_id"]}});
        let answer: Value = self.api.write("POST", "graphql", &body)?;
        if answer["data"][change].is_object() { Ok(()) } else { Err(unanswered(&answer)) }
    }
}

fn unanswered(answer: &Value) -> Error {
    Error::new(ErrorKind::Other, "GitHub refused a GraphQL call").detail(&answer["errors"])
}

impl Pull {
    pub fn state(&self) -> RequestState {
        if self.merged || self.merged_at.is_some() {
            RequestState::Merged(self.merge_commit_sha.clone().unwrap_or_default())
        } else if self.state == "open" {
            RequestState::Open
        } else {
            RequestState::Closed
        }
    }

    fn request(&self) -> Request {
        let Self { number, html_url, title, draft, .. } = self;
        Request { number: *number, url: html_url.clone(), title: title.clone(), state: self.state(), draft: *draft }
    }
}

impl Check {
    fn of_run(run: &Value) -> Self {
        let state = match (run["status"].as_str(), run["conclusion"].as_str()) {
            (Some("queued" | "in_progress"), _) => CheckState::Running,
            (_, Some("success")) => CheckState::Green,
            (_, Some("failure" | "timed_out")) => CheckState::Red,
            _ => CheckState::Undecided,
        };
        let output = ["title", "summary"].into_iter().filter_map(|part| run["output"][part].as_str());
        Self {
            name: run["name"].as_str().unwrap_or_default().into(),
            state,
            summary: output.collect::<Vec<_>>().join("\n"),
            job: if run["app"]["slug"] == "github-actions" { run["id"].as_u64() } else { None },
        }
    }

    /// A status may stay pending for good, as one for an approval does, so it is not waited for.
    fn of_status(status: &Value) -> Self {
        let state = match status["state"].as_str() {
            Some("success") => CheckState::Green,
            Some("failure" | "error") => CheckState::Red,
            _ => CheckState::Undecided,
        };
        let text = |field: &str| status[field].as_str().unwrap_or_default().to_owned();
        Self { name: text("context"), state, summary: text("description"), job: None }
    }
}
