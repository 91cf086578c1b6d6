//! Says in a line what of a file is in force, for a session's notice and for the doctor.

use cxagent_protocol::{Level, ProjectFile, SettingState};

/// A project can have a hundred agents' files.
const MAX_FILES_IN_NOTICE: usize = 12;
const MAX_NAMED: usize = 4;

pub fn needs_approval(file: &ProjectFile) -> bool {
    file.settings.iter().any(|setting| setting.state != SettingState::InForce)
}

/// Whether all that the file says is in force.
pub fn is_whole(file: &ProjectFile) -> bool {
    file.problem.is_none() && file.unsupported.is_empty() && !needs_approval(file)
}

pub fn line(file: &ProjectFile) -> String {
    let mut parts: Vec<_> = file.problem.iter().map(|text| format!("Unreadable: {text}")).collect();
    for (state, label) in [
        (SettingState::InForce, "In force"),
        (SettingState::Waiting, "Waiting for approval"),
        (SettingState::Kept, "Removed, but in force until that is approved"),
    ] {
        let mut keys: Vec<String> = Vec::new();
        for setting in file.settings.iter().filter(|setting| setting.state == state) {
            if !keys.contains(&setting.key) {
                keys.push(setting.key.clone());
            }
        }
        if !keys.is_empty() {
            parts.push(format!("{label}: {}", first_few(&keys, ", ")));
        }
    }
    if !file.unsupported.is_empty() {
        parts.push(format!("Ignored: {}", first_few(&file.unsupported, "; ")));
    }
    if parts.is_empty() {
        parts.push("It has no settings".into());
    }
    format!("{}: {}.", file.path, parts.join(". "))
}

pub(super) fn notice(files: &[ProjectFile]) -> Option<(Level, String)> {
    if files.is_empty() {
        return None;
    }
    let mut files: Vec<_> = files.iter().collect();
    // The files with rules matter more than those of agents.
    files.sort_by_key(|file| file.path.contains("/agents/"));
    let mut lines = vec!["These files hold settings:".to_owned()];
    lines.extend(files.iter().take(MAX_FILES_IN_NOTICE).map(|file| line(file)));
    if files.len() > MAX_FILES_IN_NOTICE {
        lines.push(format!("There are {} more.", files.len() - MAX_FILES_IN_NOTICE));
    }
    lines.push(if files.iter().any(|file| needs_approval(file)) {
        "To read and approve what waits, use `cxagent project approve` or `/project show`.".into()
    } else {
        "`cxagent project` or `/project` lists them in full.".into()
    });
    let level = if files.iter().all(|file| is_whole(file)) { Level::Info } else { Level::Warning };
    Some((level, lines.join("\n")))
}

fn first_few(items: &[String], separator: &str) -> String {
    let named = items[..items.len().min(MAX_NAMED)].join(separator);
    match items.len().saturating_sub(MAX_NAMED) {
        0 => named,
        rest => format!("{named}{separator}and {rest} more"),
    }
}
