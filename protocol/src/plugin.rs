//! Lua plugins.

use std::path::PathBuf;

use macro_rules_attribute::apply;

use crate::ask::Approver;
use crate::script::ScriptInfo;

/// Lists the plugins that a folder sees, with what each adds.
#[apply(params)]
pub struct ListPlugins {
    pub cwd: PathBuf,
}

/// Makes every session load its plugins afresh, and lists those that a folder sees.
#[apply(params)]
pub struct ReloadPlugins {
    pub cwd: PathBuf,
}

#[apply(shape)]
pub struct PluginList {
    pub plugins: Vec<PluginInfo>,
}

/// A plugin that is invalid or not approved adds nothing.
#[apply(shape)]
pub struct PluginInfo {
    #[serde(flatten)]
    pub info: ScriptInfo,
    pub tools: Vec<String>,
    /// Without the slash.
    pub commands: Vec<String>,
    pub hooks: Vec<Hook>,
    pub hints: Vec<String>,
}

impl PluginInfo {
    /// One line for people, such as `tool count, /count, on turn_end, hints`.
    pub fn additions(&self) -> String {
        let mut parts = Vec::new();
        parts.extend(self.tools.iter().map(|tool| format!("tool {tool}")));
        parts.extend(self.commands.iter().map(|command| format!("/{command}")));
        parts.extend(self.hooks.iter().map(|hook| format!("on {hook}")));
        if !self.hints.is_empty() {
            parts.push("hints".to_owned());
        }
        parts.join(", ")
    }
}

/// A moment at which a plugin can act.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Hook {
    #[default]
    #[serde(rename = "turn_start")]
    TurnStart,
    #[serde(rename = "turn_end")]
    TurnEnd,
    #[serde(rename = "tool_before")]
    ToolBefore,
    #[serde(rename = "tool_after")]
    ToolAfter,
    Ask,
    #[serde(rename = "session_start")]
    SessionStart,
    #[serde(rename = "session_end")]
    SessionEnd,
    Prompt,
    Permission,
    Stop,
    #[serde(rename = "compact_before")]
    CompactBefore,
    #[serde(rename = "compact_after")]
    CompactAfter,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// A call that a plugin makes has passed the gate. Its result goes to the plugin alone.
#[apply(shape)]
pub struct PluginCalled {
    pub plugin: String,
    /// As in the ask, if there was one.
    pub call_id: String,
    /// The tool.
    pub name: String,
    pub summary: String,
    pub approved_by: Approver,
    pub child_id: Option<String>,
}
