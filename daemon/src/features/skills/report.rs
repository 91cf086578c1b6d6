//! The method that reports on the skills.

use std::sync::Arc;

use cxagent_core::session::Result;
use cxagent_protocol::{ListSkills, SkillDirectory, SkillInfo, SkillReport, SkippedFile};

use super::{methods, tool};
use crate::daemon::Daemon;
use crate::invocation::columns;

pub async fn list_skills(daemon: Arc<Daemon>, request: ListSkills) -> Result<SkillReport> {
    let (catalog, agent) = methods::catalog(&daemon, request.session_id, request.cwd).await?;
    let mut found = catalog.found;
    let mut parts = Vec::new();
    if let Some(agent) = agent {
        let in_force = agent.session.state().skills.clone();
        for skill in found.skills.iter_mut() {
            skill.in_force = in_force.contains(&skill.name);
        }
        if !agent.selects(tool::NAME) {
            parts.push("The skill tool is withheld here, so the model can load none.".into());
        }
    }
    let directory = |dir: &SkillDirectory| [format!("  {}", dir.state), shown(&dir.path)];
    parts.push(format!("Skills\n{}", skill_rows(&found.skills)));
    parts.extend(files("Skipped", &found.skipped));
    parts.extend(files("Superseded", &found.superseded));
    parts.push(format!("Directories\n{}", columns(found.dirs.iter().map(directory))));
    Ok(SkillReport { text: parts.join("\n\n"), found })
}

/// Each row is followed by its notes.
fn skill_rows(skills: &[SkillInfo]) -> String {
    let table = columns(skills.iter().map(|skill| {
        [
            format!("  {}", skill.name),
            skill.scope.to_string(),
            skill.path.as_deref().map(shown).unwrap_or_default(),
            if skill.in_force { "in force".into() } else { String::new() },
        ]
    }));
    let rows = table.lines().zip(skills).map(|(row, skill)| {
        skill.notes.iter().fold(row.to_owned(), |row, note| format!("{row}\n    note: {note}"))
    });
    if skills.is_empty() { "  none".into() } else { rows.collect::<Vec<_>>().join("\n") }
}

/// Nothing, if there are no files.
pub fn files(heading: &str, files: &[SkippedFile]) -> Option<String> {
    let rows = files.iter().map(|file| format!("\n  {}: {}", shown(&file.path), file.reason));
    (!files.is_empty()).then(|| heading.to_owned() + String::from_iter(rows).as_str())
}

fn shown(path: &std::path::Path) -> String {
    path.display().to_string()
}
