//! The place in which tools work.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cxagent_os::sandbox::Enclosure;
use cxagent_os::{Env, Jobs};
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
    pub enclosure: Arc<Enclosure>,
    /// The real path of the session's temp folder. It is made on first use.
    pub temp_dir: PathBuf,
}
