//! The git calls that write: which of them drop history, and which may write in `.git`.

use std::path::PathBuf;

use super::Command;
use super::programs;
use super::read_only::without_git_options;
use super::step::{NamedPath, Step};
use crate::path::real_path;

/// The subcommands that change a repository and, without [`ESCAPES`], run no code of their choice.
const WRITERS: &str = "add branch checkout cherry-pick commit fetch gc merge mv prune pull rebase \
                       reflog reset restore revert rm stash switch tag update-ref";
/// These options make git run a program, or write a file, that the command chooses.
const ESCAPES: &str = "exec output upload-pack";
/// The programs that may stand beside git calls. None of them loads code from the project.
const COMPANIONS: &str = "[ cat cd echo false grep head ls printf pwd tail test true wc";
/// The settings that a call may give with `-c`.
const SETTINGS: &str = "color.ui commit.gpgsign core.quotepath user.email user.name";

/// One git call, from its subcommand on.
struct GitCall<'a> {
    subcommand: &'a str,
    words: &'a [&'a str],
    step: &'a Step,
}

impl Step {
    /// Says what this would do, if it is a git call that needs an approval even in `contained`.
    pub fn git_risk(&self) -> Option<String> {
        for spelling in programs::spellings(&self.part) {
            if !self.only_reads
                && let ["git", subcommand, words @ ..] = spelling.as_slice()
                && let Some(risk) = (GitCall { subcommand, words, step: self }).risk()
            {
                return Some(format!("`git {subcommand}` {risk}."));
            }
        }
        None
    }
}

impl Command {
    /// Whether the command has git calls, and nothing beside them but plain reading.
    pub fn is_git_alone(&self) -> bool {
        self.unclear.is_none()
            && !self.detaches
            && self.git_steps().next().is_some()
            && self.steps.iter().all(|step| {
                !step.redirections.iter().any(NamedPath::may_write)
                    && (is_companion(step) || git_folder(step).is_some())
            })
    }

    /// Gives the folders in which the git calls would run.
    pub fn git_folders(&self) -> Vec<PathBuf> {
        self.git_steps().filter_map(git_folder).collect()
    }
}

fn is_companion(step: &Step) -> bool {
    step.only_reads && step.part.argv.first().is_none_or(|program| is_in(COMPANIONS, program))
}

/// Gives the folder of a git call, unless the call could do more than git's own work.
fn git_folder(step: &Step) -> Option<PathBuf> {
    let ("git", words) = step.part.argv.split_first().map(|(name, rest)| (name.as_str(), rest))?
    else {
        return None;
    };
    let from_subcommand = without_git_options(words);
    let mut options = words[..words.len() - from_subcommand.len()].iter();
    let mut folder = step.dir.clone();
    while let Some(option) = options.next() {
        match option.as_str() {
            "-C" => folder.push(options.next()?),
            "-c" if is_in(SETTINGS, &options.next()?.split('=').next()?.to_lowercase()) => {}
            "--no-pager" | "-P" | "--no-optional-locks" => {}
            _ => return None,
        }
    }
    let words: Vec<&str> = from_subcommand.iter().map(String::as_str).collect();
    let (subcommand, words) = words.split_first()?;
    let call = GitCall { subcommand, words, step };
    let escapes = call.has("", ESCAPES) || (call.subcommand == "rebase" && call.has("x", ""));
    let names_author = |assignment: &str| {
        ["GIT_AUTHOR_", "GIT_COMMITTER_"].iter().any(|start| assignment.starts_with(start))
    };
    let mut assignments = step.part.assignments.iter();
    let is_plain = assignments.all(|word| programs::is_harmless(word) || names_author(word));
    let is_known = step.only_reads || (is_in(WRITERS, subcommand) && !escapes && is_plain);
    if is_known { real_path(&folder).ok() } else { None }
}

impl GitCall<'_> {
    fn risk(&self) -> Option<&'static str> {
        let first = self.operands().next().unwrap_or_default();
        let forces_a_ref =
            self.words.iter().any(|word| word.starts_with('+') || word.contains("=+"));
        let drops_history = match self.subcommand {
            // Nobody looks into an ignored folder, so a repository in there could enter the index.
            "add" if self.has("f", "force") => return Some("can add ignored files"),
            "filter-branch" | "filter-repo" | "gc" | "prune" | "update-ref" => true,
            "branch" => {
                self.has("CDfM", "force") || (self.has("d", "delete") && self.has("r", "remotes"))
            }
            "checkout" => self.has("B", ""),
            "commit" => self.has("", "amend"),
            "fetch" => {
                forces_a_ref
                    || self.has("fpP", "depth force prune prune-tags stdin")
                    || self.has("", "shallow-exclude shallow-since")
            }
            "pull" => {
                forces_a_ref
                    || self.has("fpr", "depth force prune rebase shallow-exclude shallow-since")
            }
            "push" => {
                forces_a_ref
                    || self.has("df", "delete force force-with-lease mirror prune")
                    || self.operands().any(|word| word.starts_with(':'))
            }
            "rebase" => !matches!(self.words, ["--continue" | "--abort"]),
            "reflog" => self.operands().any(|word| is_in("delete drop expire", word)),
            "reset" => self.has("", "hard keep merge") || self.moves_the_branch(),
            "stash" => is_in("clear drop", first),
            "switch" => self.has("C", "force-create"),
            "tag" => self.has("df", "delete force"),
            _ => false,
        };
        if drops_history { Some("can drop history, which undo can't bring back") } else { None }
    }

    /// With paths, or with no other revision than `HEAD`, a reset changes only the index.
    fn moves_the_branch(&self) -> bool {
        let paths = self.words.iter().skip_while(|word| **word != "--").skip(1).count();
        let operands: Vec<_> = self.operands().collect();
        match operands[..] {
            // Git refuses a word that is both a file and a revision, unless `--` follows.
            [only] if paths == 0 && only != "HEAD" => {
                let is_here = self.step.part.argv.get(1).is_some_and(|word| word == "reset");
                !is_here || self.words.contains(&"--") || !self.step.dir.join(only).exists()
            }
            [_, _, ..] => self.has("", "mixed pathspec-from-file soft"),
            _ => false,
        }
    }

    fn before_paths(&self) -> impl Iterator<Item = &str> {
        self.words.iter().copied().take_while(|word| *word != "--")
    }

    fn operands(&self) -> impl Iterator<Item = &str> {
        self.before_paths().filter(|word| !word.starts_with('-'))
    }

    /// Whether it has one of these letters or long options. Git also takes the start of an option.
    /// A `--` may be an option's value, so the words after it count too.
    fn has(&self, letters: &str, options: &str) -> bool {
        self.words.iter().any(|word| {
            if let Some(long) = word.strip_prefix("--") {
                let name = long.split('=').next().unwrap_or(long);
                !name.is_empty() && options.split(' ').any(|option| option.starts_with(name))
            } else if let Some(cluster) = word.strip_prefix('-') {
                cluster.contains(|letter| letters.contains(letter))
            } else {
                false
            }
        })
    }
}

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}
