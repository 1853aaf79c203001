//! As much of GitHub's API, and of GitLab's, as px uses. Git goes to a bare repository instead.
//!
//! `gh` speaks plain HTTP to the host `github.localhost`, and the proxy variables bring that, and all else, here.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

use px_standin::http::{Connection, Incoming};

use crate::harness::*;

const SITE: &str = "http://github.localhost";
/// Small, so that most lists take several pages.
const PAGE_SIZE: usize = 2;

pub struct Forge {
    pub git: Repo,
    state: Arc<Mutex<Site>>,
}

#[derive(Default)]
pub struct Site {
    /// Issues and pull requests, by number.
    pub items: BTreeMap<u64, Value>,
    /// Comments, reviews and events, by their path under the repository.
    pub lists: BTreeMap<String, Vec<Value>>,
    /// While it is set, CI fails on every commit with this log.
    pub red_log: Option<String>,
    /// The status and the headers of the answer to every call.
    pub refusal: Option<(u16, &'static str)>,
    /// The next write takes effect, and gets no answer.
    pub drops_a_reply: bool,
    pub calls: usize,
    last_id: u64,
}

impl Forge {
    pub fn start(px: &mut Px) -> Self {
        let git = Repo { root: px.path("forge.git") };
        px.repo.git(&["clone", "--quiet", "--bare", ".", text(&git.root)]);
        add_remote(px, "origin", "acme/calc", &git);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = format!("http://{}", listener.local_addr().unwrap());
        let variables = [("GH_HOST", "github.localhost"), ("GH_TOKEN", "made-up-Zk4Rt8Vb"), ("GH_TELEMETRY", "false")];
        let proxies = [("http_proxy", proxy.as_str()), ("https_proxy", &proxy), ("no_proxy", "127.0.0.1")];
        px.env.extend(variables.into_iter().chain(proxies).map(|(name, value)| (name.into(), value.into())));

        let forge = Self { git, state: Arc::default() };
        let state = forge.state.clone();
        let git = forge.git.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut connection = Connection::new(0, stream).unwrap();
                if let Ok(call) = connection.read()
                    && let Some(response) = state.lock().unwrap().respond(&call, &git)
                {
                    let _client_left = connection.write(&response);
                }
            }
        });
        forge
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.state.lock().unwrap()
    }

    /// An issue by `author` that `labeller` has labelled. Only `owner` and `teammate` have write access.
    pub fn issue(&self, author: &str, labeller: &str, title: &str, body: &str) -> u64 {
        let issue = json!({"title": title, "body": body, "state": "open", "user": {"login": author}});
        let number = self.site().create(issue);
        self.add(&format!("issues/{number}/events"), labeller, json!({"event": "labeled", "label": {"name": "px"}}));
        number
    }

    pub fn add(&self, list: &str, login: &str, fields: Value) {
        self.site().add(list, login, fields);
    }

    pub fn comment(&self, number: u64, login: &str, body: &str) {
        self.add(&format!("issues/{number}/comments"), login, json!({"body": body}));
    }

    /// What px has said in a conversation.
    pub fn posts(&self, number: u64) -> Vec<String> {
        let comments = self.site().lists.get(&format!("issues/{number}/comments")).cloned().unwrap_or_default();
        let bodies = comments.iter().filter_map(|comment| comment["body"].as_str());
        bodies.filter(|body| body.contains("<!-- px:")).map(Into::into).collect()
    }

    pub fn item(&self, number: u64) -> Value {
        self.site().items[&number].clone()
    }

    pub fn edit(&self, number: u64, fields: Value) {
        merge(self.site().items.get_mut(&number).unwrap(), &fields);
    }
}

/// A remote that has its address on the stand-in, and its commits in `git`.
pub fn add_remote(px: &Px, name: &str, project: &str, git: &Repo) {
    let url = format!("{SITE}/{project}.git");
    px.repo.git(&["config", "--add", &format!("url.{}.insteadOf", text(&git.root)), &url]);
    px.repo.git(&["remote", "add", "--fetch", name, &url]);
}

impl Site {
    fn respond(&mut self, call: &Incoming, git: &Repo) -> Option<String> {
        self.calls += 1;
        let query: BTreeMap<&str, &str> = call.query.split('&').filter_map(|pair| pair.split_once('=')).collect();
        let path = call.path.trim_start_matches("http://api.github.localhost/");
        let body = serde_json::from_str(&call.body).unwrap_or_default();
        let mut headers = String::new();
        let (status, answer) = match self.refusal {
            Some((status, given)) => {
                headers += given;
                (status, json!({"message": "Refused"}))
            }
            None => match self.answer(&call.method, path, &query, body, git) {
                Some(answer) => (200, answer),
                None => (404, json!({"message": "Not Found"})),
            },
        };
        if call.method != "GET" && path != "graphql" && std::mem::take(&mut self.drops_a_reply) {
            return None;
        }
        let (kind, text) = match answer {
            Value::String(log) => ("text/plain", log),
            Value::Array(all) => {
                let page: usize = query.get("page").map_or(1, |page| page.parse().unwrap());
                if all.len() > page * PAGE_SIZE {
                    headers += &format!("Link: <{}?page={}>; rel=\"next\"\r\n", call.path, page + 1);
                }
                ("application/json", json!(all.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default()).to_string())
            }
            other => ("application/json", other.to_string()),
        };
        let length = text.len();
        headers += &format!("Content-Type: {kind}\r\nContent-Length: {length}\r\nConnection: close\r\n");
        Some(format!("HTTP/1.1 {status} Scripted\r\n{headers}\r\n{text}"))
    }

