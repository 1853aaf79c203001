//! The model.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::{Reply, Request, lock};

type Step = Box<dyn FnOnce(&Request) -> Reply + Send>;
type Rule = Box<dyn Fn(&Request) -> Reply + Send + Sync>;

/// Answers turns with its steps in order, and then calls `finish` for ever. Other requests (canaries,
/// consults and summaries) get a fixed sentence, and a second opinion agrees. An array of replies converts into one.
///
/// A closure may assert, and may block without holding up other requests.
pub struct Script {
    steps: Mutex<VecDeque<Step>>,
    otherwise: Rule,
    aside: Rule,
    opinion: Rule,
}

impl Default for Script {
    fn default() -> Self {
        Self {
            steps: Mutex::default(),
            otherwise: Box::new(|_| Reply::finish()),
            aside: Box::new(|_| Reply::text(Self::ASIDE)),
            opinion: Box::new(|_| Reply::text(r#"{"done":true}"#)),
        }
    }
}

impl Script {
    pub const ASIDE: &str = "A scripted answer to a side question.";

    pub fn new() -> Self {
        Self::default()
    }

    pub fn reply(self, reply: Reply) -> Self {
        self.then(|_| reply)
    }

    /// A step that sees the request, and with it the results of the step before.
    pub fn then(self, step: impl FnOnce(&Request) -> Reply + Send + 'static) -> Self {
        lock(&self.steps).push_back(Box::new(step));
        self
    }

    /// Answers every turn after the last step.
    pub fn otherwise(self, rule: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self { otherwise: Box::new(rule), ..self }
    }

    /// Answers every request that is not a turn or a second opinion.
    pub fn aside(self, rule: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self { aside: Box::new(rule), ..self }
    }

    pub fn opinion(self, rule: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self { opinion: Box::new(rule), ..self }
    }

    /// Plays `replies` to each conversation by how far it has got: for parallel sessions, retries and restarts.
    pub fn per_session(replies: impl Into<Vec<Reply>>) -> Self {
        let replies = replies.into();
        Self::new().otherwise(move |request| replies.get(request.replies).cloned().unwrap_or_else(Reply::finish))
    }

    pub(crate) fn answer(&self, request: &Request) -> Reply {
        if request.is_opinion() {
            return (self.opinion)(request);
        }
        if !request.is_turn() {
            return (self.aside)(request);
        }
        let step = lock(&self.steps).pop_front();
        step.map_or_else(|| (self.otherwise)(request), |step| step(request))
    }
}

impl<T: IntoIterator<Item = Reply>> From<T> for Script {
    fn from(replies: T) -> Self {
        replies.into_iter().fold(Self::new(), Self::reply)
    }
}
