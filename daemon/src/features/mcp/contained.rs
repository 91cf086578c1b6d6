//! Keeps a server's program away from a project in which an agent works unseen.
//!
//! A server runs outside the sandbox. If it took code from the project, a contained agent could
//! leave the sandbox by editing that code.

use std::path::Path;

use anyhow::{Result, ensure};
use cxagent_permission::{project_root, real_path};

use super::stdio::Program;
use super::untrusted;

const WHY: &str = "which a contained agent can change";
const ADVICE: &str = "choose another edit mode, or set the server's trustProject";

/// Moves a program out of the project. An error is the reason why it can't start.
pub fn isolate(
    program: &mut Program,
    name: &str,
    has_own_cwd: bool,
    session_cwd: &Path,
    state_dir: &Path,
) -> Result<()> {
    let project = project_root(session_cwd);
    // The edit mode is not in force in such a folder.
    if untrusted::holds_home(project, program) {
        return Ok(());
    }
    untrusted::drop_from_path(program, project);
    let is_inside = |path: &Path| real_path(path).is_ok_and(|real| real.starts_with(project));
    let starts_inside = is_inside(&program.cwd);
    let is_project_path = |part: &str| {
        let path = program.cwd.join(part);
        if untrusted::is_relative_path(part) {
            starts_inside || is_inside(&path)
        } else {
            (part.starts_with('/') || path.is_file()) && is_inside(&path)
        }
    };
    // A word may be a shell's line, a flag with its value, or a list of folders.
    let is_gap = |letter: char| letter.is_whitespace() || "=:\"'".contains(letter);
    let mut words = program.argv.iter().chain(program.env.values());
    let needs_project = (has_own_cwd && starts_inside)
        || words.any(|word| is_project_path(word) || word.split(is_gap).any(is_project_path));
    ensure!(!needs_project, "it runs outside the sandbox and needs this folder, {WHY}; {ADVICE}");
    if starts_inside {
        untrusted::move_to_own_folder(program, name, state_dir)?;
        program.hint = Some(format!("if it needs this folder, {WHY}, {ADVICE}"));
    }
    Ok(())
}
