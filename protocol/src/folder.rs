//! The methods on a folder's files, and its stored trust and rules.

use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde::{Deserialize, Deserializer};

/// Says whether a folder is trusted.
#[apply(params)]
pub struct GetFolder {
    /// An absolute path.
    pub path: PathBuf,
}

/// Stores whether a folder, with its subfolders, is trusted.
#[apply(params)]
pub struct TrustFolder {
    pub path: PathBuf,
    pub trusted: bool,
    /// Whether the terminal starts its sessions there in the edit mode `contained`. Left out, that
    /// stays as it is while the folder is trusted.
    pub contained: Option<bool>,
}

#[apply(shape)]
pub struct Folder {
    /// The real path.
    pub path: PathBuf,
    /// Null until someone has decided.
    #[serialize_always]
    pub trusted: Option<bool>,
    /// The answer to the terminal's offer of the edit mode `contained`, if there is one.
    pub contained: Option<bool>,
}

/// Finds files by a part of their path, for completion. What git ignores is left out.
#[apply(params)]
pub struct FindFiles {
    /// The folder, as an absolute path.
    pub path: PathBuf,
    /// Letters that the path has in this order, in any case.
    pub query: String,
    /// 20 by default, and at most 1,000.
    pub limit: Option<u32>,
}

#[apply(shape)]
pub struct Files {
    /// Relative to the folder, best first. A query that is itself the path of a file comes first.
    pub files: Vec<String>,
}

/// Says which files a client must not send to the model unasked. They need not exist.
#[apply(params)]
pub struct CheckFiles {
    /// The rules of this session count, and those of its folder.
    pub session_id: Option<String>,
    /// Without a session, the rules of this folder count.
    pub cwd: Option<PathBuf>,
    /// A relative path starts at the folder.
    pub paths: Vec<PathBuf>,
}

#[apply(shape)]
pub struct CheckedFiles {
    pub withheld: Vec<WithheldFile>,
}

#[apply(shape)]
pub struct WithheldFile {
    /// The path as it was given.
    pub path: PathBuf,
    /// A phrase for people, such as "it may hold secrets".
    pub reason: String,
}

/// Lists the rules of the config and of the folder's project, and those stored for the folder and
/// its parents.
#[apply(params)]
pub struct ListRules {
    /// Without it, the stored rules of all folders.
    pub path: Option<PathBuf>,
}

/// Stores a rule for a folder and its subfolders. The result is the folder's rules.
#[apply(params)]
pub struct AddRule {
    pub path: PathBuf,
    pub effect: Effect,
    pub rule: String,
}

/// Removes a stored rule that covers a folder. The result is the folder's rules.
#[apply(params)]
pub struct RemoveRule {
    pub path: PathBuf,
    pub rule: String,
    /// Without it, the rule is removed from both lists.
    pub effect: Option<Effect>,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Effect {
    Allow,
    #[default]
    Deny,
    // Only the config and a project's files hold such rules, so no request takes this word.
    Ask,
    // This stands for a word from a later version, and is read only in what the daemon sends.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    Unknown,
}

#[apply(shape)]
pub struct Rules {
    pub rules: Vec<RuleInfo>,
}

#[apply(shape)]
pub struct RuleInfo {
    #[serde(deserialize_with = "read_effect")]
    pub effect: Effect,
    pub rule: String,
    /// The folder that it is stored for. A rule from the config has none.
    pub folder: Option<PathBuf>,
    /// The file that has it, if that is a project's or another agent's.
    pub file: Option<String>,
}

fn read_effect<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Effect, D::Error> {
    Ok(String::deserialize(deserializer)?.parse().unwrap_or(Effect::Unknown))
}
