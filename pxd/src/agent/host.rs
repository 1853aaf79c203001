//! Gives the tools what they need from a session.

use px_proto::{Answer, Kind, Mode, Purpose, Question, QuestionKind, SessionId, Todo};

use super::work::Work;
use crate::config::hooks::Hooks;
use crate::config::project::Sources;
use crate::mcp::Servers;
use crate::state::{Role, Stop, StopReason};
use crate::tools::{Host, Permission, TODOS, ToolError, ToolResult, checklist};
use px_base::hash::sha256;
use px_ecosystems::condense::cap;
use px_workspace::Workdir;
use px_workspace::git::TreeId;

const CONSULTANT: &str = "You advise a coding agent that is stuck. You see only its question and evidence, and have \
                          no tools. Give the most likely cause and the concrete next step, briefly. If the evidence \
                          is not enough, say exactly what to look at.";
const MAX_EVIDENCE_BYTES: usize = 64 << 10;
const MAX_ADVICE_TOKENS: u64 = 32_768;

pub struct SessionHost<'a>(pub &'a Work);

/// The most that one result may add to the context: less when the window is small.
pub fn output_cap(work: &Work) -> usize {
    (work.window() as usize / 3).clamp(1_000, 16_000)
}

impl Host for SessionHost<'_> {
    fn workdir(&self) -> &Workdir {
        &self.0.workdir
    }

    fn sources(&self) -> Sources<'_> {
        self.0.sources()
    }

    fn servers(&self) -> &Servers {
        &self.0.mcp
    }

    fn hooks(&self) -> &Hooks {
        &self.0.settings.hooks
    }

    fn session(&self) -> &SessionId {
        &self.0.journal.id
    }

    fn sees_images(&self) -> bool {
        self.0.journal.read(|record| record.cursor().model.images)
    }

    fn output_cap(&self) -> usize {
        output_cap(self.0)
    }

    fn interactive(&self) -> bool {
        self.0.interactive()
    }

    fn mode(&self) -> Mode {
        self.0.journal.read(|record| record.mode())
    }

    fn start_tree(&self) -> Option<TreeId> {
        self.0.journal.read(|record| record.files().start_tree().cloned())
    }

    /// In place, the first write takes the checkout until this stretch of work ends.
    fn may_write(&self) -> Result<(), String> {
        let Self(work) = self;
        if work.journal.read(|record| matches!(record.role(), Role::Question)) {
            return Err("refused: nothing may be changed. Reply with the answer.".into());
        }
        if self.mode() == Mode::Plan {
            return Err("refused: plan mode is read-only. Reply with a numbered plan.".into());
        }
        if !work.in_place() {
            return Ok(());
        }
        let id = &work.journal.id;
        match work.services.writers.lock().entry(work.workdir.root().into()).or_insert_with(|| id.clone()) {
            writer if writer == id => Ok(()),
            writer => Err(format!("refused: session {writer} is writing this checkout. Tell the user.")),
        }
    }

    fn set_mode(&self, mode: Mode) -> Result<(), ToolError> {
        let journal = &self.0.journal;
        if mode == Mode::Edit && journal.read(|record| record.mode() == Mode::Plan && record.kind() != Kind::Run) {
            return Err("refused: only approval of your plan ends plan mode. Reply with a numbered plan.".into());
        }
        Ok(journal.commit(|record| record.set_mode(mode))?)
    }

    fn set_todos(&self, todos: &[Todo]) -> Result<(), ToolError> {
        Ok(self.0.journal.commit(|record| {
            record.note_told(TODOS, &checklist(todos));
            record.set_todos(todos.into())
        })?)
    }

    async fn permits(&self, permission: Permission<'_>) -> Result<bool, ToolError> {
        let Self(work) = self;
        if !work.interactive() {
            return Ok(false);
        }
        let store = &work.services.store;
        let repo = work.workdir.checkout().display();
        let approval = format!("approved {}", sha256(format!("{repo}\0{}", permission.call.identity)));
        if store.fact(&approval)? == Some(true) {
            return Ok(true);
        }
        let question = Question {
            kind: QuestionKind::Permission,
            text: permission.question,
            detail: permission.detail.into(),
            call: Some(permission.call.id.clone()),
            ..Question::default()
        };
        let answer = Stop::unless_cancelled(&work.cancel, work.journal.ask(question)).await??;
        if answer == Answer::Always {
            store.set_fact(&approval, &true)?;
        }
        Ok(answer != Answer::No)
    }

    async fn consult(&self, question: &str, evidence: &str) -> Result<ToolResult, ToolError> {
        let Self(work) = self;
        let lane = work.settings.consult_lane();
        let text = format!("{question}\n\n<evidence>\n{}\n</evidence>", cap(evidence, MAX_EVIDENCE_BYTES));
        match work.ask_aside(Purpose::Consult, lane, CONSULTANT, &text, MAX_ADVICE_TOKENS).await {
            Ok(advice) => Ok(ToolResult::ok(cap(&advice, output_cap(work)), format!("on {lane}"))),
            // The cheaper main conversation may still be able to go on.
            Err(stop) if matches!(stop.reason, StopReason::Provider | StopReason::Context | StopReason::Budget) => {
                Err(format!("nobody could be consulted: {}", stop.error.message).into())
            }
            Err(stop) => Err(stop.into()),
        }
    }
}

impl Drop for SessionHost<'_> {
    fn drop(&mut self) {
        self.0.services.writers.lock().retain(|_, writer| *writer != self.0.journal.id);
    }
}
