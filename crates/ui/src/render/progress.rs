//! A session's events as they read while it works.

use std::collections::HashMap;
use std::time::Instant;

use px_proto::{
    Band, Compacted, Event, Mode, Money, QuestionKind, Session, Todo, TodoStatus, Tokens, ToolEnded, ToolStarted,
    WaitCause,
};

use super::paint::{bold, dim, green, italic, red, yellow};
use super::{band, cache, clip, count, diff, hit_rate, indent, one_line, plural, session, wrap};

const DIFF_LINES: usize = 20;
/// How much of the model's reasoning is on the screen at a time, and how much is kept to fill that.
const THOUGHT_ROWS: usize = 4;
const THOUGHT_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Only what holds the session up.
    Quiet,
    /// A line for each step, without the model's words.
    Calls,
    /// A line for each step.
    Steps,
    /// Each step, with the diff of each edit. The user's own prompts are not repeated.
    Chat,
}

pub struct Progress {
    detail: Detail,
    activity: String,
    /// When the activity began.
    since: Instant,
    /// The end of the reasoning that is arriving.
    thought: String,
    /// The last lines of the command that is running.
    output: String,
    turn: u32,
    tokens: Tokens,
    usd: Money,
    band: Band,
    /// The tool calls that are under way.
    calls: HashMap<String, String>,
    /// Whether the last reply ended in words that were shown, and not in a call such as `finish`.
    spoke_last: bool,
}

impl Progress {
    pub fn new(session: &Session, detail: Detail) -> Self {
        let Session { turns: turn, tokens, usd, band, .. } = *session;
        let activity = session.waiting.as_ref().map_or(session.state.to_string(), session::waiting);
        Self {
            detail,
            activity,
            since: Instant::now(),
            thought: String::new(),
            output: String::new(),
            turn,
            tokens,
            usd,
            band,
            calls: HashMap::new(),
            spoke_last: false,
        }
    }

    /// What the session is doing, and since when.
    pub fn step(&self) -> (&str, Instant) {
        (&self.activity, self.since)
    }

    pub fn status(&self) -> String {
        format!("turn {} · cache {} · {} · {}", self.turn, hit_rate(self.tokens), self.usd, band(self.band))
    }

    /// The last rows of a command's output or of the reasoning, while they arrive.
    pub fn preview(&self, columns: usize) -> Vec<String> {
        let row = |line| format!("  {}", dim(clip(line, columns.saturating_sub(2).max(1))));
        self.output.lines().map(row).chain(self.thought(columns)).collect()
    }

    fn thought(&self, columns: usize) -> Vec<String> {
        let lines = self.thought.lines().rev().filter(|line| !line.trim().is_empty());
        let rows = lines.flat_map(|line| wrap(&one_line(line), columns.saturating_sub(2)).into_iter().rev());
        let rows: Vec<_> = rows.take(THOUGHT_ROWS).collect();
        rows.into_iter().rev().map(|row| format!("  {}", dim(italic(row)))).collect()
    }

