//! The slash commands.

use px_proto::method::*;
use px_proto::{
    Error, Lane, Mode, RememberParams, Result, RewindParams, SetGoalParams, SetLaneParams, SetModeParams, Verification,
};

use super::{Chat, Next, mentions};
use crate::render::paint::{bold, green, red};
use crate::render::{self, count, indent, price, progress, session};
use crate::terminal::{self, Screen};

/// Each command's name, arguments and purpose.
const COMMANDS: &[(&str, &str, &str)] = &[
    ("plan", "[TEXT]", "switch plan mode on or off, or plan TEXT"),
    ("rewind", "[N | undo]", "take back the last N exchanges, with their changes to files"),
    ("diff", "", "show what this chat has changed"),
    ("verify", "", "run the verify commands"),
    ("goal", "[TEXT | clear]", "keep working until TEXT is met, blocked or out of budget"),
    ("remember", "[--everywhere] TEXT", "add a note to this project's memory, or to your own"),
    ("compact", "", "shorten the conversation"),
    ("lane", "[fast | think | max | pro]", "change the model, after quoting the price of the lost cache"),
    ("cache", "", "draw hits and misses, turn by turn"),
    ("cost", "", "show what this chat has cost"),
    ("budget", "USD", "set what the chat may spend from the next message on"),
    ("help", "", "show this"),
    ("quit", "", "leave; `pxctl chat --continue` resumes"),
];

const KEYS: &str = "\
@path attaches a file, and Tab completes it. Alt+Enter, or \\ then Enter, starts a new line.
Shift+Tab switches plan mode. Ctrl-R searches the history. Ctrl-C stops an exchange. Ctrl-D leaves.";

/// A command's name and arguments. None for a message, also one that starts with a path.
pub fn split(line: &str) -> Option<(&str, &str)> {
    let command = line.strip_prefix('/')?;
    let (name, arguments) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
    name.chars().all(char::is_alphabetic).then_some((name, arguments.trim()))
}

pub fn complete(typed: &str) -> Vec<String> {
    let names = COMMANDS.iter().map(|(name, ..)| format!("/{name} "));
    names.filter(|name| !typed.is_empty() && name.starts_with(typed)).collect()
}

pub fn other_mode(mode: Mode) -> Mode {
    match mode {
        Mode::Edit => Mode::Plan,
        Mode::Plan => Mode::Edit,
    }
}

impl Chat {
    pub(super) async fn slash(&mut self, name: &str, arguments: &str) -> Result<Next> {
        let result = match (name, arguments) {
            ("quit" | "exit", "") => return Ok(Next::Leave),
            ("help" | "", _) => help(),
            ("plan", "") => self.set_mode(other_mode(self.session.mode)).await?,
            ("plan", text) => {
                self.set_mode(Mode::Plan).await?;
                return self.send(text).await;
            }
            ("goal", "") => format!("goal: {}", self.session.goal.as_deref().unwrap_or("none")),
            ("goal", "clear") => self.set_goal(None).await.map(|()| "The goal is cleared.".into())?,
            ("goal", text) => {
                self.set_goal(Some(text.to_owned())).await?;
                return self.send(text).await;
            }
            ("rewind", what) => self.rewind(what).await?,
            ("diff", "") => self.diff().await?,
            ("verify", "") => verification(&self.patiently::<WorktreeVerify>("verifying").await?),
            ("compact", "") => progress::compacted(&self.patiently::<SessionCompact>("compacting").await?),
            ("remember", text) => self.remember(text).await?,
            ("lane", "") => format!("The lane is {}.", self.session.lane),
            ("lane", lane) => self.set_lane(lane.parse().map_err(Error::usage)?).await?,
            ("cache", "") => render::cache::report(&self.client.call::<PrefixReport>(self.id()).await?),
            ("cost", "") => self.refresh().await.map(|()| session::cost(&self.session))?,
            ("budget", usd) if !usd.is_empty() => {
                let budget = self.budget.insert(usd.parse().map_err(Error::usage)?);
                format!("From your next message on, this chat may spend {budget}.")
            }
            _ => return Err(misuse(name)),
        };
        self.out.say(result);
        self.refresh().await.map(|()| Next::Prompt)
    }

