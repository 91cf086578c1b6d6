//! Finds and reads the files that hold settings.

use std::fs;
use std::path::{Path, PathBuf};

use crate::config::contents::FileContents;
use crate::config::foreign::{Format, OtherAgent};
use crate::config::text::is_missing;

/// Of two settings that can't both hold, the later file's wins. A `*` stands for all files below.
const PROJECT_FILES: [(&str, Format); 10] = [
    (".codex/config.toml", Format::CodexConfig),
    (".codex/hooks.json", Format::CodexHooks),
    (".codex/rules/*.rules", Format::CodexRules),
    (".codex/agents/*.toml", Format::CodexAgent),
    (".mcp.json", Format::ClaudeServers),
    (".claude/agents/*.md", Format::ClaudeAgent),
    (".claude/settings.json", Format::ClaudeSettings),
    (".claude/settings.local.json", Format::ClaudeSettings),
    (".cxagent/config.json", Format::Native),
    (".cxagent/config.local.json", Format::Native),
];

/// The files in each agent's own folder that may hold deny rules.
const PERSONAL_FILES: [(OtherAgent, &str, Format); 4] = [
    (OtherAgent::Claude, "settings.json", Format::ClaudeSettings),
    (OtherAgent::Codex, "rules/*.rules", Format::CodexRules),
    (OtherAgent::Opencode, "opencode.json", Format::Opencode),
    (OtherAgent::Opencode, "opencode.jsonc", Format::Opencode),
];

/// A link to a large folder must not hold up every turn.
const MAX_ENTRIES_PER_FOLDER: usize = 1000;

#[derive(PartialEq)]
pub struct SettingsFile {
    /// The path from the project's root, or the whole path of a file outside it.
    pub name: String,
    pub path: PathBuf,
    pub format: Format,
    pub scope: Scope,
    pub contents: FileContents,
}

#[derive(PartialEq)]
pub enum Scope {
    Project,
    /// The file is for this folder below the project's root. Only its deny and ask rules hold.
    Subfolder(PathBuf),
    /// The file is the person's, in this folder of another agent. Only its deny rules hold.
    Personal(PathBuf),
}

/// Reads the files of the project and of the folders down to `cwd`. A worktree takes a file that it
/// lacks from its main checkout, since git copies none that is not committed.
pub fn of_project(root: &Path, main: &Path, cwd: &Path) -> Vec<SettingsFile> {
    let subfolders: Vec<_> = cwd.ancestors().take_while(|folder| *folder != root).collect();
    let mut folders = [&subfolders[..], &[root, main]].concat();
    folders.dedup();
    let patterns = patterns_to_try(&folders);
    // In the home folder, these names are the person's own files.
    if patterns.is_empty() || is_home(root) {
        return Vec::new();
    }
    let mut files = Vec::new();
    for (pattern, format) in patterns {
        let mut found = read_all(root, pattern);
        if main != root {
            let mut shared = read_all(main, pattern);
            shared.retain(|(name, _)| found.iter().all(|(own, _)| own != name));
            found.extend(shared);
            found.sort_by(|(left, _), (right, _)| left.cmp(right));
        }
        for (name, contents) in found {
            let (path, name) = (root.join(&name), name.display().to_string());
            files.push(SettingsFile { name, path, format, scope: Scope::Project, contents });
        }
        for &folder in subfolders.iter().rev() {
            for (name, contents) in read_all(folder, pattern) {
                let path = folder.join(name);
                let name = path.strip_prefix(root).unwrap_or(&path).display().to_string();
                let scope = match format {
                    Format::ClaudeAgent | Format::CodexAgent => Scope::Project,
                    _ => Scope::Subfolder(folder.into()),
                };
                files.push(SettingsFile { name, path, format, scope, contents });
            }
        }
    }
    files
}

/// Leaves out the patterns whose first name is in none of the folders. Each turn looks for these
/// files, and most projects have few of them.
fn patterns_to_try(folders: &[&Path]) -> Vec<(&'static str, Format)> {
    let first_name = |pattern: &'static str| pattern.split('/').next().unwrap_or(pattern);
    let mut patterns = Vec::new();
    for group in PROJECT_FILES.chunk_by(|left, right| first_name(left.0) == first_name(right.0)) {
        if !folders.iter().all(|folder| is_missing(&folder.join(first_name(group[0].0)))) {
            patterns.extend_from_slice(group);
        }
    }
    patterns
}

fn is_home(folder: &Path) -> bool {
    std::env::home_dir().is_some_and(|home| home.canonicalize().is_ok_and(|real| real == folder))
}

/// Reads the files in which the person keeps rules for the agents that are not `imported`.
pub fn of_person(imported: &[&str]) -> Vec<SettingsFile> {
    let mut files = Vec::new();
    for (agent, pattern, format) in PERSONAL_FILES {
        let folder = agent.folder(|variable| std::env::var(variable).ok());
        let Some(folder) = folder.filter(|_| !imported.contains(&agent.name())) else { continue };
        if is_missing(&folder) {
            continue;
        }
        for (name, contents) in read_all(&folder, pattern) {
            let path = folder.join(name);
            let name = path.display().to_string();
            let scope = Scope::Personal(folder.clone());
            files.push(SettingsFile { name, path, format, scope, contents });
        }
    }
    files
}

/// Reads the files that a pattern names, each with its path from `folder`.
pub fn read_all(folder: &Path, pattern: &str) -> Vec<(PathBuf, FileContents)> {
    let names = match pattern.split_once("/*.") {
        Some((start, extension)) => match list(folder, Path::new(start), extension) {
            Ok(names) => names,
            Err(reason) => return vec![(start.into(), FileContents::Unreadable { reason })],
        },
        None => vec![pattern.into()],
    };
    let mut files = Vec::new();
    for name in names {
        let path = folder.join(&name);
        let contents = FileContents::read(&path);
        // A folder such as `.codex` may be a file instead, and then holds nothing.
        if contents != FileContents::Missing && path.parent().is_some_and(Path::is_dir) {
            files.push((name, contents));
        }
    }
    files
}

/// Lists the files below `start` that have this extension. It follows links.
fn list(folder: &Path, start: &Path, extension: &str) -> Result<Vec<PathBuf>, String> {
    let mut names = Vec::new();
    let mut pending = vec![start.to_owned()];
    let mut count = 0;
    while let Some(name) = pending.pop() {
        let path = folder.join(&name);
        if !path.is_dir() {
            if name.extension().is_some_and(|own| own == extension) {
                names.push(name);
            }
            continue;
        }
        let unreadable = |error| format!("the folder can't be read: {error}");
        for entry in fs::read_dir(path).map_err(unreadable)? {
            pending.push(name.join(entry.map_err(unreadable)?.file_name()));
            count += 1;
            if count > MAX_ENTRIES_PER_FOLDER {
                return Err(format!(
                    "it has more than the limit of {MAX_ENTRIES_PER_FOLDER} files"
                ));
            }
        }
    }
    names.sort();
    Ok(names)
}