    /// A chat's exchange that ended in `finish` has its answer in the summary, which is not streamed.
    pub fn unshown_summary<'a>(&self, session: &'a Session) -> Option<&'a str> {
        let finished = self.detail == Detail::Chat && !self.spoke_last && session.reason.is_none();
        (finished && session.error.is_none()).then_some(&session.summary)
    }

    /// Takes in an event, and returns what it adds to the screen, other than the reply's text.
    pub fn update(&mut self, event: &Event) -> Option<String> {
        self.track(event);
        match event {
            // The question itself comes next.
            Event::State { waiting: Some(waiting), .. }
                if waiting.cause == WaitCause::Answer && self.detail == Detail::Chat =>
            {
                None
            }
            Event::State { waiting, .. } => waiting.as_ref().map(|waiting| yellow(session::waiting(waiting))),
            Event::ToolEnded(ended) => {
                let call = self.calls.remove(&ended.call).unwrap_or_default();
                (self.detail != Detail::Quiet).then(|| tool(&call, ended, self.detail))
            }
            _ if self.detail == Detail::Quiet => None,
            Event::Prompt { .. } if self.detail == Detail::Chat => None,
            Event::Question { question } if question.kind == QuestionKind::Plan => {
                let shown = std::mem::replace(&mut self.spoke_last, true);
                if shown { None } else { describe(event) }
            }
            _ => describe(event),
        }
    }

    fn track(&mut self, event: &Event) {
        match event {
            Event::State { state, waiting } => self.begin(waiting.as_ref().map_or(state.to_string(), session::waiting)),
            Event::Phase { name, .. } => self.begin(name.clone()),
            Event::Turn { turn } => {
                self.turn = *turn;
                self.begin("asking the model".into());
            }
            Event::Retry { .. } => self.begin("asking the model again".into()),
            Event::Thought { text } if self.detail != Detail::Quiet => {
                self.begin("thinking".into());
                self.thought += text;
                // Dropping much at once keeps the rows from shifting at every word.
                if self.thought.len() > THOUGHT_BYTES {
                    self.thought.drain(..self.thought.ceil_char_boundary(self.thought.len() - THOUGHT_BYTES / 4));
                }
            }
            Event::Output { text } if self.detail != Detail::Quiet => self.output.clone_from(text),
            Event::ToolEnded(_) => self.output.clear(),
            Event::Text { .. } => {
                self.begin("writing".into());
                self.spoke_last = true;
            }
            Event::Usage(usage) => {
                self.tokens = usage.session_tokens;
                self.usd = usage.session_usd;
                self.band = usage.band;
            }
            Event::ToolStarted(ToolStarted { call, name, title, .. }) => {
                self.begin(clip(&format!("{name} {title}"), 100));
                self.calls.insert(call.clone(), self.activity.clone());
                self.spoke_last = false;
            }
            _ => {}
        }
    }

    fn begin(&mut self, activity: String) {
        if activity != self.activity {
            self.activity = activity;
            self.since = Instant::now();
            self.thought.clear();
            self.output.clear();
        }
    }
}

/// A spinner, what is being done and for how long, and then `rest`. It is the activity that is cut to fit.
pub fn step_line((activity, since): (&str, Instant), rest: &str, columns: usize) -> String {
    const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
    let elapsed = since.elapsed();
    let frame = FRAMES[(elapsed.as_millis() / 100) as usize % FRAMES.len()];
    let time = match elapsed.as_secs() {
        seconds @ 0..60 => format!("{seconds} s"),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    };
    let end = if rest.is_empty() { format!(" · {time}") } else { format!(" · {time} · {rest}") };
    let room = columns.saturating_sub(end.chars().count() + 2).max(columns / 3);
    format!("{frame} {}{}", clip(activity, room), dim(end))
}

pub fn describe(event: &Event) -> Option<String> {
    Some(match event {
        Event::Prompt { text, by_px: true } => dim(format!("· px to the model: {}", clip(text, 300))),
        Event::Prompt { text, .. } => bold(format!("> {}", clip(text, 300))),
        Event::Phase { name, detail } if detail.is_empty() => dim(format!("· {name}")),
        Event::Phase { name, detail } => dim(format!("· {name}: {}", clip(detail, 200))),
        Event::Retry { attempt, cause, delay_ms } => {
            yellow(format!("· {cause}; asking again in {:.1} s (attempt {attempt})", *delay_ms as f64 / 1000.0))
        }
        Event::Usage(usage) => yellow(format!("· cache: {}", cache::excess(usage.excess_miss?))),
        Event::Todos { todos } if !todos.is_empty() => todos.iter().map(todo).collect::<Vec<_>>().join("\n"),
        Event::Mode { mode } => dim(format!("· {}", self::mode(*mode))),
        Event::Goal { goal: Some(goal) } => dim(format!("· goal: {goal}")),
        Event::Goal { goal: None } => dim("· the goal is closed"),
        Event::Question { question } => {
            format!("{} {}\n{}", yellow("?"), bold(&question.text), indent(&question.detail))
        }
        Event::Answered { answer, .. } => dim(format!("· answered {answer}")),
        Event::Verified { verdict, tests } => {
            let counts = session::test_counts(tests);
            let counts = if counts.is_empty() { counts } else { dim(format!(" ({counts})")) };
            format!("{} {}{counts}", dim("· verdict:"), session::verdict(*verdict))
        }
        Event::Compacted(sizes) => dim(format!("· {}", compacted(sizes))),
        Event::Rewound { turns } => dim(format!("· rewound to {}", plural((*turns).into(), "turn"))),
        Event::Withdrawn { count } => dim(format!("· {} taken back unseen", plural((*count).into(), "message"))),
        Event::Notice { text, hint: None } => format!("{} {text}", yellow("note:")),
        Event::Notice { text, hint: Some(hint) } => format!("{} {text}\nhint: {hint}", yellow("note:")),
        _ => return None,
    })
}

