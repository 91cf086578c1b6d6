//! A session's settings. Clients send them, and the daemon sends them back.

use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde::{Deserialize, Deserializer};

/// How a session works. A field that is left out keeps its value.
#[apply(params)]
pub struct Settings {
    /// The name of a provider instance, or an unambiguous start of one. `INSTANCE/MODEL` is another
    /// model of that instance, and `URL#MODEL` a model at an address that the config needn't have.
    pub provider: Option<String>,
    /// How much the model reasons. It gets the nearest effort that it takes.
    pub effort: Option<Effort>,
    pub edits: Option<EditMode>,
    pub work: Option<Work>,
    pub delegation: Option<Delegation>,
    /// A tool selection.
    pub tools: Option<Vec<String>>,
    /// The most steps in one turn; 0 is no cap.
    pub max_turns: Option<u32>,
    /// Treats the folder as trusted, or as untrusted, without storing that.
    pub trust: Option<bool>,
    pub allow: Option<Vec<String>>,
    pub deny: Option<Vec<String>>,
    pub sandbox: Option<SandboxSettings>,
    pub on_ask: Option<OnAsk>,
    /// Text for the model, after the instruction files. In a prompt's `overrides` it goes along
    /// with the message, and adds to the session's.
    pub instructions: Option<String>,
}

impl Settings {
    /// These settings, less those of the given names, such as `maxTurns` or `sandbox.mode`.
    pub fn without(&self, names: &[String]) -> Self {
        let mut json = serde_json::json!(self);
        for name in names {
            if let Some(field) = json.pointer_mut(&format!("/{}", name.replace('.', "/"))) {
                field.take();
            }
        }
        let mut rest = lenient(json).unwrap_or_else(|_| self.clone());
        rest.sandbox.take_if(|sandbox| *sandbox == SandboxSettings::default());
        rest
    }

    /// Takes from a turn's overrides what the approval of a plan replaces.
    pub fn leave_planning(&mut self, has_chosen_edits: bool) {
        self.work = None;
        if has_chosen_edits {
            self.edits = None;
        }
    }
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum EditMode {
    AlwaysAsk,
    #[default]
    AcceptEdits,
    Auto,
    Contained,
    // This stands for a word from a later version, and is read only in what the daemon sends.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    Unknown,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Delegation {
    #[default]
    FanOut,
    Single,
    // This stands for a word from a later version, and is read only in what the daemon sends.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    Unknown,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Effort {
    /// The instance's `reasoning`, or else the model's own.
    #[default]
    Default,
    #[serde(alias = "off")]
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
    // This stands for a word from a later version, and is read only in what the daemon sends.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    Unknown,
}

/// Whether the agent may change anything.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Work {
    #[default]
    Build,
    /// The agent only reads, until the user approves its plan.
    Plan,
    // This stands for a word from a later version, and is read only in what the daemon sends.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    Unknown,
}

/// What happens when a call needs a person's approval.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum OnAsk {
    #[default]
    Wait,
    Deny,
    Allow,
    // This stands for a word from a later version, and is read only in what the daemon sends.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    Unknown,
}

#[apply(params)]
pub struct SandboxSettings {
    pub mode: Option<SandboxMode>,
    /// Further folders in which sandboxed commands may write.
    pub writable: Option<Vec<PathBuf>>,
    pub network: Option<bool>,
    /// Further hosts that contained commands may reach: `host`, `*.host` or `host:port`.
    pub domains: Option<Vec<String>>,
}

/// Which commands run in the kernel sandbox.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum SandboxMode {
    /// Those that no person, rule or policy approved.
    #[default]
    Unreviewed,
    Always,
    Off,
    // This stands for a word from a later version, and is read only in what the daemon sends.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    Unknown,
}

/// Reads settings that the daemon sent.
///
/// [`Settings`] itself refuses fields and words that it doesn't know, as a request needs. Here such
/// a field is ignored, and such a word becomes `Unknown`.
pub(crate) fn lenient<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Settings, D::Error> {
    LenientSettings::deserialize(deserializer).map(Settings::from)
}

pub(crate) fn lenient_option<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Settings>, D::Error> {
    let settings = Option::<LenientSettings>::deserialize(deserializer)?;
    Ok(settings.map(Settings::from))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LenientSettings {
    provider: Option<String>,
    effort: Option<String>,
    edits: Option<String>,
    work: Option<String>,
    delegation: Option<String>,
    tools: Option<Vec<String>>,
    max_turns: Option<u32>,
    trust: Option<bool>,
    allow: Option<Vec<String>>,
    deny: Option<Vec<String>>,
    sandbox: Option<LenientSandbox>,
    on_ask: Option<String>,
    instructions: Option<String>,
}

#[derive(Deserialize)]
struct LenientSandbox {
    mode: Option<String>,
    writable: Option<Vec<PathBuf>>,
    network: Option<bool>,
    domains: Option<Vec<String>>,
}

impl From<LenientSettings> for Settings {
    fn from(sent: LenientSettings) -> Self {
        Self {
            provider: sent.provider,
            effort: sent.effort.map(|word| word.parse().unwrap_or(Effort::Unknown)),
            edits: sent.edits.map(|word| word.parse().unwrap_or(EditMode::Unknown)),
            work: sent.work.map(|word| word.parse().unwrap_or(Work::Unknown)),
            delegation: sent.delegation.map(|word| word.parse().unwrap_or(Delegation::Unknown)),
            tools: sent.tools,
            max_turns: sent.max_turns,
            trust: sent.trust,
            allow: sent.allow,
            deny: sent.deny,
            sandbox: sent.sandbox.map(SandboxSettings::from),
            on_ask: sent.on_ask.map(|word| word.parse().unwrap_or(OnAsk::Unknown)),
            instructions: sent.instructions,
        }
    }
}

impl From<LenientSandbox> for SandboxSettings {
    fn from(sent: LenientSandbox) -> Self {
        Self {
            mode: sent.mode.map(|word| word.parse().unwrap_or(SandboxMode::Unknown)),
            writable: sent.writable,
            network: sent.network,
            domains: sent.domains,
        }
    }
}
