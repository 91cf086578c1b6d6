//! The git commands that only read.

use std::path::PathBuf;

use super::flags::{Arguments, Flags};
use super::reading::{Coverage, Reading, Search};

/// The harmless flags of the subcommands that show commits or differences.
const HISTORY: Flags = Flags {
    short: "abCEFG:gimMn:pRrS:sUuwz",
    long: "abbrev abbrev-commit after= all ancestry-path author= before= boundary branches cached \
           check cherry-pick color color-words compact-summary count date= date-order decorate \
           diff-filter= dirstat exit-code find-renames first-parent follow format full-history \
           function-context graph grep= histogram ignore-all-space ignore-space-change left-right \
           max-count= merge-base merges minimal name-only name-status no-color no-decorate \
           no-ext-diff no-merges no-patch no-renames no-textconv numstat oneline parents patch \
           patience pretty quiet raw regexp-ignore-case relative remotes reverse shortstat \
           simplify-by-decoration since= skip= staged stat summary tags topo-order unified until= \
           word-diff",
};

pub fn reading(words: &[&str]) -> Option<Reading> {
    let mut dir = PathBuf::new();
    let mut words = words;
    let (subcommand, words) = loop {
        words = match words {
            ["-C", folder, rest @ ..] => {
                dir.push(folder);
                rest
            }
            ["--no-pager" | "-P" | "--no-optional-locks", rest @ ..] => rest,
            _ => break words.split_first()?,
        };
    };
    let arguments = flags_of(subcommand)?.read(words)?;
    let operands = operands_of(subcommand, &arguments)?;

    let in_dir = |path: &str| dir.join(path).to_string_lossy().into_owned();
    let excludes =
        |operand: &str| [":!", ":^", ":(exclude)"].iter().any(|start| operand.starts_with(start));
    let operands = operands.iter().filter(|operand| !excludes(operand));
    // In `HEAD:file`, the path follows the revision.
    let paths = operands.flat_map(|operand| operand.split(':').chain([*operand]));
    let mut reading =
        Reading { paths: paths.chain(["."]).map(in_dir).collect(), searches: Vec::new() };
    if shows_content(subcommand, &arguments) {
        reading.searches.push(Search { root: in_dir("."), coverage: Coverage::Tracked });
    }
    Some(reading)
}

fn flags_of(subcommand: &str) -> Option<Flags> {
    let (short, long) = match subcommand {
        "diff" | "log" | "show" | "rev-list" => return Some(HISTORY),
        "blame" => ("CeL:lMsw", "date= line-porcelain porcelain"),
        "branch" => (
            "alrv",
            "all contains format= list merged no-color no-merged remotes show-current sort= verbose",
        ),
        "cat-file" => ("epst", ""),
        "check-ignore" => ("qv", "verbose"),
        "config" => ("", "get"),
        "describe" => ("", "abbrev all always long tags"),
        "grep" => (
            "A:B:C:cEe:FhIilnPvw",
            "cached count files-with-matches ignore-case line-number name-only",
        ),
        "ls-files" => (
            "cdimostuz",
            "cached deleted error-unmatch exclude-standard full-name ignored modified others stage",
        ),
        "ls-tree" => ("dlrt", "name-only"),
        "merge-base" => ("", "fork-point is-ancestor"),
        "reflog" => ("n:", "all date= oneline"),
        "remote" => ("v", "verbose"),
        "rev-parse" => (
            "q",
            "abbrev-ref git-common-dir git-dir is-inside-work-tree quiet short show-prefix show-toplevel symbolic-full-name verify",
        ),
        "shortlog" => ("ens", "all email no-merges numbered since= summary"),
        "show-ref" => ("", "heads tags"),
        "stash" | "worktree" => ("", ""),
        "status" => ("abnosuz", "branch ignored long porcelain short show-stash untracked-files"),
        "tag" => ("ln", "contains list merged points-at sort="),
        _ => return None,
    };
    Some(Flags { short, long })
}

/// Gives the revisions and paths, or `None` if the operands make the subcommand change something.
fn operands_of<'a>(subcommand: &str, arguments: &'a Arguments) -> Option<&'a [&'a str]> {
    let lists = arguments.has("l list contains merged no-merged points-at");
    match (subcommand, arguments.operands.as_slice()) {
        ("branch" | "tag", operands) if lists || operands.is_empty() => Some(&[]),
        ("remote" | "reflog", []) | ("remote", ["get-url", _]) | ("reflog", ["show", ..]) => {
            Some(&[])
        }
        ("stash" | "worktree", ["list"]) => Some(&[]),
        // Other keys may hold a token.
        ("config", ["user.name" | "user.email" | "remote.origin.url"]) => Some(&[]),
        ("branch" | "tag" | "remote" | "reflog" | "stash" | "worktree" | "config", _) => None,
        ("grep", [_pattern, paths @ ..]) if !arguments.has("e") => Some(paths),
        (_, operands) => Some(operands),
    }
}

fn shows_content(subcommand: &str, arguments: &Arguments) -> bool {
    let patches = arguments.has("p u U patch unified word-diff color-words check function-context");
    let summarises = arguments.has("name-only name-status numstat quiet shortstat stat");
    match subcommand {
        "diff" => patches || !summarises,
        // It also prints a file that is named by its hash, whatever the flags.
        "show" | "cat-file" | "grep" => true,
        _ => patches,
    }
}

/// For a read-only git command, gives the arguments that make git name the files that it would
/// show, each followed by a NUL.
pub fn listing_of_git(argv: &[String]) -> Option<Vec<&str>> {
    /// These flags would mix other text with the names, or change their form.
    const DROPPED: [&str; 7] =
        ["--check", "--format", "--graph", "--oneline", "--pretty", "--quiet", "--relative"];
    let (subcommand, words) = without_git_options(argv.get(1..)?).split_first()?;
    let mut listing = match subcommand.as_str() {
        "diff" => vec!["diff", "--name-only", "--no-renames", "-z"],
        "log" | "show" => {
            vec![subcommand.as_str(), "--name-only", "--no-renames", "--format=", "-z"]
        }
        "grep" => vec!["grep", "--files-with-matches", "--full-name", "-z"],
        _ => return None,
    };
    let is_kept = |word: &&str| !DROPPED.contains(&word.split('=').next().unwrap_or(word));
    listing.extend(words.iter().map(String::as_str).filter(is_kept));
    Some(listing)
}

/// Gives the words of a git command from its subcommand on.
pub fn without_git_options(mut words: &[String]) -> &[String] {
    while let [option, rest @ ..] = words
        && option.starts_with('-')
    {
        let takes_value =
            matches!(option.as_str(), "-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace");
        words = if takes_value { rest.get(1..).unwrap_or_default() } else { rest };
    }
    words
}
