//! The settings that a project's own files hold, and their approval.

use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde_json::Value;

/// Lists the settings files of a folder's project, and what of each is in force.
#[apply(params)]
pub struct GetProject {
    /// An absolute path.
    pub cwd: PathBuf,
}

/// Puts the project's settings in force as they are now.
#[apply(params)]
pub struct ApproveProject {
    pub cwd: PathBuf,
    /// The digest that the person saw, or at least its first 12 characters. Another is refused.
    pub digest: String,
}

/// Stores that a person said no to these settings, so that no terminal asks again until they change.
#[apply(params)]
pub struct DeclineProject {
    pub cwd: PathBuf,
    pub digest: String,
}

#[apply(shape)]
pub struct ProjectReport {
    pub root: PathBuf,
    /// Stands for the exact settings in the project's files.
    pub digest: String,
    /// Whether a setting is `waiting` or `kept`.
    pub needs_approval: bool,
    /// Whether a person said no to this digest.
    pub declined: bool,
    /// Why no turn can run in the project, and why it can't be approved.
    pub problem: Option<String>,
    pub files: Vec<ProjectFile>,
    /// The files and their settings, for people.
    pub text: String,
    /// What an approval would change, as a diff. If that is nothing, all settings in full.
    pub diff: String,
}

#[apply(shape)]
pub struct ProjectFile {
    /// Relative to the root, unless the file lies outside the project.
    pub path: String,
    /// Why it can't be read, with the line.
    pub problem: Option<String>,
    pub settings: Vec<ProjectSetting>,
    /// A sentence for each part of the file that has no effect.
    pub unsupported: Vec<String>,
}

/// One rule, server, type of agent, group of hooks or single value, in the terms of the config.
#[apply(shape)]
pub struct ProjectSetting {
    /// Such as `permissions.deny` or `mcp.docs`.
    pub key: String,
    pub value: Value,
    pub state: SettingState,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum SettingState {
    InForce,
    // It has no effect until it is approved.
    #[default]
    Waiting,
    // It is gone from its file, and goes on guarding until that is approved.
    Kept,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}
