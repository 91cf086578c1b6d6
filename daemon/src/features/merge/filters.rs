//! Refuses a merge for which git's filters can't be used.

use anyhow::{Result, ensure};
use cxagent_os::Git;

pub const REASON: &str = "A filter or merge driver could run this session's code outside the sandbox. \
    Review the work, and merge it with git yourself.";
/// This many of the longest paths fit into a command line.
const FILES_PER_CALL: usize = 400;

/// Fails if one of the files needs one of these filters. Git would find that out only halfway
/// through a checkout.
pub async fn require_unneeded(git: &Git<'_>, names: &[String], files: &[Vec<u8>]) -> Result<()> {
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
