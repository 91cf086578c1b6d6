//! Translates other agents' files into the JSON of our config. Nothing here touches the disk.
//!
//! A translator checks only what it must understand. The config's own parser checks its result.

mod agents;
mod claude;
mod claude_rules;
mod codex;
mod codex_rules;
mod opencode;
mod other_agent;
#[cfg(test)]
mod tests;
mod translation;

pub use self::claude_rules::claude_rule;
pub use self::opencode::opencode_agent;
pub use self::other_agent::OtherAgent;
pub use self::translation::Translation;
use self::translation::parse_json;
use super::text::with_plain_line_ends;

/// The kinds of file that hold settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// Our own `config.json`, which needs no translation.
    Native,
    /// `settings.json` and `settings.local.json`.
    ClaudeSettings,
    /// `.mcp.json`.
    ClaudeServers,
    /// A Markdown file under `agents`.
    ClaudeAgent,
    /// `config.toml`.
    CodexConfig,
    /// `hooks.json`.
    CodexHooks,
    /// A file under `rules`.
    CodexRules,
    /// A TOML file under `agents`.
    CodexAgent,
    /// `opencode.json`.
    Opencode,
}

impl Format {
    /// Translates a file's text. `base` is the folder at which a Claude rule such as `Read(/a)`
    /// starts, as a rule's pattern. An error says why none of the file can be used, and quotes none
    /// of it.
    pub fn translate(self, text: &str, base: &str) -> Result<Translation, String> {
        // A string of several lines would keep each CR, which breaks a hook's script.
        let text = &with_plain_line_ends(text);
        match self {
            Self::Native => {
                Ok(Translation { settings: parse_json(text)?, unsupported: Vec::new() })
            }
            Self::ClaudeSettings => claude::settings(text, base),
            Self::ClaudeServers => claude::servers(text),
            Self::ClaudeAgent => agents::claude(text),
            Self::CodexConfig => codex::config(text),
            Self::CodexHooks => codex::hooks(text),
            Self::CodexRules => codex_rules::rules(text),
            Self::CodexAgent => agents::codex(text),
            Self::Opencode => opencode::config(text),
        }
    }

    /// Whether a file that can't be used may hold rules that refuse or ask. `text` is absent if it
    /// can't even be read.
    pub fn may_hold_guards(self, text: Option<&str>) -> bool {
        match self {
            Self::Native | Self::ClaudeSettings | Self::Opencode => true,
            Self::CodexRules => text.is_none_or(codex_rules::mentions_guards),
            Self::ClaudeServers
            | Self::ClaudeAgent
            | Self::CodexConfig
            | Self::CodexHooks
            | Self::CodexAgent => false,
        }
    }
}
