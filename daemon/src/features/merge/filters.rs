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
const REASON: &str = "A filter or merge driver could run this session's code outside the sandbox. \
    Review the work, and merge it with git yourself.";

pub async fn disarm(git: &mut Git<'_>) -> Result<()> {
    let mut overrides = Vec::new();
    for entry in git.entries(&["config", "--list", "-z"]).await? {
        let entry = String::from_utf8_lossy(&entry);
        let Some((key, program)) = entry.split_once('\n') else { continue };
        let Some((section, variable)) = key.rsplit_once('.') else { continue };
        match (section.split_once('.'), variable) {
            (Some(("filter", name)), "clean" | "smudge" | "process")
                if !is_self_contained(name) =>
            {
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
        return Ok(());
    }
    // Git would split such a key in the wrong place, and leave the program on.
    ensure!(overrides.iter().all(|(key, _)| !key.contains('=')), REASON);
    let ours = git_parameters(overrides.iter().map(|(key, value)| format!("{key}={value}")));
    // They come after any settings that the user's environment has.
    let all = format!("{} {ours}", git.env.get(PARAMETERS).unwrap_or_default());
    git.env = git.env.clone().with(PARAMETERS, all.trim_start()).with("CXAGENT_REASON", REASON);
    Ok(())
}

/// These filters load nothing from the project. Git-crypt has one for each key.
fn is_self_contained(filter: &str) -> bool {
    filter == "lfs" || filter.starts_with("git-crypt")
}

/// Without trust, the worktree was written without the repository's filters. To commit with them
/// could encrypt a file twice, and to commit without them could leave one in the clear.
pub async fn require_no_own(git: &Git<'_>) -> Result<()> {
    let keys = git.text(&["config", "--list", "--show-scope", "--name-only"]).await?;
    let is_own_filter =
        |line: &str| line.starts_with("local\tfilter.") || line.starts_with("worktree\tfilter.");
    ensure!(
        !keys.lines().any(is_own_filter),
        "The repository's git config has filters, which run only with trust. Run `cxagent trust`."
    );
    Ok(())
}
