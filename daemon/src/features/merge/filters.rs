//! Keeps git's filters and merge drivers from running an agent's code outside the sandbox.
//!
//! A program such as `python -m NAME` loads files from the worktree. Leaving it out could commit
//! what it was meant to strip or encrypt, so git fails instead when a file needs it.

use anyhow::Result;
use cxagent_os::Git;

/// These load nothing from the project.
const SELF_CONTAINED: [&str; 2] = ["lfs", "git-crypt"];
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
                if !SELF_CONTAINED.iter().any(|known| name.starts_with(known)) =>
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
    git.env = git.env.clone().with("CXAGENT_REASON", REASON);
    // They come after any settings that the user's environment has.
    let mut count = git.env.get("GIT_CONFIG_COUNT").map_or(Ok(0), str::parse::<usize>)?;
    for (key, value) in overrides {
        let env = git.env.clone().with(&format!("GIT_CONFIG_KEY_{count}"), &key);
        let env = env.with(&format!("GIT_CONFIG_VALUE_{count}"), value);
        count += 1;
        git.env = env.with("GIT_CONFIG_COUNT", &count.to_string());
    }
    Ok(())
}
