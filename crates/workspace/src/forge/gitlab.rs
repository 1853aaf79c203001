//! GitLab's merge requests.

use px_base::text::{Pattern, pattern};
use px_proto::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::api::{Api, encode};
use super::{Project, Proposal, Request, RequestState, Requests};

/// A request is a draft for as long as its title starts like this.
static DRAFT: Pattern = pattern!(r"(?i)^(?:\s*(?:draft:|\[draft\]|\(draft\))\s*)+");

pub struct GitLab {
    api: Api,
    source: Project,
    target: Project,
}

#[derive(Deserialize)]
struct ProjectInfo {
    id: u64,
    default_branch: Option<String>,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    web_url: String,
    title: String,
    state: String,
    source_project_id: Option<u64>,
    sha: Option<String>,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
}

impl GitLab {
    pub(super) fn new(api: Api, source: Project, target: Project) -> Self {
        Self { api, source, target }
    }

    fn change(&self, request: &Request, fields: &Value) -> Result<()> {
        let path = format!("{}/merge_requests/{}", path(&self.target), request.number);
        self.api.write::<IgnoredAny>("PUT", &path, fields).map(drop)
    }
}

impl Requests for GitLab {
    fn latest(&self, branch: &str) -> Result<Option<Request>> {
        let source: ProjectInfo = self.api.get(&path(&self.source))?;
        let list = format!("{}/merge_requests?source_branch={}", path(&self.target), encode(branch));
        let own =
            self.api.list::<MergeRequest>(&list)?.into_iter().filter(|it| it.source_project_id == Some(source.id));
        Ok(own.map(Request::from).max_by_key(|request| (request.state == RequestState::Open, request.number)))
    }

    fn open(&self, proposal: &Proposal) -> Result<Request> {
        let target: ProjectInfo = self.api.get(&path(&self.target))?;
        let fields = json!({
            "source_branch": proposal.branch,
            "target_project_id": target.id,
            "target_branch": proposal.base.clone().or(target.default_branch),
            "title": titled(&proposal.title, proposal.draft),
            "description": proposal.body,
        });
        let created =
            self.api.write::<MergeRequest>("POST", &format!("{}/merge_requests", path(&self.source)), &fields);
        created.map(Request::from)
    }

    fn set_body(&self, request: &Request, body: &str) -> Result<()> {
        self.change(request, &json!({"description": body}))
    }

    fn set_draft(&self, request: &Request, draft: bool) -> Result<()> {
        self.change(request, &json!({"title": titled(&request.title, draft)}))
    }
}

fn path(project: &Project) -> String {
    format!("projects/{}", encode(&project.path))
}

fn titled(title: &str, draft: bool) -> String {
    let plain = DRAFT.replace(title, "");
    if draft { format!("Draft: {plain}") } else { plain.into() }
}

impl From<MergeRequest> for Request {
    fn from(it: MergeRequest) -> Self {
        let state = match it.state.as_str() {
            "merged" => {
                RequestState::Merged(it.merge_commit_sha.or(it.squash_commit_sha).or(it.sha).unwrap_or_default())
            }
            "closed" => RequestState::Closed,
            _ => RequestState::Open,
        };
        Self { number: it.iid, url: it.web_url, draft: DRAFT.is_match(&it.title), title: it.title, state }
    }
}
