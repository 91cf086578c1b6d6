//! Keeps git's filters and merge drivers from running an agent's code outside the sandbox.
//!
//! A program such as `python -m NAME` loads files from the worktree. Leaving it out could commit
//! what it was meant to strip or encrypt, so git fails instead when a file needs it. That is
//! why `git.sh` can't serve here: it leaves filters out, which is right only for calls that read.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use cxagent_os::{Git, git_parameters};

use super::submodules::Submodule;

const PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";
/// Git quotes a command that fails, so the reason is in a variable.
const REFUSAL: &str = r#"echo "$CXAGENT_REASON" >&2; false"#;
/// The filter `cat` changes nothing, and the merge driver `true` keeps one side.
const HARMLESS: [&str; 3] = ["", "cat", "true"];

/// Makes those of a checkout and its submodules fail with `reason`. It gives the names of the filters
/// that then keep git from writing a file.
pub async fn disarm_filters(
    git: &mut Git<'_>,
    checkout: &Path,
    reason: &str,
) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut defaults = Vec::new();
    let mut refusals = Vec::new();
    for (key, program) in settings_with_submodules(&git.at(checkout)).await? {
        let Some((section, variable)) = key.rsplit_once('.') else { continue };
        match (section.split_once('.'), variable) {
            _ if HARMLESS.contains(&program.as_str()) => continue,
            (Some(("filter", name)), "clean" | "smudge" | "process")
                if !is_self_contained(name) =>
            {
                if variable != "clean" {
                    names.push(name.to_owned());
                }
                // Git goes on after a failure unless the filter is required, which needs both ways.
                for (variable, value) in [("required", "true"), ("clean", "cat"), ("smudge", "cat")]
                {
                    defaults.push((format!("{section}.{variable}"), value));
                }
            }
            (Some(("merge", _)), "driver") => {}
            _ => continue,
        }
        refusals.push((key, REFUSAL));
    }
    let overrides = [defaults, refusals].concat();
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

/// Gives the settings that are in force in the checkout, and those in each filled submodule.
async fn settings_with_submodules(git: &Git<'_>) -> Result<Vec<(String, String)>> {
    let mut all = Vec::new();
    let mut folders = vec![git.cwd.to_owned()];
    while let Some(folder) = folders.pop() {
        let git = git.at(&folder);
        // The last value of a key counts.
        let mut settings = BTreeMap::new();
        for entry in git.entries(&["config", "--list", "-z"]).await? {
            if let Some((key, value)) = String::from_utf8_lossy(&entry).split_once('\n') {
                settings.insert(key.to_owned(), value.to_owned());
            }
        }
        all.extend(settings);
        folders.extend(Submodule::all(&git).await?.iter().filter_map(|it| it.folder_in(&folder)));
    }
    Ok(all)
}

/// These filters load nothing from the project. Git-crypt has one for each key.
fn is_self_contained(filter: &str) -> bool {
    filter == "lfs" || filter.starts_with("git-crypt")
}
