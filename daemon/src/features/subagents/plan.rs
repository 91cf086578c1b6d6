//! The file in which a planner leaves its plan.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use cxagent_core::agent::AgentContext;
use cxagent_core::agent::plan::{FOLDER, PREFIX};
use cxagent_core::session::Section;

pub struct Plan {
    /// The path is relative to the working directory.
    pub path: String,
    pub is_written: bool,
    cwd: PathBuf,
}

impl Plan {
    /// Tells a planner where its plan goes. Without a way to write, that is into its answer.
    pub fn assign(agent: &mut AgentContext) -> Option<Self> {
        let path = agent.plan_path()?;
        if !agent.selects("write_file") {
            agent
                .role
                .sections
                .push(Section::new("plan", include_str!("prompts/plan-in-answer.md")));
            return None;
        }
        let text = format!(include_str!("prompts/plan-in-file.md"), path = path);
        agent.role.sections.push(Section::new("plan", &text));
        Some(Self { path, is_written: false, cwd: agent.session.cwd() })
    }

    /// Looks for the file. The folder is touched only once a write to it has passed the gate.
    pub fn check_written(&mut self) {
        let found = fs::metadata(self.cwd.join(&self.path));
        self.is_written = found.is_ok_and(|file| file.is_file() && file.len() > 0);
        if self.is_written
            && let Err(error) = self.hide_from_git()
        {
            tracing::warn!(
                "can't keep {} in {} out of git: {error}",
                self.path,
                self.cwd.display()
            );
        }
    }

    /// In a folder that the project uses itself, only the plans are hidden.
    fn hide_from_git(&self) -> io::Result<()> {
        let folder = self.cwd.join(FOLDER);
        if folder.is_symlink() {
            return Ok(());
        }
        let mut names = fs::read_dir(&folder)?.flatten().map(|entry| entry.file_name());
        let patterns = if names.all(|name| name.to_string_lossy().starts_with(PREFIX)) {
            "*\n".into()
        } else {
            format!("/.gitignore\n/{PREFIX}*.md\n")
        };
        match File::create_new(folder.join(".gitignore")) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            file => file?.write_all(patterns.as_bytes()),
        }
    }
}
