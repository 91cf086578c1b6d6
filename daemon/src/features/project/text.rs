//! A project's settings as text for people.

use cxagent_core::config::project::{Review, summary};
use cxagent_core::lines::Diff;
use cxagent_protocol::{ProjectFile, ProjectSetting, SettingState};
use serde_json::Value;

use crate::invocation::columns;

const MAX_VALUE_CHARS: usize = 100;
const CONTEXT_LINES: usize = 3;

/// Lists each file, with one line for each setting.
pub fn listing(review: &Review) -> String {
    if review.files.is_empty() {
        let root = review.root.display();
        return format!(
            "{root} has no settings of its own. `cxagent docs projects` explains them."
        );
    }
    let mut paragraphs = Vec::new();
    for file in &review.files {
        let mut rows = Vec::new();
        rows.extend(file.problem.iter().map(|text| ["  unreadable".to_owned(), text.clone()]));
        rows.extend(file.settings.iter().map(row));
        rows.extend(file.unsupported.iter().map(|text| ["  not supported".into(), text.clone()]));
        paragraphs.push(format!("{}\n{}", heading(file), columns(rows)).trim_end().to_owned());
    }
    paragraphs.join("\n\n")
}

/// Shows what an approval would change. If that is nothing, it shows all settings in full.
pub fn diff(review: &Review) -> String {
    let mut paragraphs = Vec::new();
    for file in &review.files {
        let after = full_text(without(file, SettingState::Kept));
        let body = if summary::needs_approval(file) {
            let mut before = without(file, SettingState::Waiting);
            for (path, former) in &review.former {
                if *path == file.path && !before.contains(&former) {
                    before.push(former);
                }
            }
            Diff::new(&full_text(before), &after, CONTEXT_LINES).unified()
        } else if review.needs_approval() {
            continue;
        } else {
            after
        };
        paragraphs.push(format!("--- {}\n{body}", heading(file)).trim_end().to_owned());
    }
    if paragraphs.is_empty() { listing(review) } else { paragraphs.join("\n\n") }
}

/// The file's path, on one line whatever it holds.
fn heading(file: &ProjectFile) -> String {
    file.path.replace(char::is_control, " ")
}

fn row(setting: &ProjectSetting) -> [String; 2] {
    let state = match setting.state {
        SettingState::InForce => "  in force",
        SettingState::Kept => "  removed, still in force",
        SettingState::Waiting | SettingState::Unknown => "  waiting",
    };
    let value = match &setting.value {
        Value::String(text) => text.clone(),
        value => value.to_string(),
    };
    let cut = if value.chars().count() > MAX_VALUE_CHARS { "…" } else { "" };
    [state.into(), format!("{}: {value:.MAX_VALUE_CHARS$}{cut}", setting.key)]
}

fn without(file: &ProjectFile, state: SettingState) -> Vec<&ProjectSetting> {
    file.settings.iter().filter(|setting| setting.state != state).collect()
}

/// Nothing is cut here, since this is what a person approves.
fn full_text(mut settings: Vec<&ProjectSetting>) -> String {
    settings.sort_by(|left, right| left.key.cmp(&right.key));
    let mut text = String::new();
    for ProjectSetting { key, value, .. } in settings {
        // A long text, such as an agent's briefing, is compared line by line.
        text += &format!("{key}: {value:#}").replace("\\n", "\\n\n    ");
        text.push('\n');
    }
    text
}
