//! A session's events as the updates that an editor draws. Nothing here sends.

use std::collections::BTreeMap;

use agent_client_protocol::v1::schema::{self as acp, SessionUpdate, ToolCallStatus, ToolCallUpdateFields};
use px_chat::slash;
use px_proto::{
    Answer, Event, Lane, Logged, Mode, Purpose, Question, QuestionKind, Session, Skill, Todo, TodoStatus, ToolEnded,
    ToolKind, ToolStarted, Usage, WaitCause,
};
use px_ui::render::paint::plain;
use px_ui::render::{self, progress};

use super::editor::Choice;
use super::options;

const PERMISSION: &[Choice] =
    &[(Answer::Yes, "Allow"), (Answer::Always, "Always allow exactly this"), (Answer::No, "Refuse")];
const PLAN: &[Choice] = &[(Answer::Yes, "Carry it out"), (Answer::No, "Keep planning")];

#[derive(Default)]
pub struct View {
    updates: Vec<SessionUpdate>,
    text: Text,
    /// The calls that are under way, by the model's id for each.
    calls: BTreeMap<String, OpenCall>,
    asking: Option<Asking>,
    /// How many ids have been given out. The model's own may repeat from turn to turn.
    ids: u64,
    /// Whether the exchange ended in `finish`, whose summary is not streamed.
    finished: bool,
    title: String,
    /// The session's lane, which an update of the mode's option has to repeat.
    pub lane: Lane,
}

/// Editors join the message chunks that follow one another.
#[derive(Default, PartialEq)]
enum Text {
    #[default]
    None,
    Open,
    /// The next chunk needs a blank line before it.
    Closed,
}

struct OpenCall {
    id: acp::ToolCallId,
    title: String,
    is_finish: bool,
}

enum Asking {
    /// Whether a call of the model's may run.
    Permission(acp::ToolCallId),
    /// The protocol asks only about tool calls, so a plan or a command is shown as one.
    Proposal(acp::ToolCallId),
}

impl View {
    pub fn new(lane: Lane) -> Self {
        Self { lane, ..Self::default() }
    }

    pub fn take_updates(&mut self) -> Vec<SessionUpdate> {
        std::mem::take(&mut self.updates)
    }

    /// The editor has just drawn the user's prompt.
    pub fn begin_answer(&mut self) {
        self.text = Text::None;
    }

    /// As [`show`](Self::show), for an event whose prompt the editor did not send just now.
    pub fn recall(&mut self, logged: Logged) {
        match &logged.event {
            Event::Prompt { text, .. } => self.push(SessionUpdate::UserMessageChunk(chunk(text))),
            Event::State { .. } => {}
            _ => self.show(logged),
        }
    }

    pub fn show(&mut self, logged: Logged) {
        match logged.event {
            Event::Text { text } => self.say(&text),
            Event::Thought { text } => self.push(SessionUpdate::AgentThoughtChunk(chunk(&text))),
            Event::Turn { .. } => self.close_text(),
            Event::ToolStarted(started) => self.start(started),
            Event::ToolEnded(ended) => self.end(ended),
            Event::Todos { todos } => self.updates.push(plan(todos)),
            Event::Mode { mode } => self.mode(mode),
            Event::Answered { answer, .. } => self.settle(answer),
            Event::Rested { session } => self.rest(*session),
            Event::State { waiting: Some(waiting), .. } if waiting.cause != WaitCause::Answer => {
                self.note(&render::session::waiting(&waiting));
            }
            Event::Usage(ref usage) => {
                self.updates.extend(self::usage(usage));
                if let Some(text) = progress::describe(&logged.event) {
                    self.note(&text);
                }
            }
            Event::Retry { .. }
            | Event::Withdrawn { .. }
            | Event::Compacted(_)
            | Event::Rewound { .. }
            | Event::Notice { .. } => {
                if let Some(text) = progress::describe(&logged.event) {
                    self.note(&text);
                }
            }
            _ => {}
        }
    }

    pub fn mode(&mut self, mode: Mode) {
        self.updates.extend(settings(mode, self.lane));
    }

    /// px's own words, set apart from the model's.
    pub fn note(&mut self, text: &str) {
        self.paragraph(&format!("> {}", plain(text).trim_start_matches("· ").replace('\n', "\n> ")));
    }

    /// What a slash command says. More than a line of it is laid out for a terminal.
    pub fn report(&mut self, text: &str) {
        let text = plain(text);
        self.paragraph(&if text.contains('\n') { fenced(&text) } else { text });
    }

