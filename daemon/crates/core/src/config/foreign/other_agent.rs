//! The agents whose files are read, and where a person keeps their own.

use std::path::PathBuf;

/// Another coding agent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OtherAgent {
    Claude,
    Codex,
    Opencode,
}

impl OtherAgent {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Opencode];

    /// Its name in `permissions.imported`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Opencode => "opencode",
        }
    }

    /// The folder of the person's own settings, given a way to look up a variable.
    pub fn folder(self, lookup: impl Fn(&str) -> Option<String>) -> Option<PathBuf> {
        let folder =
            |variable| lookup(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let in_home = |name: &str| Some(folder("HOME").or_else(std::env::home_dir)?.join(name));
        match self {
            Self::Claude => folder("CLAUDE_CONFIG_DIR").or_else(|| in_home(".claude")),
            Self::Codex => folder("CODEX_HOME").or_else(|| in_home(".codex")),
            Self::Opencode => {
                Some(folder("XDG_CONFIG_HOME").or_else(|| in_home(".config"))?.join("opencode"))
            }
        }
    }
}
