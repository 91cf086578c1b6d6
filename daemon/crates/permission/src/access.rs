//! What a call needs, and what it is given.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_os::Confinement;
use cxagent_os::sandbox::Sandbox;
use cxagent_protocol::Approver;
use reqwest::Url;

use crate::network::Endpoint;
use crate::protection::{GitAccess, Protection};

/// What a call touches. Paths are real ones.
#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    /// Reads a file, or everything under a folder. Every `read_file` rule covers it.
    Read {
        path: PathBuf,
        /// Whether the result shows what is in the files, and not only their names.
        shows_content: bool,
    },
    /// Creates or changes files. Every `write_file` rule covers it.
    Write {
        paths: Vec<PathBuf>,
        /// Whether the result can show the old content, so that a rule against reading applies too.
        shows_content: bool,
    },
    Command {
        line: String,
        dir: PathBuf,
        outside_sandbox: bool,
    },
    /// Types into a job, which was started in `dir`.
    Input {
        lines: String,
        dir: PathBuf,
        confinement: Confinement,
    },
    /// A request, which is approved by its origin. A redirect to another origin is a new call.
    Web {
        url: Url,
        /// Whether the request only fetches, which a read-only agent may do.
        read_only: bool,
    },
    /// A connection that a sandboxed command makes through its proxy.
    Connect(Endpoint),
    /// Whatever an MCP server does.
    External,
    /// Nothing by itself: what it goes on to do passes the gate again.
    Free,
}

/// The terms on which a call may run.
#[derive(Clone)]
pub struct Grant {
    pub by: Approver,
    /// A command runs in this sandbox. The runner adds the session's temp folder to it.
    pub sandbox: Option<Sandbox>,
    /// What the runner adds to that sandbox, once it has looked at the project.
    pub protection: Option<Protection>,
    /// The runner sets this if the command may write in `.git`.
    pub git_access: Option<GitAccess>,
    /// Whether a command runs on the terms of the edit mode `contained`. For a web request, whether
    /// `localhost` means the session's own loopback.
    pub is_contained: bool,
    /// Whether a request to leave the sandbox would reach a person.
    pub can_ask_to_leave: bool,
    /// Whether a command is known to change nothing, so that it needs no record of changes.
    pub only_reads: bool,
    /// Shell text that runs right before a command, in the same shell.
    pub prelude: String,
    /// Whether a search must leave out the file or folder at this real path.
    pub hides: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    /// Whether this is a secret file, which may be named, but whose content a search must leave
    /// out.
    pub withholds: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
}

impl Grant {
    /// Whether nobody has vouched for the call, so that it gets no more than the sandbox gives.
    pub fn is_unreviewed(&self) -> bool {
        self.is_contained || matches!(self.by, Approver::Boundary | Approver::Classifier)
    }

    /// Makes a grant with no sandbox, no prelude and nothing hidden.
    pub fn plain(by: Approver) -> Self {
        let nothing = Arc::new(|_: &Path| false);
        Self {
            by,
            sandbox: None,
            protection: None,
            git_access: None,
            is_contained: false,
            can_ask_to_leave: false,
            only_reads: false,
            prelude: String::new(),
            hides: nothing.clone(),
            withholds: nothing,
        }
    }
}
