//! The methods that read, write and check the configuration.

use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde_json::Value;

use crate::Variables;

/// Reads the config file again if it changed, and reports on it.
#[apply(params)]
pub struct GetConfig {}

/// Reads the config file again, changed or not, and reports on it.
#[apply(params)]
pub struct ReloadConfig {}

/// It holds no secret.
#[apply(shape)]
pub struct ConfigReport {
    pub path: PathBuf,
    pub exists: bool,
    /// While there are any, the last good config stays in force.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub providers: Vec<ProviderInfo>,
    pub default_provider: Option<String>,
    /// The instance that reviews actions. Without one, there is no edit mode `auto`.
    pub classifier: Option<String>,
    pub ui: UiConfig,
}

/// Adds the person's own settings of Claude Code, Codex and opencode to the config.
#[apply(params)]
pub struct ImportConfig {
    /// Only reports what would be added.
    pub dry_run: Option<bool>,
    /// Its `HOME`, `CLAUDE_CONFIG_DIR`, `CODEX_HOME` and `XDG_CONFIG_HOME` say where the files are.
    pub env: Option<Variables>,
}

#[apply(shape)]
pub struct ConfigImport {
    /// The config file.
    pub path: PathBuf,
    pub files: Vec<ImportedFile>,
}

/// One file of another agent.
#[apply(shape)]
pub struct ImportedFile {
    pub path: PathBuf,
    /// Why none of it can be used.
    pub problem: Option<String>,
    /// Its settings that the config didn't have.
    pub added: Vec<ImportedSetting>,
    /// A sentence for each part that is left out or changed.
    pub notes: Vec<String>,
}

#[apply(shape)]
pub struct ImportedSetting {
    /// Such as `permissions.deny` or `mcp.docs`. It is `CXAGENT.md` for a line of that file.
    pub key: String,
    pub value: Value,
}

/// The keys that concern clients.
#[apply(shape)]
pub struct UiConfig {
    pub theme: String,
    /// The rows of a tool's output that are shown.
    pub tool_output_lines: u32,
    /// The keys of the composer. Absent means `emacs`.
    pub keys: Option<KeyBindings>,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum KeyBindings {
    #[default]
    Emacs,
    Vi,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(shape)]
pub struct ProviderInfo {
    pub name: String,
    pub kind: String,
    pub model: String,
}

/// Looks for API keys in the environment, and for model servers on this machine.
#[apply(params)]
pub struct FindProviders {
    pub env: Option<Variables>,
}

#[apply(shape)]
pub struct Offers {
    pub offers: Vec<Offer>,
    /// Each place that was tried in vain, with the reason.
    pub missing: Vec<String>,
}

#[apply(shape)]
pub struct Offer {
    /// Names the offer, and the instance that `setup/apply` writes, with a number if it is taken.
    pub name: String,
    pub kind: String,
    pub base_url: String,
    /// The most suitable first.
    pub models: Vec<String>,
}

/// Tries a model of an offer and, if it calls a tool, writes it to the config file as the default.
#[apply(params)]
pub struct ApplySetup {
    /// The name of the offer.
    pub offer: String,
    pub model: String,
    pub env: Option<Variables>,
}

/// Checks the config, each provider with a real tool call, the MCP servers and the sandbox.
#[apply(params)]
pub struct RunDoctor {
    /// Where MCP servers start. By default the daemon's working directory.
    pub cwd: Option<PathBuf>,
    pub env: Option<Variables>,
}

#[apply(shape)]
pub struct Diagnosis {
    pub checks: Vec<Check>,
}

#[apply(shape)]
pub struct Check {
    pub name: String,
    pub result: CheckResult,
    pub detail: String,
    pub fix: Option<String>,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum CheckResult {
    #[default]
    Ok,
    Warning,
    Failed,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}