    fn answer(
        &mut self,
        method: &str,
        path: &str,
        query: &BTreeMap<&str, &str>,
        body: Value,
        git: &Repo,
    ) -> Option<Value> {
        if path == "graphql" {
            return self.graphql(&body);
        }
        if let Some(path) = path.strip_prefix("projects/acme%2Fcalc") {
            return self.gitlab(method, path, body);
        }
        let path = path.strip_prefix("repos/acme/calc")?.trim_start_matches('/');
        let parts: Vec<&str> = path.split('/').collect();
        let number = parts.get(1).and_then(|number| number.parse().ok()).unwrap_or_default();
        Some(match (method, parts.as_slice()) {
            ("GET", [""]) => json!({"default_branch": "main"}),
            ("GET", ["collaborators", "owner" | "teammate", "permission"]) => json!({"permission": "write"}),
            ("GET", ["collaborators", _, "permission"]) => json!({"permission": "read"}),
            ("GET", ["issues"]) => self.items.values().filter(|item| item["state"] == "open").cloned().collect(),
            ("GET", ["issues", _]) => self.items.get(&number)?.clone(),
            ("GET", ["issues" | "pulls", _, _]) => json!(self.lists.get(path).cloned().unwrap_or_default()),
            ("POST", ["issues", _, "comments"]) => self.add(path, "owner", body),
            ("GET", ["pulls"]) => {
                let head = query["head"].replace("%3A", ":").replace("%2F", "/");
                self.items.values().filter(|item| item["head"] == head).map(|pull| shown(pull, git)).collect()
            }
            ("POST", ["pulls"]) => {
                let number = self.create(body);
                let url = format!("{SITE}/acme/calc/pull/{number}");
                let pull = self.items.get_mut(&number)?;
                merge(pull, &json!({"state": "open", "pull_request": {}, "html_url": url, "node_id": number}));
                shown(pull, git)
            }
            ("GET" | "PATCH", ["pulls", _]) => {
                merge(self.items.get_mut(&number)?, &body);
                shown(&self.items[&number], git)
            }
            ("GET", ["commits", _, "check-runs"]) => {
                let conclusion = if self.red_log.is_some() { "failure" } else { "success" };
                let app = json!({"slug": "github-actions"});
                json!({"check_runs": [{"id": 1, "name": "ci", "status": "completed", "conclusion": conclusion, "app": app}]})
            }
            ("GET", ["commits", _, "status"]) => json!({"state": "pending", "statuses": []}),
            ("GET", ["actions", "jobs", "1", "logs"]) => json!(self.red_log.clone()?),
            _ => return None,
        })
    }

    fn graphql(&mut self, body: &Value) -> Option<Value> {
        let variables = &body["variables"];
        let item = self.items.get_mut(&variables["number"].as_u64().or(variables["id"].as_u64())?)?;
        for (change, draft) in [("convertPullRequestToDraft", true), ("markPullRequestReadyForReview", false)] {
            if body["query"].as_str()?.contains(change) {
                item["draft"] = draft.into();
                return Some(json!({"data": {change: {"clientMutationId": null}}}));
            }
        }
        let revisions = item.get("revisions").cloned().unwrap_or(json!([]));
        Some(json!({"data": {"repository": {"issue": {"userContentEdits": {"nodes": revisions}}}}}))
    }

    fn gitlab(&mut self, method: &str, path: &str, body: Value) -> Option<Value> {
        Some(match (method, path) {
            ("GET", "") => json!({"id": 7, "default_branch": "main"}),
            ("GET", "/merge_requests") => self.items.values().cloned().collect(),
            ("POST", "/merge_requests") => {
                self.create(body);
                let own = json!({"iid": 1, "state": "opened", "source_project_id": 7, "web_url": "http://gitlab.localhost/1"});
                merge(self.items.get_mut(&1)?, &own);
                self.items[&1].clone()
            }
            ("PUT", "/merge_requests/1") => {
                merge(self.items.get_mut(&1)?, &body);
                self.items[&1].clone()
            }
            _ => return None,
        })
    }

    fn create(&mut self, mut item: Value) -> u64 {
        let number = self.items.len() as u64 + 1;
        item["number"] = number.into();
        self.items.insert(number, item);
        number
    }

    fn add(&mut self, list: &str, login: &str, fields: Value) -> Value {
        self.last_id += 1;
        let user = json!({"login": login, "type": "User"});
        let mut entry = json!({"id": self.last_id, "user": user, "actor": user, "created_at": OFF_PEAK});
        merge(&mut entry, &fields);
        self.lists.entry(list.into()).or_default().push(entry.clone());
        entry
    }
}

/// A pull request as GitHub gives it, from the fields that it was made with.
fn shown(pull: &Value, git: &Repo) -> Value {
    let branch = pull["head"].as_str().and_then(|head| head.split(':').next_back()).unwrap();
    let sha = git.git(&["for-each-ref", "--format=%(objectname)", &format!("refs/heads/{branch}")]);
    let mut shown = pull.clone();
    merge(&mut shown, &json!({"head": {"ref": branch, "sha": sha}, "base": {"ref": pull["base"]}}));
    shown
}

fn merge(item: &mut Value, fields: &Value) {
    for (name, value) in fields.as_object().into_iter().flatten() {
        item[name] = value.clone();
    }
}
