//! `[hooks]` in `config.toml`: the user's commands that run around tool calls and before `finish`.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;

use crate::prompt;

const DEFAULT_TIMEOUT_S: u32 = 60;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    #[serde(deserialize_with = "one_or_more")]
    pub before_tool: Vec<Hook>,
    #[serde(deserialize_with = "one_or_more")]
    pub after_tool: Vec<Hook>,
    #[serde(deserialize_with = "one_or_more")]
    pub before_finish: Vec<Hook>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a command, or a table with `command`")]
pub struct Hook {
    pub command: String,
    /// Empty means every tool.
    #[serde(default)]
    tools: Vec<String>,
    timeout_s: Option<NonZeroU32>,
}

impl Hook {
    pub fn is_for(&self, tool: &str) -> bool {
        self.tools.is_empty() || self.tools.iter().any(|name| name == tool)
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_s.map_or(DEFAULT_TIMEOUT_S, u32::from).into())
    }

    /// A misspelt tool is refused, as the hook would silently never run.
    fn parse(value: Value) -> Result<Self, String> {
        let hook: Self = match value {
            Value::String(command) => Self { command, tools: Vec::new(), timeout_s: None },
            table => table.try_into().map_err(|error: toml::de::Error| error.message().to_owned())?,
        };
        let known = prompt::ToolSet::All.names();
        match hook.tools.iter().find(|name| !known.split(", ").any(|known| known == *name)) {
            Some(name) => Err(format!("there is no tool `{name}`; the tools are {known}")),
            None => Ok(hook),
        }
    }
}

/// Takes a command, a table, or a list of either.
fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Hook>, D::Error> {
    let values = match Value::deserialize(deserializer)? {
        Value::Array(values) => values,
        value => vec![value],
    };
    values.into_iter().map(|value| Hook::parse(value).map_err(D::Error::custom)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_is_a_command_a_table_or_a_list_of_them() {
        let text = "before_finish = 'a'\nafter_tool = ['b', { command = 'c', tools = ['bash'] }]\n\
                    [before_tool]\ncommand = 'd'\ntimeout_s = 5";
        let hooks: Hooks = toml::from_str(text).unwrap();
        assert_eq!((hooks.before_finish[0].command.as_str(), hooks.before_tool[0].timeout().as_secs()), ("a", 5));
        assert_eq!(hooks.after_tool.iter().map(|hook| hook.is_for("grep")).collect::<Vec<_>>(), [true, false]);
    }

    #[test]
    fn a_mistake_in_a_hook_is_named() {
        for (value, complaint) in [
            ("{ command = 'a', tools = ['Bash'] }", "no tool `Bash`"),
            ("{ cmd = 'a' }", "unknown field `cmd`"),
            ("true", "a command, or a table"),
        ] {
            let error = toml::from_str::<Hooks>(&format!("before_tool = {value}")).unwrap_err();
            assert!(error.message().contains(complaint), "{error}");
        }
    }
}
