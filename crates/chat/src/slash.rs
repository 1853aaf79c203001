//! The slash commands, for a terminal and an editor alike.

use px_client::Client;
use px_proto::method::*;
use px_proto::{
    CompactParams, Error, IdParams, Lane, Mode, Money, RememberParams, Result, RewindParams, Session, SetGoalParams,
    SetLaneParams, SetModeParams, Skill, SummaryParams, Verification, VerifyParams,
};
use px_ui::render::paint::{bold, green, red};
use px_ui::render::{self, clip, count, indent, price, progress, session};

use crate::jobs;

/// A name, its arguments and its purpose.
pub type Command = (&'static str, &'static str, &'static str);

pub const COMMANDS: &[Command] = &[
    ("plan", "[TEXT]", "switch plan mode on or off, or plan TEXT"),
    ("rewind", "[N | undo]", "take back the last N messages and their edits"),
    ("diff", "[PATH]", "show what this chat has changed, or only under PATH"),
    ("verify", "[COMMAND]", "run the verify commands, or COMMAND"),
    ("goal", "[TEXT | clear]", "keep working until TEXT is met, blocked or out of budget"),
    ("job", "TASK", "queue a background job in a worktree of its own"),
    ("jobs", "", "list this repository's jobs that are not done with"),
    ("remember", "[--everywhere] TEXT", "add a note to this project's memory, or to your own"),
    ("compact", "[FOCUS]", "shorten the conversation, with a summary that keeps FOCUS"),
    ("lane", "[fast | think | max | pro | shell]", "change the model, after quoting the price of the lost cache"),
    ("cache", "[N]", "draw hits and misses, for every turn or the last N"),
    ("cost", "[day | repo | session | lane]", "show what this chat has cost, or the whole bill in groups"),
    ("budget", "USD", "set what the chat may spend from the next message on"),
    ("help", "", "show this"),
    ("quit", "", "leave; `pxctl chat --continue` resumes"),
];

/// A command's name and arguments. None for a message, also one that starts with a path.
pub fn split(line: &str) -> Option<(&str, &str)> {
    let command = line.strip_prefix('/')?;
    let (name, arguments) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
    name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)).then_some((name, arguments.trim()))
}

/// The skills that can be typed as commands. A chat works without them, so a failure to list them is not an error.
pub async fn skills(client: &Client, session: &Session) -> Vec<Skill> {
    let mut skills = client.call::<SessionSkills>(IdParams { id: session.id.clone() }).await.unwrap_or_default().skills;
    skills.retain(|skill| !is_built_in(&skill.name) && split(&format!("/{}", skill.name)) == Some((&skill.name, "")));
    skills
}

fn is_built_in(name: &str) -> bool {
    COMMANDS.iter().any(|(known, ..)| *known == name)
}

pub fn other_mode(mode: Mode) -> Mode {
    match mode {
        Mode::Edit => Mode::Plan,
        Mode::Plan => Mode::Edit,
    }
}

/// Whoever typed the command: at a terminal, or in an editor.
#[expect(async_fn_in_trait, reason = "only px calls it, and always on a known type")]
pub trait User {
    /// Shows what is about to happen, and asks whether it should.
    async fn agrees(&mut self, preview: &str) -> Result<bool>;
    /// Returns when the user no longer wants to wait for `activity`.
    async fn interrupts(&mut self, activity: &str);
}

/// What is left for the caller to do after a command.
pub enum Outcome {
    Say(String),
    Verified {
        text: String,
        green: bool,
    },
    /// Send the arguments to the model.
    Send,
    /// Send the whole line, with the skill that it names if there is one.
    SendLine {
        skill: Option<String>,
    },
    /// Offer `prompt`, which was taken back, for editing.
    Rewound {
        text: String,
        prompt: String,
    },
    /// Send `budget` with the next message.
    Budget {
        text: String,
        budget: Money,
    },
    Help,
    Leave,
}

pub struct Slash<'a, U> {
    pub client: &'a Client,
    pub session: &'a Session,
    pub user: &'a mut U,
}

