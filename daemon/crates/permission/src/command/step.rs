//! One simple command, with the paths that it names looked up on the disk.

use std::path::{Path, PathBuf};

use super::read_only::{self, Reading, Search};
use super::script::Part;
use super::{programs, search};
use crate::boundary::Boundary;
use crate::path::{real_path, without_dots};

/// Names that are no files, and that would resolve to the daemon's own streams.
const STREAMS: [&str; 4] = ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];
/// The kernel refuses a longer path.
const MAX_PATH_BYTES: usize = 4096;

/// One simple command, with the real paths that it names.
#[derive(Debug)]
pub struct Step {
    pub part: Part,
    /// The real folder that the step runs in.
    pub dir: PathBuf,
    /// Whether its program, with these arguments, only reads. Redirections don't count here.
    pub only_reads: bool,
    pub arguments: Vec<NamedPath>,
    pub redirections: Vec<NamedPath>,
    pub searches: Vec<Search<PathBuf>>,
    /// A file that the step would show without naming it, and that the agent may not read.
    pub exposes: Option<PathBuf>,
    /// A secret file that the step would show, or a folder in which it might show one.
    pub secret: Option<PathBuf>,
}

/// A path that a step names.
#[derive(Debug)]
pub struct NamedPath {
    /// The real path.
    pub path: PathBuf,
    /// The path without links resolved, since a deny rule may be about the link's name.
    pub written: PathBuf,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Usage {
    Read,
    Write,
    /// An argument of an unknown program, which may be read, written, or no path at all.
    Unknown,
}

impl Step {
    pub fn new(part: Part, boundary: &Boundary) -> Self {
        let dir = real_path(&part.dir).unwrap_or_else(|_| part.dir.clone());
        let named = |word: &str, usage| NamedPath::new(word, &dir, usage);
        let reading = if part.argv.is_empty() {
            Some(Reading::default())
        } else {
            read_only::reading(&part.argv)
        };
        let is_plain = part.assignments.iter().all(|assignment| programs::is_harmless(assignment));

        let mut arguments: Vec<_> = match &reading {
            Some(reading) => {
                reading.paths.iter().filter_map(|path| named(path, Usage::Read)).collect()
            }
            None => unknown_arguments(&part.argv, &dir),
        };
        arguments.extend(part.assignments.iter().flat_map(|word| guess_paths(word, &dir)));
        let reads = part.reads.iter().filter_map(|file| named(file, Usage::Read));
        let writes = part.writes.iter().filter_map(|file| named(file, Usage::Write));
        let mut searches = Vec::new();
        if let Some(reading) = &reading {
            for search in &reading.searches {
                if let Some(root) = named(&search.root, Usage::Read) {
                    searches.push(Search { root: root.path, coverage: search.coverage });
                }
            }
        }
        Self {
            only_reads: reading.is_some() && is_plain,
            arguments,
            redirections: reads.chain(writes).collect(),
            exposes: searches.iter().find_map(|search| search::exposed_on_disk(search, boundary)),
            secret: None,
            searches,
            dir,
            part,
        }
    }

    pub fn named(&self) -> impl Iterator<Item = &NamedPath> {
        self.arguments.iter().chain(&self.redirections)
    }
}

fn unknown_arguments(argv: &[String], dir: &Path) -> Vec<NamedPath> {
    let Some((program, words)) = argv.split_first() else { return Vec::new() };
    let mut named = Vec::new();
    // The program itself may be a link to anywhere, as in a virtual environment.
    if let Some((folder, name)) = program.rsplit_once('/')
        && let Some(mut file) = NamedPath::new(&format!("{folder}/"), dir, Usage::Read)
    {
        file.path.push(name);
        file.written.push(name);
        named.push(file);
    }
    for (index, word) in words.iter().enumerate() {
        if programs::is_changed_file(argv, index + 1)
            && let Some(file) = NamedPath::new(word, dir, Usage::Write)
        {
            named.push(file);
        }
        named.extend(guess_paths(word, dir));
    }
    named
}

/// Guesses the paths that an unknown program might find in a word, as in `--out=x`, `-o/x` and
/// `a:/x`.
fn guess_paths(word: &str, dir: &Path) -> Vec<NamedPath> {
    let mut guesses: Vec<_> = word.split(['=', ':', ',', '@']).chain([word]).collect();
    if let Some(cluster) = word.strip_prefix('-') {
        if let Some(attached) = cluster.get(1..) {
            guesses.push(attached);
        }
        guesses.push(cluster.trim_start_matches(char::is_alphanumeric));
    }
    guesses.sort_unstable();
    guesses.dedup();
    let is_path = |guess: &&str| {
        !guess.is_empty()
            && (guess.contains(['/', '.']) || dir.join(guess).symlink_metadata().is_ok())
    };
    guesses
        .into_iter()
        .filter(is_path)
        .filter_map(|guess| NamedPath::new(guess, dir, Usage::Unknown))
        .collect()
}

impl NamedPath {
    fn new(word: &str, dir: &Path, usage: Usage) -> Option<Self> {
        if STREAMS.contains(&word) || word.len() > MAX_PATH_BYTES {
            return None;
        }
        let written = dir.join(word);
        // Nothing can be opened through a loop of links.
        let path = real_path(&written).ok()?;
        Some(Self { path, written: without_dots(&written), usage })
    }

    /// Whether it is surely a path, and not code, a revision or an address that might be one.
    pub fn is_real(&self) -> bool {
        self.usage == Usage::Write || self.path.symlink_metadata().is_ok()
    }

    pub fn may_write(&self) -> bool {
        self.usage != Usage::Read
    }
}
