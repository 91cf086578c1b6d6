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
/// This many of the longest paths fit into a command line.
const FILES_PER_CALL: usize = 400;

/// Gives the names of the filters that now fail.
pub async fn disarm(git: &mut Git<'_>) -> Result<Vec<String>> {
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
    ensure!(overrides.iter().all(|(key, _)| !key.contains('=')), REASON);
    let ours = git_parameters(overrides.iter().map(|(key, value)| format!("{key}={value}")));
    // They come after any settings that the user's environment has.
    let all = format!("{} {ours}", git.env.get(PARAMETERS).unwrap_or_default());
    git.env = git.env.clone().with(PARAMETERS, all.trim_start()).with("CXAGENT_REASON", REASON);
    Ok(names)
}

/// Fails if a file that `to` adds or changes needs one of these filters. Git would find that out
/// only halfway through a checkout. `git` must work in a folder that has the files of `to`.
pub async fn require_unneeded(git: &Git<'_>, names: &[String], from: &str, to: &str) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let written = ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", from, to, "--"];
    let files = git.entries(&written).await?;
    let files: Vec<_> = files.iter().map(|file| String::from_utf8_lossy(file)).collect();
    for some_files in files.chunks(FILES_PER_CALL) {
        let mut arguments = vec!["check-attr", "-z", "filter", "--"];
        arguments.extend(some_files.iter().map(AsRef::<str>::as_ref));
        let answer = git.text(&arguments).await?;
        let fields: Vec<_> = answer.split('\0').collect();
        for [file, _attribute, filter] in fields.as_chunks().0 {
            let is_needed = names.iter().any(|name| name == filter);
            ensure!(!is_needed, "{file} needs the filter {filter}. {REASON}");
        }
    }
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
