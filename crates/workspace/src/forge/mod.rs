//! GitHub and GitLab, through their REST APIs and the user's own `gh` or `glab`. Everything in it blocks.

mod api;
pub mod github;
mod gitlab;
mod project;
pub mod text;

use px_proto::Result;

use self::api::{Api, Tool};
pub use self::github::GitHub;
use self::gitlab::GitLab;
pub use self::project::Project;
use crate::git::Remote;

pub enum Forge {
    GitHub(GitHub),
    GitLab(GitLab),
}

/// What both forges can do with the requests from one repository to another, which may be the same.
pub trait Requests {
    /// The open request from `branch`, or else the newest.
    fn latest(&self, branch: &str) -> Result<Option<Request>>;
    fn open(&self, proposal: &Proposal) -> Result<Request>;
    fn set_body(&self, request: &Request, body: &str) -> Result<()>;
    fn set_draft(&self, request: &Request, draft: bool) -> Result<()>;
}

/// What a new request is to say.
pub struct Proposal {
    pub branch: String,
    /// None for the default branch.
    pub base: Option<String>,
    pub title: String,
    pub body: String,
    pub draft: bool,
}

/// A pull request, or a merge request.
pub struct Request {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub state: RequestState,
    pub draft: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RequestState {
    Open,
    Closed,
    /// With the commit that brought it onto its base.
    Merged(String),
}

impl Forge {
    /// The forge on which branches of `source` are proposed to `target`. None if neither tool is installed and knows
    /// its host.
    pub fn find(source: &Remote, target: &Remote) -> Result<Option<Self>> {
        let Some((tool, from)) = locate(source)? else { return Ok(None) };
        let to = locate(target)?.map(|(_, project)| project).filter(|project| project.host == from.host);
        let to = to.unwrap_or_else(|| from.clone());
        let api = Api::new(tool, &from.host, source);
        Ok(Some(match tool {
            Tool::Gh => Self::GitHub(GitHub::new(api, from, to)),
            Tool::Glab => Self::GitLab(GitLab::new(api, from, to)),
        }))
    }

    pub fn requests(&self) -> &dyn Requests {
        match self {
            Self::GitHub(github) => github,
            Self::GitLab(gitlab) => gitlab,
        }
    }
}

fn locate(remote: &Remote) -> Result<Option<(Tool, Project)>> {
    let mut projects = remote.urls()?.into_iter().filter_map(|url| Project::at(&url, remote));
    Ok(projects.find_map(|project| Some((Tool::for_host(&project.host, remote)?, project))))
}
