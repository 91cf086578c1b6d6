//! Keeps git's filters and merge drivers from running an agent's code outside the sandbox.
//!
//! A program such as `python -m NAME` loads files from the worktree. Leaving it out could commit
//! what it was meant to strip or encrypt, so git fails instead when a file needs it. That is
//! why `git.sh` can't serve here: it leaves filters out, which is right only for calls that read.

use anyhow::{Result, ensure};
use cxagent_os::{Git, git_parameters};

const PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";
/// Git quotes a command that fails, so the reason is in a variable.
const REFUSAL: &str = r#"echo "$CXAGENT_REASON" >&2; false"#;

/// Makes them fail with `reason`, and gives the names of those filters.
pub async fn disarm_filters(git: &mut Git<'_>, reason: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut overrides = Vec::new();
    for entry in git.entries(&["config", "--list", "-z"]).await? {
        let entry = String::from_utf8_lossy(&entry);
        let Some((key, program)) = entry.split_once('\n') else { continue };
        let Some((section, variable)) = key.rsplit_once('.') else { continue };
        match (section.split_once('.'), variable) {
            (Some(("filter", name)), "clean" | "smudge" | "process")
                if !is_self_contained(name) =>
            {
                names.push(name.to_owned());
                overrides.push((key.to_owned(), REFUSAL));
                overrides.push((format!("{section}.required"), "true"));
            }
            // The driver `true` keeps one side, and runs nothing.
            (Some(("merge", _)), "driver") if program != "true" => {
                overrides.push((key.to_owned(), REFUSAL));
            }
            _ => {}
        }
    }
    if overrides.is_empty() {
        return Ok(names);
    }
    // Git would split such a key in the wrong place, and leave the program on.
    ensure!(overrides.iter().all(|(key, _)| !key.contains('=')), "{reason}");
    let ours = git_parameters(overrides.iter().map(|(key, value)| format!("{key}={value}")));
    // They come after any settings that the user's environment has.
    let all = format!("{} {ours}", git.env.get(PARAMETERS).unwrap_or_default());
    git.env = git.env.clone().with(PARAMETERS, all.trim_start()).with("CXAGENT_REASON", reason);
    Ok(names)
}

/// These filters load nothing from the project. Git-crypt has one for each key.
fn is_self_contained(filter: &str) -> bool {
    filter == "lfs" || filter.starts_with("git-crypt")
}
