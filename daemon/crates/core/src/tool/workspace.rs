//! The place in which tools work.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cxagent_os::sandbox::{Enclosure, Limits};
use cxagent_os::{Env, Jobs, Scratch};
use cxagent_provider::Keys;

/// The folder, environment and limits that the calls of one turn share.
#[derive(Clone)]
pub struct Workspace {
    /// The working directory, as a real path.
    pub cwd: PathBuf,
    /// The environment of shell commands, from which API keys are removed.
    pub env: Env,
    /// The providers' keys, which no output may show.
    pub keys: Arc<Keys>,
    /// The most bytes in the text of a result.
    pub output_cap: usize,
    /// The folder for outputs that don't fit a result. It is made on first use, and the agent
    /// reads it without asking.
    pub output_dir: PathBuf,
    pub shell_timeout: Duration,
    /// The real paths of files that have unsaved changes in an editor.
    pub unsaved: Vec<PathBuf>,
    pub jobs: Arc<Jobs>,
    /// The session of the agent that makes the calls, which is told when its jobs end.
    pub agent: Arc<str>,
    /// Whether the model is offered a tool that waits for jobs.
    pub has_job_tool: bool,
    /// Whether the session is closed once it has answered, which ends its jobs.
    pub jobs_end_with_run: bool,
    pub enclosure: Arc<Enclosure>,
    /// The real path of the session's temp folder. It is made on first use.
    pub temp_dir: PathBuf,
    /// Whether the temp folder takes the place of `/tmp`.
    pub has_own_tmp: bool,
    pub scratch: Scratch,
    pub limits: Limits,
}

impl Workspace {
    /// The file that takes a call's output if that doesn't fit its result.
    pub fn output_file(&self, call_id: &str) -> PathBuf {
        self.output_dir.join(format!("{call_id}.txt"))
    }

    /// Gives the place in the temp folder that a path in `/tmp` stands for. A name that only the
    /// machine's `/tmp` has keeps its meaning, since the user may have pointed to it.
    pub fn in_own_tmp(&self, path: &Path) -> Option<PathBuf> {
        let rest = path.strip_prefix("/tmp").ok().filter(|_| self.has_own_tmp)?;
        let Some(name) = rest.iter().next() else { return Some(self.temp_dir.clone()) };
        let is_in = |folder: &Path| folder.join(name).symlink_metadata().is_ok();
        let is_machines = name == ".." || (is_in(Path::new("/tmp")) && !is_in(&self.temp_dir));
        if is_machines { None } else { Some(self.temp_dir.join(rest)) }
    }
}
