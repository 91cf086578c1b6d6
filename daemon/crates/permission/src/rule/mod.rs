//! Rules, written as `TOOL` or `TOOL(PATTERN)`.

mod origin;
mod paths;
#[cfg(test)]
mod tests;
mod words;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{anyhow, bail, ensure};

pub use self::origin::OriginPattern;
pub use self::paths::{PathPattern, compile_glob};
pub use self::words::CommandPattern;
use crate::network::{Domain, Endpoint};

pub const RUN_SHELL: &str = "run_shell";
pub const JOB: &str = "job";
pub const READ_FILE: &str = "read_file";
pub const WRITE_FILE: &str = "write_file";
/// The rules of this name are about no tool, but about the hosts that commands connect to.
pub const DOMAIN: &str = "domain";
/// Each comma in a list costs one attempt to parse all before it.
const MAX_COMMAS: usize = 100;
pub const APPLY_PATCH: &str = "apply_patch";
const REPLACE_IN_FILE: &str = "replace_in_file";
const AGENT: &str = "agent";
/// The built-in names that an MCP server's name and a tool's could add up to.
pub const COMPOUND_NAMES: [&str; 8] = [
    APPLY_PATCH,
    "ask_user",
    "http_request",
    READ_FILE,
    REPLACE_IN_FILE,
    RUN_SHELL,
    "web_fetch",
    WRITE_FILE,
];

/// A model gets either of the two tools for edits, so rules and selections take them as one.
pub fn is_same_tool(name: &str, other: &str) -> bool {
    let edits = [REPLACE_IN_FILE, APPLY_PATCH];
    name == other || (edits.contains(&name) && edits.contains(&other))
}

/// The calls that an allow or deny rule is about.
#[derive(Clone, Debug)]
pub struct Rule {
    tool: String,
    /// The pattern as it was written.
    text: Option<String>,
    pattern: Pattern,
    /// The folder that the rule is stored for, where its relative paths start.
    folder: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum Pattern {
    /// Every call of the tool.
    Any,
    Command(CommandPattern),
    Path(PathPattern),
    Origin(OriginPattern),
    Domain(Domain),
    /// The name of a type of sub-agent.
    AgentType(String),
}

impl Rule {
    /// Whether the rule names this tool. `SERVER_*` names a server's tools, and `*_*` those of all.
    pub fn covers(&self, tool: &str) -> bool {
        match self.tool.strip_suffix('*') {
            None => is_same_tool(&self.tool, tool),
            Some(_) if COMPOUND_NAMES.contains(&tool) => false,
            Some("*_") => tool.contains('_'),
            Some(prefix) => tool.starts_with(prefix),
        }
    }

    pub fn has_relative_path(&self) -> bool {
        matches!(&self.pattern, Pattern::Path(pattern) if pattern.start.is_relative())
    }

    /// Whether this is an `agent` rule for this type of sub-agent.
    pub fn names_agent_type(&self, name: &str) -> bool {
        matches!(&self.pattern, Pattern::AgentType(own) if own.eq_ignore_ascii_case(name))
    }

    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// Whether this is a `domain` rule whose pattern matches.
    pub fn names_endpoint(&self, endpoint: &Endpoint) -> bool {
        matches!(&self.pattern, Pattern::Domain(domain) if domain.matches(endpoint))
    }

    /// Says why the pattern can never match. Such a deny rule would give a false sense of safety.
    pub fn flaw(&self) -> Option<String> {
        let cause = match &self.pattern {
            Pattern::Command(pattern) => pattern.flaw(),
            Pattern::Path(_) => PathPattern::flaw(self.text.as_deref()?),
            Pattern::Any | Pattern::Origin(_) | Pattern::Domain(_) | Pattern::AgentType(_) => None,
        };
        cause.map(|cause| format!("{self} can never match: {cause}"))
    }

    /// Reads rules that are joined by commas, as in an ask. A pattern may have commas of its own.
    pub fn parse_list(mut text: &str) -> anyhow::Result<Vec<Self>> {
        let mut rules = Vec::new();
        loop {
            let split = text
                .match_indices(',')
                .take(MAX_COMMAS)
                .find_map(|(index, _)| Some((text[..index].parse().ok()?, &text[index + 1..])));
            let Some((rule, rest)) = split else {
                rules.push(text.parse()?);
                return Ok(rules);
            };
            rules.push(rule);
            text = rest;
        }
    }

    pub fn tool(&self) -> &str {
        &self.tool
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Makes the rule's relative path start at this folder.
    pub fn stored_for(self, folder: &Path) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    fn parse(rule: &str) -> anyhow::Result<Self> {
        let (tool, text) = match rule.split_once('(') {
            Some((tool, rest)) => match rest.strip_suffix(')') {
                Some(text) => (tool.trim_end(), Some(text.trim())),
                None => bail!("it doesn't end with `)`"),
            },
            None => (rule, None),
        };
        let is_name = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        let name = tool.strip_suffix("_*").unwrap_or(tool);
        ensure!(
            tool == "*_*" || (!name.is_empty() && name.chars().all(is_name)),
            "it doesn't start with a tool's name"
        );
        let pattern = match text {
            Some(text) => parse_pattern(tool, text)?,
            None => Pattern::Any,
        };
        Ok(Self { tool: tool.into(), text: text.map(Into::into), pattern, folder: None })
    }
}

/// Parses what a rule has in brackets. This is the one table of the names that take a pattern.
fn parse_pattern(tool: &str, text: &str) -> anyhow::Result<Pattern> {
    ensure!(!text.is_empty(), "its pattern is empty");
    Ok(match tool {
        RUN_SHELL => Pattern::Command(text.parse()?),
        READ_FILE | "grep" | "glob" | WRITE_FILE | REPLACE_IN_FILE | APPLY_PATCH => {
            Pattern::Path(text.parse()?)
        }
        "web_fetch" | "http_request" => Pattern::Origin(text.parse()?),
        DOMAIN => Pattern::Domain(text.parse()?),
        AGENT => Pattern::AgentType(text.into()),
        _ => bail!("`{tool}` is not a tool that takes a pattern"),
    })
}

impl FromStr for Rule {
    type Err = anyhow::Error;

    fn from_str(rule: &str) -> anyhow::Result<Self> {
        Self::parse(rule.trim()).map_err(|cause| {
            anyhow!(
                "{rule:?} is not a rule: {cause}. Write TOOL or TOOL(PATTERN), such as \
                 run_shell(git status *), write_file(docs/**) or read_file(.env)"
            )
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.text {
            Some(text) => write!(formatter, "{}({text})", self.tool),
            None => formatter.write_str(&self.tool),
        }
    }
}
