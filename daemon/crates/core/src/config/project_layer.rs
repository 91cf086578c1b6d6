//! The part of a project's settings that has no place in a [`Config`](super::Config).

use std::path::{Path, PathBuf};

use cxagent_permission::Rule;
use cxagent_protocol::{Effect, Level};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Default)]
pub struct ProjectLayer {
    pub rules: Vec<ProjectRule>,
    /// Further levels of tool selection, inside that of the config.
    pub tools: Vec<Option<Vec<String>>>,
    /// Why nothing may run: rules that guard may be missing.
    pub blocker: Option<String>,
    /// What a session is told once.
    pub notice: Option<(Level, String)>,
    pub(super) observations: Observations,
}

#[derive(Clone, Debug)]
pub struct ProjectRule {
    pub effect: Effect,
    pub rule: Rule,
    pub file: String,
}

/// How the project's record must change before a turn runs.
#[derive(Debug, Default)]
pub(super) struct Observations {
    /// The folder that the record is for.
    pub folder: PathBuf,
    pub new_restrictions: Vec<Setting>,
    /// The approved grants that are gone from the files. To put one back needs a new approval.
    pub withdrawn: Vec<Setting>,
}

/// The smallest thing that is approved: a rule, a server, a type of agent, a group of hooks or a
/// single value. It is stored, so its fields keep their names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Setting {
    /// The path of its file, from the project's root if it lies there.
    pub file: String,
    /// The path of its key in the config, such as `permissions.deny`.
    pub key: String,
    /// The name of the server, type or event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub value: Value,
    /// A relative path in this rule starts at the project's root, and not at the working directory.
    #[serde(default)]
    pub starts_at_root: bool,
}

impl Setting {
    /// A type of agent that a subfolder defines exists only for sessions in that folder or below it.
    /// `subfolder` is a path from the project's root.
    pub(super) fn applies_in(&self, subfolder: &Path) -> bool {
        let markers = ["/.claude/agents/", "/.codex/agents/"];
        let split = markers.into_iter().find_map(|marker| self.file.split_once(marker));
        self.key != "agents" || split.is_none_or(|(folder, _)| subfolder.starts_with(folder))
    }
}