    /// What a permission request is about, and what it offers.
    pub fn request(&mut self, question: &Question) -> (acp::ToolCallUpdate, &'static [Choice]) {
        if question.kind == QuestionKind::Plan {
            return (self.proposal(&question.text, acp::ToolKind::SwitchMode, question.detail.clone()), PLAN);
        }
        let text = format!("{}\n\n{}", question.text, fenced(&question.detail));
        let Some(OpenCall { id, title, .. }) = question.call.as_ref().and_then(|call| self.calls.get(call)) else {
            return (self.proposal(&question.text, acp::ToolKind::Other, text), PERMISSION);
        };
        self.asking = Some(Asking::Permission(id.clone()));
        let fields = status(ToolCallStatus::Pending).title(title.clone()).content(vec![text.into()]);
        (acp::ToolCallUpdate::new(id.clone(), fields), PERMISSION)
    }

    /// What a slash command is about to do.
    pub fn propose(&mut self, preview: &str) -> acp::ToolCallUpdate {
        self.proposal("Go ahead?", acp::ToolKind::Other, fenced(&plain(preview)))
    }

    /// Closes the open request.
    pub fn settle(&mut self, answer: Answer) {
        match (self.asking.take(), answer) {
            (None, _) | (Some(Asking::Permission(_)), Answer::No) => {}
            (Some(Asking::Permission(id)), _) => self.change(id, status(ToolCallStatus::InProgress)),
            (Some(Asking::Proposal(id)), Answer::No) => self.change(id, status(ToolCallStatus::Failed)),
            (Some(Asking::Proposal(id)), _) => self.change(id, status(ToolCallStatus::Completed)),
        }
    }

    fn proposal(&mut self, title: &str, kind: acp::ToolKind, text: String) -> acp::ToolCallUpdate {
        self.settle(Answer::No);
        let id = self.next_id();
        let content = vec![text.into()];
        self.asking = Some(Asking::Proposal(id.clone()));
        self.push(SessionUpdate::ToolCall(acp::ToolCall::new(id.clone(), title).kind(kind).content(content.clone())));
        acp::ToolCallUpdate::new(id, ToolCallUpdateFields::new().title(title.to_owned()).kind(kind).content(content))
    }

    fn start(&mut self, ToolStarted { call, name, kind, title, path, line }: ToolStarted) {
        // A read that a restart of the daemon cut short is started again.
        if self.calls.contains_key(&call) {
            return;
        }
        let id = self.next_id();
        let title = render::one_line(&format!("{name} {title}"));
        let locations = path.map(|path| acp::ToolCallLocation::new(path).line(line)).into_iter().collect();
        let shown = acp::ToolCall::new(id.clone(), &title).kind(tool_kind(kind)).locations(locations);
        self.push(SessionUpdate::ToolCall(shown.status(ToolCallStatus::InProgress)));
        self.calls.insert(call, OpenCall { id, title, is_finish: name == "finish" });
    }

    fn end(&mut self, ToolEnded { call, ok, output, change, .. }: ToolEnded) {
        // A call that was never started was never shown.
        let Some(OpenCall { id, is_finish, .. }) = self.calls.remove(&call) else { return };
        self.finished |= is_finish && ok;
        let content = match change {
            Some(change) => acp::Diff::new(change.path, change.new_text).old_text(change.old_text).into(),
            None => fenced(&output).into(),
        };
        let ending = if ok { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
        self.change(id, status(ending).content(vec![content]));
    }

    /// Leaves nothing spinning.
    fn rest(&mut self, session: Session) {
        self.settle(Answer::No);
        for call in std::mem::take(&mut self.calls).into_values() {
            self.change(call.id, status(ToolCallStatus::Failed));
        }
        if std::mem::take(&mut self.finished) && !session.summary.is_empty() {
            self.paragraph(&session.summary);
        }
        if session.title != self.title {
            self.title = session.title;
            let info = acp::SessionInfoUpdate::new().title(self.title.clone());
            self.updates.push(SessionUpdate::SessionInfoUpdate(info));
        }
    }

    fn paragraph(&mut self, text: &str) {
        self.close_text();
        self.say(text);
        self.close_text();
    }

    fn say(&mut self, text: &str) {
        let gap = if self.text == Text::Closed { "\n\n" } else { "" };
        self.updates.push(SessionUpdate::AgentMessageChunk(chunk(&format!("{gap}{text}"))));
        self.text = Text::Open;
    }

    fn close_text(&mut self) {
        if self.text == Text::Open {
            self.text = Text::Closed;
        }
    }

    /// Adds what the editor draws as a block of its own.
    fn push(&mut self, update: SessionUpdate) {
        self.text = Text::None;
        self.updates.push(update);
    }

    fn change(&mut self, id: acp::ToolCallId, fields: ToolCallUpdateFields) {
        self.updates.push(SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(id, fields)));
    }

    fn next_id(&mut self) -> acp::ToolCallId {
        self.ids += 1;
        format!("call-{}", self.ids).into()
    }
}

