//! Recognises the commands that only read: known programs, with flags that are known to be
//! harmless.

mod flags;
mod git;
mod languages;
mod reading;
mod table;

use self::flags::Arguments;
pub use self::git::{listing_of_git, without_git_options};
pub use self::languages::{find_roots, is_find_test};
pub use self::reading::{Coverage, Reading, Search};
use self::table::Operands;

/// Says what a command reads, or gives `None` if it may do more than read.
pub fn reading(argv: &[String]) -> Option<Reading> {
    let (program, words) = argv.split_first()?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match (program.as_str(), words.as_slice()) {
        ("echo" | "true" | "false" | ":", _) => Some(Reading::default()),
        (
            "set",
            ["-e" | "-u" | "-x" | "-eu" | "-ex" | "-eux"] | ["-o" | "-eo" | "-euo", "pipefail"],
        ) => Some(Reading::default()),
        ("command", ["-v", _, ..]) => Some(Reading::default()),
        ("date", words) if words.iter().all(|word| word.starts_with('+') || *word == "-u") => {
            Some(Reading::default())
        }
        ("printf", [format, ..]) if languages::is_plain_format(format) => Some(Reading::default()),
        (program, ["--version"]) if table::VERSIONED.contains(&program) => Some(Reading::default()),
        ("git", _) => git::reading(&words),
        ("find", _) => languages::find(&words),
        ("awk", _) => languages::awk(&words),
        (program, _) => from_table(program, &words),
    }
}

fn from_table(program: &str, words: &[&str]) -> Option<Reading> {
    let (flags, operands) = table::lookup(program)?;
    let arguments = flags.read(words)?;
    let paths = match (operands, arguments.operands.as_slice()) {
        (Operands::Text, _) => &[],
        (Operands::Paths, all) | (Operands::OnePath, all @ ([] | [_])) => all,
        (Operands::OnePath, _) => return None,
        (Operands::AfterScript(is_harmless), all) => {
            let mut scripts: Vec<_> = arguments.values_of("e regexp expression").collect();
            let mut paths = all;
            if scripts.is_empty() && !arguments.has("files") {
                scripts.push(paths.split_off_first()?);
            }
            if !scripts.into_iter().all(is_harmless) {
                return None;
            }
            paths
        }
    };
    let mut reading = Reading::of(paths);
    if let Some(coverage) = coverage(program, &arguments) {
        let roots = if paths.is_empty() { &["."] } else { paths };
        reading
            .searches
            .extend(roots.iter().map(|root| Search { root: root.to_string(), coverage }));
    }
    Some(reading)
}

fn coverage(program: &str, arguments: &Arguments) -> Option<Coverage> {
    match program {
        "grep" | "egrep" | "fgrep" if arguments.has("R") => Some(Coverage::Linked),
        "grep" | "egrep" | "fgrep" if arguments.has("r recursive") => Some(Coverage::All),
        "rg" if arguments.has("files") => None,
        // A glob or a type that matches a file wins over its being hidden or ignored.
        "rg" if arguments.has("u . hidden no-ignore g glob iglob t type") => Some(Coverage::All),
        "rg" => Some(Coverage::Visible),
        "diff" => Some(Coverage::Linked),
        _ => None,
    }
}
