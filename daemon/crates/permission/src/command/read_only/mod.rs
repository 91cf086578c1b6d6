//! Recognises the commands that only read: known programs, with flags that are known to be harmless.

mod flags;
mod git;
mod languages;
mod table;

use self::flags::Arguments;
pub use self::git::{listing_of_git, without_git_options};
use self::table::Operands;

/// What a read-only command reads.
#[derive(Debug, Default)]
pub struct Reading {
    pub paths: Vec<String>,
    /// Where it shows the content of files that it doesn't name.
    pub sweeps: Vec<Sweep<String>>,
}

#[derive(Debug)]
pub struct Sweep<Root> {
    pub root: Root,
    pub reach: Reach,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// The files that are neither hidden nor ignored.
    Visible,
    All,
    /// All files, and those behind links.
    Linked,
    /// The files that the repository tracks.
    Tracked,
}

/// `None` if the command may do more than read.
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
        ("date", words) => {
            words.iter().all(|word| word.starts_with('+') || *word == "-u").then(Reading::default)
        }
        ("printf", [format, ..]) => languages::is_plain_format(format).then(Reading::default),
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
            scripts.into_iter().all(is_harmless).then_some(paths)?
        }
    };
    let mut reading = Reading::of(paths);
    if let Some(reach) = reach(program, &arguments) {
        let roots = if paths.is_empty() { &["."] } else { paths };
        reading.sweeps.extend(roots.iter().map(|root| Sweep { root: root.to_string(), reach }));
    }
    Some(reading)
}

fn reach(program: &str, arguments: &Arguments) -> Option<Reach> {
    match program {
        "grep" | "egrep" | "fgrep" if arguments.has("R") => Some(Reach::Linked),
        "grep" | "egrep" | "fgrep" if arguments.has("r recursive") => Some(Reach::All),
        "rg" if arguments.has("files") => None,
        // A glob or a type that matches a file wins over its being hidden or ignored.
        "rg" if arguments.has("u . hidden no-ignore g glob iglob t type") => Some(Reach::All),
        "rg" => Some(Reach::Visible),
        "diff" => Some(Reach::Linked),
        _ => None,
    }
}

impl Reading {
    fn of(paths: &[&str]) -> Self {
        Self { paths: paths.iter().map(ToString::to_string).collect(), sweeps: Vec::new() }
    }
}