impl<U: User> Slash<'_, U> {
    pub async fn run(mut self, name: &str, arguments: &str) -> Result<Outcome> {
        Ok(Outcome::Say(match (name, arguments) {
            ("quit" | "exit", "") => return Ok(Outcome::Leave),
            ("help" | "", _) => return Ok(Outcome::Help),
            ("plan", "") => self.set_mode(other_mode(self.session.mode)).await?,
            ("plan", _) => return self.set_mode(Mode::Plan).await.map(|_| Outcome::Send),
            ("goal", "") => format!("goal: {}", self.session.goal.as_deref().unwrap_or("none")),
            ("goal", "clear") => self.set_goal(None).await.map(|()| "The goal is cleared.".into())?,
            ("goal", text) => return self.set_goal(Some(text.to_owned())).await.map(|()| Outcome::Send),
            ("rewind", what) => return self.rewind(what).await,
            ("diff", path) => self.diff(path).await?,
            ("verify", command) => {
                let params = VerifyParams { id: self.id().id, command: given(command) };
                let result = self.patiently::<WorktreeVerify>("verifying", params).await?;
                return Ok(Outcome::Verified { text: verification(&result), green: result.green });
            }
            ("compact", focus) => {
                let params = CompactParams { id: self.id().id, focus: given(focus) };
                progress::compacted(&self.patiently::<SessionCompact>("compacting", params).await?)
            }
            ("job", task) if !task.is_empty() => jobs::queue(self.client, self.session, task).await?,
            ("jobs", "") => jobs::list(self.client, self.session).await?,
            ("remember", text) => self.remember(text).await?,
            ("lane", "") => format!("The lane is {}.", self.session.lane),
            ("lane", lane) => self.set_lane(lane.parse().map_err(Error::usage)?).await?,
            ("cache", last) => self.cache(last).await?,
            ("cost", "") => session::cost(&self.client.call::<SessionGet>(self.id()).await?),
            ("cost", by) => {
                let by = Some(by.parse().map_err(|_| misuse(name))?);
                render::cost::summary(&self.client.call::<LedgerSummary>(SummaryParams { since: None, by }).await?, by)
            }
            ("budget", usd) if !usd.is_empty() => {
                let budget = usd.parse().map_err(Error::usage)?;
                let text = format!("From your next message on, this chat may spend {budget}.");
                return Ok(Outcome::Budget { text, budget });
            }
            _ if is_built_in(name) => return Err(misuse(name)),
            _ => return self.skill(name).await,
        }))
    }

    async fn skill(&self, name: &str) -> Result<Outcome> {
        let skill = skills(self.client, self.session).await.into_iter().find(|skill| skill.name == name);
        // A word such as `/v2` is more likely the start of a message than a slip.
        if skill.is_none() && !name.contains(char::is_numeric) {
            return Err(misuse(name));
        }
        Ok(Outcome::SendLine { skill: skill.map(|skill| skill.name) })
    }

    async fn set_mode(&self, mode: Mode) -> Result<String> {
        let session = self.client.call::<SessionSetMode>(SetModeParams { id: self.id().id, mode }).await?;
        Ok(progress::mode(session.mode).into())
    }

    async fn set_goal(&self, goal: Option<String>) -> Result<()> {
        self.client.call::<SessionSetGoal>(SetGoalParams { id: self.id().id, goal }).await.map(drop)
    }

    async fn rewind(&mut self, what: &str) -> Result<Outcome> {
        let exchanges = match what {
            "undo" | "--undo" => None,
            "" => Some(1),
            number => Some(number.parse().ok().filter(|&number| number > 0).ok_or_else(|| misuse("rewind"))?),
        };
        let params = RewindParams { id: self.id().id, exchanges, undo: exchanges.is_none(), ..RewindParams::default() };
        let preview = self.client.call::<SessionRewind>(RewindParams { dry_run: true, ..params.clone() }).await?;
        if !self.user.agrees(&format!("This leaves:\n{}", session::rewound(&preview))).await? {
            return Ok(Outcome::Say("Nothing was rewound.".into()));
        }
        let done = self.client.call::<SessionRewind>(params).await?;
        let prompt = done.prompt.clone().unwrap_or_default();
        let heading = if exchanges.is_some() { "Rewound. `/rewind undo` takes that back." } else { "Undone." };
        // Files may have changed while the user was thinking.
        let differs = done.files != preview.files;
        let text = if differs { format!("{heading}\n{}", session::rewound(&done)) } else { heading.into() };
        Ok(Outcome::Rewound { text, prompt })
    }

    async fn diff(&self, path: &str) -> Result<String> {
        let mut diff = self.client.call::<WorktreeDiff>(self.id()).await?;
        let path = path.trim_start_matches('@').trim_matches('"');
        if !path.is_empty() {
            diff = render::diff::under(&diff, path);
        }
        let cut = if diff.truncated { " (the patch is too long, and was cut)" } else { "" };
        Ok(match (diff.patch.as_str(), path) {
            ("", "") => "Nothing has changed.".into(),
            ("", path) => format!("Nothing has changed under {path}{cut}."),
            (patch, _) => format!("{}\n{}{cut}", render::diff::colour(patch), render::diffstat(diff.diffstat)),
        })
    }

    async fn cache(&self, last: &str) -> Result<String> {
        let last = if last.is_empty() { usize::MAX } else { last.parse().map_err(|_| misuse("cache"))? };
        Ok(render::cache::latest(&self.client.call::<PrefixReport>(self.id()).await?, last))
    }

    async fn remember(&self, arguments: &str) -> Result<String> {
        let everywhere = arguments.strip_prefix("--everywhere");
        let text = everywhere.unwrap_or(arguments).trim().to_owned();
        if text.is_empty() {
            return Err(misuse("remember"));
        }
        let params = RememberParams { id: self.id().id, text, everywhere: everywhere.is_some() };
        Ok(format!("Remembered in {}", self.client.call::<SessionRemember>(params).await?.file.display()))
    }

    async fn set_lane(&mut self, lane: Lane) -> Result<String> {
        let stays = format!("The lane stays {}.", self.session.lane);
        if lane == self.session.lane {
            return Ok(stays);
        }
        let params = SetLaneParams { id: self.id().id, lane, dry_run: false };
        let quote = self.client.call::<SessionSetLane>(SetLaneParams { dry_run: true, ..params.clone() }).await?;
        let tokens = count(quote.lost_tokens);
        let usd = price(quote.usd);
        if !self
            .user
            .agrees(&format!("Moving to {lane} loses {tokens} cached tokens. Sending them again: {usd}."))
            .await?
        {
            return Ok(stays);
        }
        self.client.call::<SessionSetLane>(params).await?;
        Ok(format!("The lane is now {lane}."))
    }

    /// Makes a call that takes a while, and that the user can cancel.
    async fn patiently<M: Method>(&mut self, activity: &str, params: M::Params) -> Result<M::Output> {
        let id = self.id();
        tokio::select! {
            output = self.client.call::<M>(params) => output,
            () = self.user.interrupts(activity) => {
                self.client.call::<SessionCancel>(id).await?;
                Err(Error::usage(format!("{activity} was cancelled")))
            }
        }
    }

    fn id(&self) -> IdParams {
        IdParams { id: self.session.id.clone() }
    }
}

