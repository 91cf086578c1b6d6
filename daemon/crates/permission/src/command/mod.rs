//! What a shell command would do, as far as its text and the disk tell.

mod expand;
mod feeds;
mod foresight;
mod found;
mod git_calls;
mod helper;
pub mod here_text;
mod jobs;
pub mod programs;
mod read_only;
mod runners;
mod script;
mod search;
mod secrets;
mod step;
#[cfg(test)]
mod tests;
mod walk;
mod word;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_os::Env;

pub use self::helper::{PARSE_COMMAND, parse, parse_command};
pub use self::jobs::stopped_jobs;
use self::script::Part;
pub use self::script::Script;
pub use self::secrets::left_out_note;
pub use self::step::{NamedPath, Step, Usage};
use crate::boundary::Boundary;

/// A script of this size names few paths.
const MAX_QUICK_BYTES: usize = 300;

/// All that the gate needs to know about a command.
#[derive(Debug, Default)]
pub struct Command {
    pub steps: Vec<Step>,
    /// The commands in text that is handed to a shell. They can refuse the whole, but never pass
    /// it.
    pub nested: Vec<Step>,
    /// Why the steps are only a guess.
    pub unclear: Option<String>,
    pub detaches: bool,
    pub has_glob: bool,
    /// The command only stops jobs of its session, which the daemon does without a shell.
    pub stops_jobs: bool,
    /// The same command with the arguments that it gets from others, if all of them are known.
    pub foreseen: Option<Box<Self>>,
    /// It has a package manager, which may load the project's code, as pip does an editable install.
    pub loads_code: bool,
    /// The secret files that the command's searches are made to pass over.
    left_out: BTreeSet<PathBuf>,
}

impl Command {
    /// `script` is what [`parse`] has made of `line`.
    pub async fn analyse(
        script: Script,
        line: &str,
        dir: &Path,
        env: &Env,
        boundary: &Arc<Boundary>,
    ) -> io::Result<Self> {
        let foreseen = Self::foresee(&script, dir, env, boundary).await?;
        let stops_jobs = stopped_jobs(line, &boundary.policy.jobs).is_some();
        Ok(Self { foreseen, stops_jobs, ..Self::look_up(script, dir, env, boundary).await? })
    }

    pub async fn foresee(
        script: &Script,
        dir: &Path,
        env: &Env,
        boundary: &Arc<Boundary>,
    ) -> io::Result<Option<Box<Self>>> {
        if !boundary.policy.trusted {
            return Ok(None);
        }
        let Some(filled) = foresight::foresee(script, env, boundary).await else { return Ok(None) };
        let mut command = Self::look_up(filled, dir, env, boundary).await?;
        command.loads_code = script.parts.iter().any(foresight::is_listing);
        // The prelude can't reach a search that `xargs` or `find` starts.
        Ok(if command.left_out.is_empty() { Some(Box::new(command)) } else { None })
    }

    async fn look_up(
        script: Script,
        dir: &Path,
        env: &Env,
        boundary: &Arc<Boundary>,
    ) -> io::Result<Self> {
        let mut command = if is_quick_to_look_up(&script) {
            Self::new(script, dir, boundary)
        } else {
            let (dir, boundary) = (dir.to_owned(), boundary.clone());
            tokio::task::spawn_blocking(move || Self::new(script, &dir, &boundary)).await?
        };
        for step in &mut command.steps {
            if step.exposes.is_none() {
                step.exposes = search::exposed_by_git(&step.searches, env, boundary).await;
            }
            if step.secret.is_none() {
                step.secret = secrets::shown_by_git(step, env, boundary).await;
            }
        }
        Ok(command)
    }

    /// Looks up the paths of a script that starts in `dir`.
    pub fn new(mut script: Script, dir: &Path, boundary: &Boundary) -> Self {
        if script.substitutes {
            script.unclear.get_or_insert_with(|| word::SUBSTITUTES.into());
        }
        // Starting elsewhere is judged like going there.
        let cwd = &boundary.policy.cwd;
        if dir != cwd {
            let argv = vec!["cd".into(), dir.to_string_lossy().into()];
            script.parts.insert(0, Part { dir: cwd.clone(), argv, ..Part::default() });
        }
        let steps =
            |parts: Vec<Part>| parts.into_iter().map(|part| Step::new(part, boundary)).collect();
        let mut own_steps: Vec<Step> = steps(script.parts);
        let left_out = secrets::find(&mut own_steps, script.unclear.is_none(), boundary);
        Self {
            steps: own_steps,
            nested: steps(script.nested),
            unclear: script.unclear,
            detaches: script.detaches,
            has_glob: script.has_glob,
            stops_jobs: false,
            foreseen: None,
            loads_code: false,
            left_out,
        }
    }

    /// Gives shell text that makes the command's searches pass over its secret files, and says so.
    pub fn prelude_for_secrets(&self, cwd: &Path) -> String {
        secrets::prelude(&self.left_out, cwd)
    }

    pub fn git_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.part.argv.first().is_some_and(|name| name == "git"))
    }
}

/// Whether looking up its paths costs less than handing that to another thread would.
fn is_quick_to_look_up(script: &Script) -> bool {
    let parts = || script.parts.iter().chain(&script.nested);
    let words = parts().flat_map(|part| [&part.assignments, &part.argv, &part.reads, &part.writes]);
    let walks_folders = |part: &Part| {
        read_only::reading(&part.argv).is_some_and(|reading| !reading.searches.is_empty())
    };
    words.flatten().map(String::len).sum::<usize>() <= MAX_QUICK_BYTES
        && !parts().any(walks_folders)
}
