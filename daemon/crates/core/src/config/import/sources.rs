//! Reads and translates the files in which a person keeps another agent's settings.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use cxagent_os::Env;
use cxagent_permission::{PathPattern, is_secret};
use encoding_rs_io::DecodeReaderBytes;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::config::contents::FileContents;
use crate::config::foreign::{Format, OtherAgent, Translation, opencode_agent};
use crate::config::project::files::read_all;
use crate::config::text::read_text;

/// `.claude.json` also holds Claude Code's history, and so is often larger than any config.
const MAX_STATE_BYTES: u64 = 256 * 1024 * 1024;

pub struct Source {
    pub path: PathBuf,
    /// An error says why none of the file can be used.
    pub translation: Result<Translation, String>,
    pub may_hold_guards: bool,
}

/// What counts of `.claude.json`, or of one project in it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaudeState {
    mcp_servers: Option<Map<String, Value>>,
    projects: BTreeMap<String, ClaudeState>,
}

/// Of two settings that can't both hold, the earlier file's is taken.
pub fn read(agent: OtherAgent, folder: &Path, env: &Env) -> Vec<Source> {
    let base = PathPattern::quote(folder).unwrap_or_default();
    let settings = |pattern: &str, format: Format| {
        let mut sources = read_each(folder, pattern, |_, text| format.translate(text, &base));
        for source in &mut sources {
            source.may_hold_guards = format.may_hold_guards(None);
        }
        sources
    };
    let mut sources: Vec<Source> = Vec::new();
    match agent {
        OtherAgent::Claude => {
            sources.extend(settings("settings.json", Format::ClaudeSettings));
            for ours in sources.iter_mut().filter_map(|source| source.translation.as_mut().ok()) {
                leave_out_relative_folders(ours, &base);
            }
            sources.extend(claude_servers(folder, env));
            sources.extend(settings("agents/*.md", Format::ClaudeAgent));
        }
        OtherAgent::Codex => {
            sources.extend(settings("config.toml", Format::CodexConfig));
            sources.extend(settings("hooks.json", Format::CodexHooks));
            sources.extend(settings("rules/*.rules", Format::CodexRules));
            sources.extend(settings("agents/*.toml", Format::CodexAgent));
        }
        OtherAgent::Opencode => {
            sources.extend(settings("opencode.jsonc", Format::Opencode));
            sources.extend(settings("opencode.json", Format::Opencode));
            for ours in sources.iter_mut().filter_map(|source| source.translation.as_mut().ok()) {
                read_prompt_files(ours, folder);
            }
            for pattern in ["agents/*.md", "agent/*.md"] {
                sources.extend(read_each(folder, pattern, opencode_agent));
            }
        }
    }
    sources
}

/// `translate` gets a file's name without its ending, and its text.
fn read_each(
    folder: &Path,
    pattern: &str,
    translate: impl Fn(&str, &str) -> Result<Translation, String>,
) -> Vec<Source> {
    let mut sources = Vec::new();
    for (name, contents) in read_all(folder, pattern) {
        let stem = name.file_stem().unwrap_or_default().to_string_lossy();
        let translation = match contents {
            FileContents::Text(text) => translate(&stem, &text),
            FileContents::Unreadable { reason } => Err(reason),
            FileContents::Missing => continue,
        };
        sources.push(Source { path: folder.join(&name), translation, may_hold_guards: false });
    }
    sources
}

/// Claude Code starts a further folder such as `..` at each project. Here it would start at
/// `~/.claude`, and so open the whole home folder.
fn leave_out_relative_folders(ours: &mut Translation, base: &str) {
    let allowed = ours.settings.get_mut("permissions").and_then(|rules| rules.get_mut("allow"));
    let Some(Value::Array(rules)) = allowed else { return };
    let start = format!("({base}/.");
    let count = rules.len();
    rules.retain(|rule| rule.as_str().is_some_and(|rule| !rule.contains(&start)));
    if rules.len() < count {
        ours.unsupported.push("a relative path in additionalDirectories is left out".into());
    }
}

fn claude_servers(folder: &Path, env: &Env) -> Option<Source> {
    let usual = env.lookup("HOME").map(PathBuf::from).filter(|home| home.join(".claude") == folder);
    let places = usual.as_deref().into_iter().chain([folder]);
    let path = places.map(|place| place.join(".claude.json")).find(|path| path.is_file())?;
    Some(Source { translation: translate_claude_state(&path), path, may_hold_guards: false })
}

fn translate_claude_state(path: &Path) -> Result<Translation, String> {
    let file = File::open(path).map_err(|error| format!("the file can't be read: {error}"))?;
    let text = BufReader::new(DecodeReaderBytes::new(file.take(MAX_STATE_BYTES)));
    // The parser's own message may quote a value.
    let state: ClaudeState = serde_json::from_reader(text)
        .map_err(|error| format!("line {}: this is not Claude Code's JSON", error.line()))?;
    let mut ours = Translation::default();
    ours.settings.insert("mcp".into(), state.mcp_servers.into());
    for (folder, project) in state.projects {
        for name in project.mcp_servers.unwrap_or_default().keys() {
            ours.unsupported.push(format!(
                "the server {name:.80} is left out, since it is for one project; \
                 paste it into {folder}/.cxagent/config.local.json"
            ));
        }
    }
    Ok(ours)
}

/// In opencode's config, an agent's prompt may be `{file:PATH}`.
fn read_prompt_files(ours: &mut Translation, folder: &Path) {
    let Some(Value::Object(agents)) = ours.settings.get_mut("agents") else { return };
    agents.retain(|name, agent| {
        let briefing = agent["briefing"].as_str().unwrap_or_default();
        let named = briefing.strip_prefix("{file:").and_then(|rest| rest.strip_suffix('}'));
        let Some(named) = named else { return true };
        let path = match (named.strip_prefix("~/"), std::env::home_dir()) {
            (Some(below), Some(home)) => home.join(below),
            _ => folder.join(named),
        };
        let text = if is_secret(&path) {
            Err("it usually holds secrets".to_owned())
        } else {
            read_text(&path).map_err(|error| error.to_string())
        };
        match &text {
            Ok(text) => agent["briefing"] = text.trim().into(),
            Err(reason) => ours.unsupported.push(format!(
                "the agent {name} is left out, since {} can't be used: {reason}",
                path.display()
            )),
        }
        text.is_ok()
    });
}