pub fn mode(mode: Mode) -> &'static str {
    match mode {
        Mode::Edit => "edit mode",
        Mode::Plan => "plan mode: writes are refused, and commands run read-only",
    }
}

pub fn compacted(sizes: &Compacted) -> String {
    let how = if sizes.summarised { "with a summary" } else { "by eliding old tool output" };
    format!("compacted from about {} to {} tokens {how}", count(sizes.before), count(sizes.after))
}

fn tool(call: &str, ended: &ToolEnded, detail: Detail) -> String {
    let mark = if ended.ok { green("✓") } else { red("✗") };
    let took = if ended.ms >= 1000 { format!(" ({:.1} s)", ended.ms as f64 / 1000.0) } else { String::new() };
    let note = clip(&ended.note, 120) + &took;
    let line = if note.is_empty() { format!("{mark} {call}") } else { format!("{mark} {call}  {}", dim(note.trim())) };
    if detail != Detail::Chat {
        return line;
    }
    let Some(change) = &ended.change else { return line };
    let mut lines: Vec<_> = change.diff.lines().collect();
    let hidden = lines.split_off(lines.len().min(DIFF_LINES)).len() as u64;
    let more = (hidden > 0).then(|| dim(format!("\n  … {}: see /diff", plural(hidden, "more line"))));
    format!("{line}\n{}{}", indent(&diff::colour(&lines.join("\n"))), more.unwrap_or_default())
}

fn todo(todo: &Todo) -> String {
    match todo.status {
        TodoStatus::Pending => format!("  [ ] {}", todo.text),
        TodoStatus::Doing => bold(format!("  [>] {}", todo.text)),
        TodoStatus::Done => dim(format!("  [x] {}", todo.text)),
    }
}

#[cfg(test)]
mod tests {
    use px_proto::{FileChange, Usage};

    use super::*;
    use crate::render::paint::plain;

    fn edit(detail: Detail) -> Option<String> {
        let mut progress = Progress::new(&Session::default(), detail);
        for (call, title) in [("1", "a.py"), ("2", "b.py")] {
            let started = ToolStarted { call: call.into(), name: "edit".into(), title: title.into(), ..<_>::default() };
            assert_eq!(progress.update(&Event::ToolStarted(started)), None);
        }
        let change = Some(FileChange { diff: "-a\n+b\n".into(), ..FileChange::default() });
        let ended = ToolEnded { call: "1".into(), ok: true, note: "+1 -1".into(), change, ..ToolEnded::default() };
        progress.update(&Event::ToolEnded(ended)).as_deref().map(plain)
    }

    #[test]
    fn a_tool_call_is_one_line_and_chat_adds_its_diff() {
        assert_eq!(edit(Detail::Quiet), None);
        assert_eq!(edit(Detail::Steps).unwrap(), "✓ edit a.py  +1 -1");
        assert_eq!(edit(Detail::Chat).unwrap(), "✓ edit a.py  +1 -1\n  -a\n  +b");
    }

    #[test]
    fn the_status_follows_the_turn_hit_rate_spend_and_band() {
        let mut progress = Progress::new(&Session::default(), Detail::Steps);
        let session_tokens = Tokens { hit: 3, miss: 1, output: 0 };
        let session_usd = Money::from_nanos(300_000);
        progress.update(&Event::Turn { turn: 4 });
        progress.update(&Event::Usage(Usage { session_tokens, session_usd, band: Band::Peak, ..Usage::default() }));
        assert_eq!(progress.status(), "turn 4 · cache 75.0% · $0.0003 · peak");
        assert_eq!(progress.step().0, "asking the model");
    }

    #[test]
    fn the_end_of_a_thought_shows_until_the_reply_begins() {
        let mut progress = Progress::new(&Session::default(), Detail::Steps);
        for text in ["漢".repeat(THOUGHT_BYTES).as_str(), "\none\n\ntwo thr", "ee four\nfive"] {
            progress.update(&Event::Thought { text: text.into() });
        }
        assert_eq!(plain(&progress.thought(12).join("|")), "  one|  two three|  four|  five");
        progress.update(&Event::Text { text: "Yes".into() });
        assert!(progress.thought(12).is_empty());
    }
}
