//! What a shell command would do, as far as its text and the disk tell.

mod expand;
mod helper;
pub mod programs;
mod read_only;
mod script;
mod secrets;
mod sweep;
#[cfg(test)]
mod tests;
mod walk;
mod word;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_os::Env;

pub use self::helper::{PARSE_COMMAND, parse_command};
use self::read_only::{Reading, Sweep};
use self::script::Part;
pub use self::script::Script;
pub use self::secrets::left_out_note;
use crate::boundary::Boundary;
use crate::path;
use crate::path::real_path;

/// Names that are no files, and that would resolve to the daemon's own streams.
const STREAMS: [&str; 4] = ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];

/// All that the gate needs to know about a command.
#[derive(Debug, Default)]
pub struct Command {
    pub steps: Vec<Step>,
    /// The commands in text that is handed to a shell. They can refuse the whole, but never pass it.
    pub nested: Vec<Step>,
    /// Why the steps are only a guess.
    pub unclear: Option<String>,
    pub detaches: bool,
    /// The secret files that its searches are made to pass over.
    left_out: BTreeSet<PathBuf>,
}

/// One simple command, with the real paths that it names.
#[derive(Debug)]
pub struct Step {
    pub part: Part,
    /// The real folder that it runs in.
    pub dir: PathBuf,
    /// Whether its program, with these arguments, only reads. Redirections don't count here.
    pub only_reads: bool,
    pub arguments: Vec<Named>,
    pub redirections: Vec<Named>,
    sweeps: Vec<Sweep<PathBuf>>,
    /// A file that it would show without naming it, and that it may not read.
    pub exposes: Option<PathBuf>,
    /// A secret file that it would show, or a folder in which it might show one.
    pub secret: Option<PathBuf>,
}

#[derive(Debug)]
pub struct Named {
    pub path: PathBuf,
    /// The same without links resolved, since a deny rule may be about the link's name.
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

impl Command {
    pub async fn analyse(
        line: &str,
        dir: &Path,
        env: &Env,
        boundary: &Arc<Boundary>,
    ) -> io::Result<Self> {
        let script = helper::parse(line, dir, env).await;
        let dir = dir.to_owned();
        let shared = boundary.clone();
        let mut command =
            tokio::task::spawn_blocking(move || Self::new(script, &dir, &shared)).await?;
        for step in command.steps.iter_mut().filter(|step| step.exposes.is_none()) {
            step.exposes = sweep::exposed_by_git(&step.sweeps, env, boundary).await;
        }
        for step in command.steps.iter_mut().filter(|step| step.secret.is_none()) {
            step.secret = secrets::shown_by_git(step, env, boundary).await;
        }
        Ok(command)
    }

    /// Looks up the paths of a script that starts in `dir`.
    pub fn new(mut script: Script, dir: &Path, boundary: &Boundary) -> Self {
        // Starting elsewhere is judged like going there.
        let cwd = &boundary.policy.cwd;
        if dir != cwd {
            let argv = vec!["cd".into(), dir.to_string_lossy().into()];
            script.parts.insert(0, Part { dir: cwd.clone(), argv, ..Part::default() });
        }
        let steps =
            |parts: Vec<Part>| parts.into_iter().map(|part| Step::new(part, boundary)).collect();
        let mut command = Self {
            steps: steps(script.parts),
            nested: steps(script.nested),
            unclear: script.unclear,
            detaches: script.detaches,
            left_out: BTreeSet::new(),
        };
        command.find_secrets(boundary);
        command
    }

    pub fn git_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.part.argv.first().is_some_and(|name| name == "git"))
    }
}

impl Step {
    fn new(part: Part, boundary: &Boundary) -> Self {
        let dir = real_path(&part.dir).unwrap_or_else(|_| part.dir.clone());
        let named = |word: &str, usage| Named::new(word, &dir, usage);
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
        let sweeps: Vec<_> = (reading.iter().flat_map(|reading| &reading.sweeps))
            .filter_map(|sweep| {
                Some(Sweep { root: named(&sweep.root, Usage::Read)?.path, reach: sweep.reach })
            })
            .collect();
        Self {
            only_reads: reading.is_some() && is_plain,
            arguments,
            redirections: reads.chain(writes).collect(),
            exposes: sweeps.iter().find_map(|sweep| sweep::exposed_on_disk(sweep, boundary)),
            secret: None,
            sweeps,
            dir,
            part,
        }
    }

    pub fn named(&self) -> impl Iterator<Item = &Named> {
        self.arguments.iter().chain(&self.redirections)
    }
}

fn unknown_arguments(argv: &[String], dir: &Path) -> Vec<Named> {
    let Some((program, words)) = argv.split_first() else { return Vec::new() };
    let mut named = Vec::new();
    // The program itself may be a link to anywhere, as in a virtual environment.
    if let Some((folder, name)) = program.rsplit_once('/') {
        let folder = Named::new(&format!("{folder}/"), dir, Usage::Read);
        named.extend(folder.map(|folder| Named {
            path: folder.path.join(name),
            written: folder.written.join(name),
            ..folder
        }));
    }
    for (index, word) in words.iter().enumerate() {
        if programs::is_changed_file(argv, index + 1) {
            named.extend(Named::new(word, dir, Usage::Write));
        }
        named.extend(guess_paths(word, dir));
    }
    named
}

/// The paths that an unknown program might find in a word, as in `--out=x`, `-o/x` and `a:/x`.
fn guess_paths(word: &str, dir: &Path) -> Vec<Named> {
    let mut guesses: Vec<_> = word.split(['=', ':', ',', '@']).chain([word]).collect();
    if let Some(cluster) = word.strip_prefix('-') {
        guesses.extend(cluster.get(1..));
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
        .filter_map(|guess| Named::new(guess, dir, Usage::Unknown))
        .collect()
}

impl Named {
    fn new(word: &str, dir: &Path, usage: Usage) -> Option<Self> {
        /// The kernel refuses a longer path.
        const PATH_MAX: usize = 4096;
        if STREAMS.contains(&word) || word.len() > PATH_MAX {
            return None;
        }
        let written = dir.join(word);
        // Nothing can be opened through a loop of links.
        let path = real_path(&written).ok()?;
        Some(Self { path, written: path::without_dots(&written), usage })
    }

    /// Whether it is surely a path, and not code, a revision or an address that might be one.
    pub fn is_real(&self) -> bool {
        self.usage == Usage::Write || self.path.symlink_metadata().is_ok()
    }

    pub fn may_write(&self) -> bool {
        self.usage != Usage::Read
    }
}
