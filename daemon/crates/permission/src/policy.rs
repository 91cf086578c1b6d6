//! All the settings that the gate decides by.

use std::path::PathBuf;

use cxagent_protocol::{EditMode, OnAsk, SandboxMode};

use crate::network::Domain;
use crate::rule::Rule;

/// The settings in force for one call, gathered from the config, the folder and the session.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The real path of the working directory.
    pub cwd: PathBuf,
    pub trusted: bool,
    pub edits: EditMode,
    pub on_ask: OnAsk,
    /// The agent may only read, and nobody can approve more.
    pub read_only: bool,
    /// The session is in plan mode, which is why the agent may only read.
    pub is_planning: bool,
    /// The real path of the one file that such an agent may write all the same.
    pub plan: Option<PathBuf>,
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
    /// Calls that a person must approve each time, whatever else allows them.
    pub ask: Vec<Rule>,
    /// Calls of other tools than `run_shell` that the classifier may allow.
    pub reviewable: Vec<Rule>,
    /// A hook has approved this call, which counts as much as an allow rule for it would.
    pub hook_allows: bool,
    /// Why only a person may approve this call, whatever else would let it pass.
    pub must_ask: Option<String>,
    /// Why rules that guard may be missing, so that no call may run.
    pub blocker: Option<String>,
    /// The process ids of the session's jobs, which the agent may stop.
    pub jobs: Vec<i32>,

    pub sandbox_mode: SandboxMode,
    /// Further folders in which sandboxed commands may write.
    pub writable: Vec<PathBuf>,
    pub network: bool,
    /// The hosts that sandboxed commands may reach through their proxy.
    pub domains: Vec<Domain>,
    /// Whether this kernel can enforce the sandbox.
    pub has_sandbox: bool,
    /// Whether it gives namespaces, for a session's own network and to guard paths in the project.
    pub has_namespaces: bool,
    /// Why the edit mode `contained` can't keep its promises here, and how to mend that.
    pub obstacle: Option<String>,

    pub config_dir: PathBuf,
    pub state_dir: PathBuf,
    pub socket: PathBuf,
    /// An ephemeral daemon guards the state and the socket of the lasting one like its own.
    pub also_private: Vec<PathBuf>,
    /// This folder holds the whole outputs of calls, which are free to read.
    pub output_dir: PathBuf,
    /// The real path of the session's temp folder, which is free to read and write.
    pub temp_dir: Option<PathBuf>,
}

impl Policy {
    /// Whether `localhost` is the session's own, and its commands reach other hosts through a proxy.
    pub fn has_own_loopback(&self) -> bool {
        self.is_contained() && self.has_namespaces && !self.network
    }

    /// Whether the edit mode `contained` is chosen, and in force.
    pub fn is_contained(&self) -> bool {
        self.edits == EditMode::Contained && self.why_not_contained().is_none()
    }

    /// Says why the edit mode `contained` is not in force although it is chosen, and what to do.
    pub fn why_not_contained(&self) -> Option<String> {
        let cause = if self.edits != EditMode::Contained {
            return None;
        } else if !self.trusted {
            "This folder is not trusted; `cxagent trust` or --trust changes that."
        } else if self.sandbox_mode == SandboxMode::Off {
            "The sandbox is off; set sandbox.mode to `unreviewed`."
        } else {
            self.obstacle.as_deref()?
        };
        Some(format!("The edit mode contained is not in force, so commands ask. {cause}"))
    }
}