    async fn set_mode(&mut self, mode: Mode) -> Result<String> {
        self.session = self.client.call::<SessionSetMode>(SetModeParams { id: self.id().id, mode }).await?;
        Ok(progress::mode(self.session.mode).into())
    }

    async fn set_goal(&mut self, goal: Option<String>) -> Result<()> {
        self.session = self.client.call::<SessionSetGoal>(SetGoalParams { id: self.id().id, goal }).await?;
        Ok(())
    }

    async fn rewind(&mut self, what: &str) -> Result<String> {
        let exchanges = match what {
            "undo" | "--undo" => None,
            "" => Some(1),
            number => Some(number.parse().ok().filter(|&number| number > 0).ok_or_else(|| misuse("rewind"))?),
        };
        let params = RewindParams { id: self.id().id, exchanges, undo: exchanges.is_none(), ..RewindParams::default() };
        let preview = self.client.call::<SessionRewind>(RewindParams { dry_run: true, ..params.clone() }).await?;
        if !self.agrees(&format!("This leaves:\n{}", session::rewound(&preview))).await? {
            return Ok("Nothing was rewound.".into());
        }
        let done = self.client.call::<SessionRewind>(params).await?;
        self.draft = mentions::typed(done.prompt.as_deref().unwrap_or_default()).to_owned();
        let heading = if exchanges.is_some() { "Rewound. `/rewind undo` takes that back." } else { "Undone." };
        // Files may have changed while the user was thinking.
        let differs = done.files != preview.files;
        Ok(if differs { format!("{heading}\n{}", session::rewound(&done)) } else { heading.into() })
    }

    async fn diff(&self) -> Result<String> {
        let diff = self.client.call::<WorktreeDiff>(self.id()).await?;
        if diff.patch.is_empty() {
            return Ok("Nothing has changed.".into());
        }
        let cut = if diff.truncated { " (the patch is too long, and was cut)" } else { "" };
        Ok(format!("{}\n{}{cut}", render::diff::colour(&diff.patch), render::diffstat(diff.diffstat)))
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
        let (tokens, usd) = (count(quote.lost_tokens), price(quote.usd));
        if !self.agrees(&format!("Moving to {lane} loses {tokens} cached tokens. Sending them again: {usd}.")).await? {
            return Ok(stays);
        }
        self.client.call::<SessionSetLane>(params).await?;
        Ok(format!("The lane is now {lane}."))
    }

    /// Shows what is about to happen. A script has said what it wants, so only a person is asked.
    async fn agrees(&mut self, preview: &str) -> Result<bool> {
        self.out.say(preview);
        if !terminal::is_interactive() {
            return Ok(true);
        }
        tokio::select! {
            agreed = terminal::confirm("Go ahead?") => agreed,
            () = self.follower.interrupted() => Ok(false),
        }
    }

    /// Makes a call that takes a while, and that Ctrl-C cancels.
    async fn patiently<M: Method<Params = px_proto::IdParams>>(&mut self, activity: &str) -> Result<M::Output> {
        let _screen = Screen::busy(activity);
        let id = self.id();
        tokio::select! {
            output = self.client.call::<M>(id.clone()) => output,
            () = self.follower.interrupted() => {
                self.client.call::<SessionCancel>(id).await?;
                Err(Error::usage(format!("{activity} was cancelled")))
            }
        }
    }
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

fn help() -> String {
    let line = |(name, arguments, purpose): &(&str, &str, &str)| {
        format!("{} {purpose}\n", bold(format!("{:33}", format!("/{name} {arguments}"))))
    };
    format!("{}\n{KEYS}", COMMANDS.iter().map(line).collect::<String>())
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

    #[test]
    fn names_complete() {
        assert_eq!(complete("/co"), ["/compact ", "/cost "]);
        assert!(complete("").is_empty());
    }
}