/// The mode and the lane, in both forms that editors know.
pub fn settings(mode: Mode, lane: Lane) -> [SessionUpdate; 2] {
    [
        SessionUpdate::CurrentModeUpdate(acp::CurrentModeUpdate::new(mode.as_str())),
        SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(options::all(mode, lane))),
    ]
}

pub fn offered_commands() -> impl Iterator<Item = &'static slash::Command> {
    slash::COMMANDS.iter().filter(|(name, ..)| !matches!(*name, "help" | "quit"))
}

pub fn commands(skills: &[Skill]) -> SessionUpdate {
    let command = |(name, arguments, purpose): (&str, &str, &str)| {
        let input = acp::AvailableCommandInput::Unstructured(acp::UnstructuredCommandInput::new(arguments));
        acp::AvailableCommand::new(name, purpose).input((!arguments.is_empty()).then_some(input))
    };
    let skills = skills.iter().map(|skill| command((&skill.name, "[ARGUMENTS]", &skill.description)));
    let commands = offered_commands().copied().map(command).chain(skills).collect();
    SessionUpdate::AvailableCommandsUpdate(acp::AvailableCommandsUpdate::new(commands))
}

/// How full the context is after a turn, and what the session has cost. A consult has a context of its own.
fn usage(usage: &Usage) -> Option<SessionUpdate> {
    if usage.purpose != Purpose::Turn || usage.window == 0 {
        return None;
    }
    let tokens = usage.tokens?;
    let cost = usage.usd.map(|_| acp::Cost::new(usage.session_usd.nanos() as f64 / 1e9, "USD"));
    let update = acp::UsageUpdate::new(tokens.hit + tokens.miss + tokens.output, usage.window);
    Some(SessionUpdate::UsageUpdate(update.cost(cost)))
}

fn plan(todos: Vec<Todo>) -> SessionUpdate {
    let entry = |todo: Todo| {
        let status = match todo.status {
            TodoStatus::Pending => acp::PlanEntryStatus::Pending,
            TodoStatus::Doing => acp::PlanEntryStatus::InProgress,
            TodoStatus::Done => acp::PlanEntryStatus::Completed,
        };
        acp::PlanEntry::new(todo.text, acp::PlanEntryPriority::Medium, status)
    };
    SessionUpdate::Plan(acp::Plan::new(todos.into_iter().map(entry).collect()))
}

fn tool_kind(kind: ToolKind) -> acp::ToolKind {
    match kind {
        ToolKind::Read => acp::ToolKind::Read,
        ToolKind::Search => acp::ToolKind::Search,
        ToolKind::Edit => acp::ToolKind::Edit,
        ToolKind::Execute => acp::ToolKind::Execute,
        ToolKind::Think => acp::ToolKind::Think,
        _ => acp::ToolKind::Other,
    }
}

fn status(status: ToolCallStatus) -> ToolCallUpdateFields {
    ToolCallUpdateFields::new().status(status)
}

fn chunk(text: &str) -> acp::ContentChunk {
    acp::ContentChunk::new(text.into())
}

/// A Markdown code block that nothing in `text` can close.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let language = if text.starts_with("diff ") { "diff" } else { "" };
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn updates(events: impl IntoIterator<Item = Event>) -> Vec<Value> {
        let mut view = View::default();
        events.into_iter().for_each(|event| view.show(Logged { id: "a".into(), seq: 1, at: 0, event }));
        view.take_updates().iter().map(|update| serde_json::to_value(update).unwrap()).collect()
    }

    #[test]
    fn a_retry_is_set_apart_from_the_text_on_both_sides() {
        let text = |text: &str| Event::Text { text: text.into() };
        let retry = Event::Retry { attempt: 2, cause: "cut".into(), delay_ms: 500 };
        let updates = updates([text("a"), text("b"), retry, text("c")]);
        let said: String = updates.iter().filter_map(|update| update["content"]["text"].as_str()).collect();
        assert_eq!(said, "ab\n\n> cut; asking again in 0.5 s (attempt 2)\n\nc");
    }

    #[test]
    fn each_call_has_an_id_of_its_own_and_an_end() {
        let started = || Event::ToolStarted(ToolStarted { call: "0".into(), ..<_>::default() });
        let ended = |call: &str| Event::ToolEnded(ToolEnded { call: call.into(), ok: true, ..<_>::default() });
        let updates =
            updates([started(), ended("0"), ended("1"), started(), Event::Rested { session: <_>::default() }]);
        let steps: Vec<_> = updates.iter().map(|update| [&update["toolCallId"], &update["status"]]).collect();
        let expected =
            [["call-1", "in_progress"], ["call-1", "completed"], ["call-2", "in_progress"], ["call-2", "failed"]];
        assert_eq!(steps, expected);
    }

    #[test]
    fn output_cannot_close_its_own_code_block() {
        assert_eq!(fenced("a\n```\nb\n"), "````\na\n```\nb\n````");
    }
}
