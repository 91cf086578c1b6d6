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
pub use self::paths::PathPattern;
pub use self::words::CommandPattern;

pub const RUN_SHELL: &str = "run_shell";
pub const READ_FILE: &str = "read_file";
pub const WRITE_FILE: &str = "write_file";

/// The calls that an allow or deny rule is about.
#[derive(Clone, Debug)]
pub struct Rule {
    tool: String,
    /// The pattern as it was written.
    text: Option<String>,
    pattern: Pattern,
    /// The folder that it is stored for, where its relative paths start.
    folder: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum Pattern {
    /// Every call of the tool.
    Any,
    Command(CommandPattern),
    Path(PathPattern),
    Origin(OriginPattern),
}

impl Rule {
    /// Whether it is about this tool: its own, or one that reads or writes in another way.
    pub fn covers(&self, tool: &str) -> bool {
        self.tool == tool || self.tool == family(tool)
    }

    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// Why its pattern can never match. Such a deny rule would give a false sense of safety.
    pub fn flaw(&self) -> Option<String> {
        let cause = match &self.pattern {
            Pattern::Command(pattern) => pattern.flaw(),
            Pattern::Path(_) => PathPattern::flaw(self.text.as_deref()?),
            Pattern::Any | Pattern::Origin(_) => None,
        };
        cause.map(|cause| format!("{self} can never match: {cause}"))
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    pub(super) fn stored_for(self, folder: &Path) -> Self {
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
        ensure!(
            !tool.is_empty() && tool.chars().all(is_name),
            "it doesn't start with a tool's name"
        );
        let pattern = match (family(tool), text) {
            (_, None) => Pattern::Any,
            (_, Some("")) => bail!("its pattern is empty"),
            (RUN_SHELL, Some(text)) => Pattern::Command(text.parse()?),
            (READ_FILE | WRITE_FILE, Some(text)) => Pattern::Path(text.parse()?),
            ("web_fetch" | "http_request", Some(text)) => Pattern::Origin(text.parse()?),
            _ => bail!("`{tool}` is not a tool that takes a pattern"),
        };
        Ok(Self { tool: tool.into(), text: text.map(Into::into), pattern, folder: None })
    }
}

/// The tool whose rules also cover this one.
fn family(tool: &str) -> &str {
    match tool {
        "grep" | "glob" => READ_FILE,
        "replace_in_file" => WRITE_FILE,
        other => other,
    }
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