fn given(arguments: &str) -> Option<String> {
    (!arguments.is_empty()).then(|| arguments.to_owned())
}

fn verification(result: &Verification) -> String {
    let colour = if result.green { green("green") } else { red("red") };
    let verdict = result.verdict.map(|verdict| format!(", {}", session::verdict(verdict)));
    let mut lines =
        vec![result.output.trim_end().to_owned(), format!("verify: {colour}{}", verdict.unwrap_or_default())];
    lines.push(session::tests(&result.tests));
    lines.extend(result.notes.iter().map(|note| indent(note)));
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}

pub fn help<'a>(commands: impl IntoIterator<Item = &'a Command>, skills: &[Skill]) -> String {
    let line = |usage: String, purpose: &str| format!("{} {purpose}\n", bold(format!("{usage:36}")));
    let commands = commands.into_iter().map(|(name, arguments, purpose)| line(format!("/{name} {arguments}"), purpose));
    let skills = skills.iter().map(|skill| line(format!("/{} [ARGUMENTS]", skill.name), &clip(&skill.description, 70)));
    commands.chain(skills).collect()
}

/// Arguments that a command has no use for are refused, never dropped.
fn misuse(name: &str) -> Error {
    match COMMANDS.iter().find(|(known, ..)| *known == name) {
        Some((_, "", _)) => Error::usage(format!("/{name} takes no arguments")),
        Some((_, arguments, purpose)) => Error::usage(format!("usage: /{name} {arguments}")).detail(purpose),
        None => Error::usage(format!("there is no command /{name}")).hint("/help lists them"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_keeps_its_arguments_and_a_path_is_no_command() {
        assert_eq!(split("/plan  split  it\nin two"), Some(("plan", "split  it\nin two")));
        assert_eq!(split("/cost"), Some(("cost", "")));
        assert_eq!([split("/etc/hosts is odd"), split("see /plan")], [None, None]);
    }
}
