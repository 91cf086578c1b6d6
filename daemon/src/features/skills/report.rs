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
        for skill in &mut found.skills {
            skill.in_force = in_force.contains(&skill.name);
        }
        if !agent.selects(tool::NAME) {
            parts.push("The skill tool is withheld here, so the model can load none.".into());
        }
    }
    let directory = |dir: &SkillDirectory| [format!("  {}", dir.state), shown(&dir.path)];
    parts.push(format!("Skills\n{}", skill_rows(&found.skills)));
    for (heading, unused) in [("Skipped", &found.skipped), ("Superseded", &found.superseded)] {
        if let Some(list) = files(heading, unused) {
            parts.push(list);
        }
    }
    parts.push(format!("Directories\n{}", columns(found.dirs.iter().map(directory))));
    Ok(SkillReport { text: parts.join("\n\n"), found })
}

/// Makes a table of the skills, in which each row is followed by its notes.
fn skill_rows(skills: &[SkillInfo]) -> String {
    if skills.is_empty() {
        return "  none".into();
    }
    let table = columns(skills.iter().map(|skill| {
        [
            format!("  {}", skill.name),
            skill.scope.to_string(),
            skill.path.as_deref().map(shown).unwrap_or_default(),
            if skill.in_force { "in force".into() } else { String::new() },
        ]
    }));
    let mut lines = Vec::new();
    for (row, skill) in table.lines().zip(skills) {
        lines.push(row.to_owned());
        for note in &skill.notes {
            lines.push(format!("    note: {note}"));
        }
    }
    lines.join("\n")
}

/// Lists the files with their reasons under a heading, unless there are none.
pub fn files(heading: &str, files: &[SkippedFile]) -> Option<String> {
    if files.is_empty() {
        return None;
    }
    let mut text = heading.to_owned();
    for file in files {
        text += &format!("\n  {}: {}", shown(&file.path), file.reason);
    }
    Some(text)
}

fn shown(path: &std::path::Path) -> String {
    path.display().to_string()
}
