//! What workflows, automations and plugins share.

use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde::{Deserialize, Deserializer};

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum ScriptKind {
    #[default]
    Workflow,
    Automation,
    Plugin,
    // This stands for a word from a later version, and is read only in what the daemon sends.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    Unknown,
}

impl ScriptKind {
    pub const ALL: &[Self] = &[Self::Workflow, Self::Automation, Self::Plugin];
}

/// Lists the scripts of one kind that a folder sees, invalid ones too.
#[apply(params)]
pub struct ListScripts {
    pub kind: ScriptKind,
    pub cwd: PathBuf,
}

#[apply(shape)]
pub struct ScriptList {
    pub scripts: Vec<ScriptInfo>,
}

#[apply(shape)]
pub struct ScriptInfo {
    #[serde(deserialize_with = "read_kind")]
    pub kind: ScriptKind,
    pub name: String,
    pub description: String,
    pub place: ScriptPlace,
    /// Its file, or a plugin's folder. A shipped script has none.
    pub path: Option<PathBuf>,
    /// Stands for its exact bytes.
    pub digest: String,
    /// Whether it may run. Only a project's scripts need approval.
    pub approved: bool,
    /// Why it can't run, with the file and line.
    pub problem: Option<String>,
}

fn read_kind<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ScriptKind, D::Error> {
    Ok(String::deserialize(deserializer)?.parse().unwrap_or(ScriptKind::Unknown))
}

/// Where a script is from. Each place hides the scripts of the same name in those after it.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum ScriptPlace {
    #[default]
    Project,
    Personal,
    Shipped,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// Gives a script's text, so that a person can read what they approve.
#[apply(params)]
pub struct GetScript {
    pub kind: ScriptKind,
    pub cwd: PathBuf,
    pub name: String,
}

#[apply(shape)]
pub struct ScriptSource {
    #[serde(flatten)]
    pub info: ScriptInfo,
    pub files: Vec<ScriptFile>,
}

#[apply(shape)]
pub struct ScriptFile {
    /// For a plugin, the path in its folder.
    pub name: String,
    pub text: String,
}

/// Lets a project's script run until it is edited.
#[apply(params)]
pub struct ApproveScript {
    pub kind: ScriptKind,
    pub cwd: PathBuf,
    pub name: String,
    /// The digest that the person saw, or at least its first 12 characters. Another is refused.
    pub digest: String,
}
