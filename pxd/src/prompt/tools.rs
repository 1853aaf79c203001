//! The fixed tool lists. Modes refuse a call when it is made, and never change a list.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The tools that a lane offers. Each set has a system prompt of its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolSet {
    #[default]
    All,
    /// Only `bash` and `finish`.
    Shell,
}

struct Tool {
    name: &'static str,
    description: &'static str,
    /// Name, type and description, in the order that a model should fill them. `?` marks an option.
    arguments: &'static [(&'static str, &'static str, &'static str)],
}

const BASH: &str = "Run a command from the repository root, sandboxed, with no stdin. Each call is a new shell.";

const FINISH: Tool = Tool {
    name: "finish",
    description: "End the task. px runs the tests and returns any failures.",
    arguments: &[
        ("summary", "string", "of the whole change"),
        ("status?", "string", "done, answered (no change was wanted) or blocked"),
        ("title?", "string", "commit subject"),
    ],
};

/// Its `bash` has no `background`, as only `use` could read that output. `&` works.
const SHELL_TOOLS: &[Tool] = &[
    Tool {
        name: "bash",
        description: BASH,
        arguments: &[("command", "string", ""), ("timeout_s?", "integer", "default 300")],
    },
    FINISH,
];

/// Sorted by name.
const TOOLS: &[Tool] = &[
    Tool {
        name: "bash",
        description: BASH,
        arguments: &[
            ("command", "string", ""),
            ("timeout_s?", "integer", "default 300"),
            ("background?", "boolean", ""),
        ],
    },
    Tool {
        name: "consult",
        description: "Ask a deeper thinker, who sees only these arguments.",
        arguments: &[("question", "string", ""), ("evidence", "string", "")],
    },
    Tool {
        name: "edit_file",
        description: "Replace exact text that occurs once.",
        arguments: &[
            ("path", "string", ""),
            ("old_string", "string", ""),
            ("new_string", "string", ""),
            ("replace_all?", "boolean", ""),
        ],
    },
    Tool {
        name: "edit_lines",
        description: "The preferred edit. Replace the lines between anchors `from` and `to`, inclusive, or insert \
                      `after` one (0: top). Anchors survive your edits.",
        arguments: &[
            ("path", "string", ""),
            ("from?", "string", ""),
            ("to?", "string", ""),
            ("after?", "string", ""),
            ("new_text", "string", "whole lines, no anchors; empty deletes"),
        ],
    },
    FINISH,
    Tool {
        name: "glob",
        description: "List files, as by **/*.rs.",
        arguments: &[("pattern", "string", ""), ("path?", "string", "")],
    },
    Tool {
        name: "grep",
        description: "Search files by regex. Matches carry anchors.",
        arguments: &[("pattern", "string", ""), ("path?", "string", ""), ("glob?", "string", "")],
    },
    Tool {
        name: "read_file",
        description: "Read `limit` lines from line `offset`, or an image.",
        arguments: &[("path", "string", ""), ("offset?", "integer", ""), ("limit?", "integer", "")],
    },
    Tool {
        name: "todo",
        description: "Set the checklist of a long task: one item a line, after [ ], [>] (doing) or [x].",
        arguments: &[("items", "string", "")],
    },
    Tool {
        name: "use",
        description: "Rare actions, as name(input): skill(name), remember(lasting fact), mode(plan or edit), \
                      output(background job), stop(background job), revert(path), unsandboxed(command; asks the \
                      user), describe(MCP server or tool), SERVER.TOOL(JSON arguments).",
        arguments: &[("name", "string", ""), ("input", "string", "")],
    },
    Tool {
        name: "write_file",
        description: "Create or overwrite a file.",
        arguments: &[("path", "string", ""), ("content", "string", "")],
    },
];

impl ToolSet {
    pub fn has(self, name: &str) -> bool {
        self.tools().iter().any(|tool| tool.name == name)
    }

    pub fn names(self) -> String {
        self.tools().iter().map(|tool| tool.name).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn system_prompt(self) -> &'static str {
        match self {
            Self::All => include_str!("system.md").trim_end(),
            Self::Shell => include_str!("shell.md").trim_end(),
        }
    }

    /// The list as a JSON array. It is spelled out because a `Value`'s key order depends on cargo features.
    pub(super) fn json(self) -> String {
        let tools: Vec<_> = self.tools().iter().map(Tool::json).collect();
        format!("[{}]", tools.join(","))
    }

    fn tools(self) -> &'static [Tool] {
        match self {
            Self::All => TOOLS,
            Self::Shell => SHELL_TOOLS,
        }
    }
}

impl Tool {
    fn json(&self) -> String {
        let property = |&(name, kind, description): &(&str, &str, &str)| {
            let name = name.trim_end_matches('?');
            match description {
                "" => format!(r#""{name}":{{"type":"{kind}"}}"#),
                _ => format!(r#""{name}":{{"description":{},"type":"{kind}"}}"#, Value::from(description)),
            }
        };
        let properties = self.arguments.iter().map(property).collect::<Vec<_>>().join(",");
        let required: Value =
            self.arguments.iter().map(|(name, ..)| *name).filter(|name| !name.ends_with('?')).collect();
        let parameters = format!(r#"{{"properties":{{{properties}}},"required":{required},"type":"object"}}"#);
        let (name, description) = (self.name, Value::from(self.description));
        format!(
            r#"{{"function":{{"description":{description},"name":"{name}","parameters":{parameters}}},"type":"function"}}"#
        )
    }
}
