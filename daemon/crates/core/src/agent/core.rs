//! What all agents of a daemon share.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use cxagent_os::{Capture, Env, Scratch, capture};
use cxagent_permission::{Folders, project_root, real_path};
use cxagent_protocol::Event;
use cxagent_protocol::paths::Paths;
use cxagent_provider::Providers;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;

use super::git_statuses::GitStatuses;
use super::ledger::Ledger;
use super::recorder::Recorder;
use super::running_jobs::RunningJobs;
use super::watches::Watches;
use crate::config::project::Projects;
use crate::config::{ConfigFile, Snapshot};
use crate::session::SessionHandle;
use crate::store::History;

const NOTIFY_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Core {
    pub paths: Paths,
    pub scratch: Scratch,
    pub providers: Providers,
    pub folders: Arc<Folders>,
    pub projects: Projects,
    pub history: History,
    pub recorder: Recorder,
    pub watches: Watches,
    pub git_statuses: GitStatuses,
    pub(super) running_jobs: RunningJobs,
    pub(super) ledger: Ledger,
    config: ConfigFile,
    /// The last config that the providers were given.
    applied: Mutex<Weak<Snapshot>>,
    /// This is told of each config that is applied.
    pub config_changes: watch::Sender<()>,
    /// The asks that wait listen here for new rules.
    pub(super) rule_changes: watch::Sender<()>,
}

impl Core {
    pub fn new(paths: Paths) -> io::Result<Self> {
        let folders = Arc::new(Folders::new(&paths.state_dir));
        Ok(Self {
            history: History::start(&paths.state_dir)?,
            providers: Providers::new(&paths.state_dir),
            projects: Projects::new(&paths.state_dir, folders.clone()),
            folders,
            scratch: Scratch::new(&real_path(&paths.state_dir)?),
            recorder: Recorder::new(&paths)?,
            git_statuses: GitStatuses::default(),
            ledger: Ledger::default(),
            config: ConfigFile::new(&paths),
            applied: Mutex::default(),
            config_changes: watch::Sender::default(),
            rule_changes: watch::Sender::default(),
            watches: Watches::new(&paths.state_dir),
            running_jobs: RunningJobs::default(),
            paths,
        })
    }

    /// The config as its file is now.
    pub fn config(&self) -> Arc<Snapshot> {
        self.apply(ConfigFile::current)
    }

    /// The config with the settings of a folder's project, as far as they are in force.
    pub fn config_in(&self, cwd: &Path) -> Arc<Snapshot> {
        self.projects.review(self.config(), cwd).snapshot.clone()
    }

    /// Has the calls that wait for a person judged again, since a new rule may allow them.
    pub fn rules_changed(&self) {
        self.rule_changes.send_replace(());
    }

    pub fn reload_config(&self) -> Arc<Snapshot> {
        self.apply(ConfigFile::reload)
    }

    /// Reads the config, and passes it on to the providers if it has changed.
    fn apply(&self, read: fn(&ConfigFile) -> Arc<Snapshot>) -> Arc<Snapshot> {
        let mut applied = self.applied.lock();
        let snapshot = read(&self.config);
        if applied.as_ptr() != Arc::as_ptr(&snapshot) {
            *applied = Arc::downgrade(&snapshot);
            self.providers.configure(&snapshot.config.providers);
            self.config_changes.send_replace(());
            for problem in snapshot.problems().iter() {
                tracing::warn!("{problem}");
            }
        }
        snapshot
    }

    /// The folder for whole outputs and dumped requests. A sub-agent's folder is inside its parent's.
    pub fn log_dir(&self, id: &str, parent_id: Option<&str>) -> PathBuf {
        let mut dir = self.paths.state_dir.join("logs");
        if let Some(parent_id) = parent_id {
            dir.push(parent_id);
        }
        dir.push(id);
        dir
    }

    /// Hands a committed event to the user's `notify` command, without waiting for that.
    pub fn notify(&self, session: &SessionHandle, env: &Env, event: &Event) {
        let Some(argv) = self.config().config.notify.clone() else { return };
        let mut message = json!(event);
        message["sessionId"] = json!(session.id);
        message["sessionName"] = json!(session.state().name);
        let stdin = format!("{message}\n").into();
        let env = env.over_daemon().without_programs_in(&[project_root(&session.cwd()).to_owned()]);
        let options = Capture { stdin, timeout: NOTIFY_TIMEOUT, ..Capture::new(env) };
        tokio::spawn(async move {
            match capture(&argv, options).await {
                Ok(output) if output.status.success() => {}
                Ok(output) => {
                    let stderr = String::from_utf8_lossy(&output.stderr);
                    tracing::warn!(
                        "the notify command ended with {}: {stderr:.500}",
                        output.status
                    );
                }
                Err(error) => tracing::warn!("the notify command failed: {error:#}"),
            }
        });
    }
}
