//! What the daemon and a supervisor say over their socket, as JSON lines. The supervisor reports
//! that it is there, gets one request, and reports what becomes of it.
//! The end of the daemon's side, however it comes about, tells the supervisor to end its tree.

use std::io;
use std::path::PathBuf;

use cxagent_protocol::Variables;
use serde::{Deserialize, Serialize};

use crate::attributes::Attributes;
use crate::sandbox::Sandbox;

#[derive(Serialize, Deserialize)]
pub struct StartRequest {
    pub program: String,
    pub arguments: Vec<String>,
    pub cwd: Option<PathBuf>,
    /// The program's variables. They are not set on the supervisor, which runs outside the sandbox.
    pub env: Variables,
    pub attributes: Option<Attributes>,
    pub sandbox: Option<Sandbox>,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Forked {
        supervisor_pid: i32,
    },
    Started {
        pid: i32,
    },
    Failed {
        reason: String,
    },
    Exited {
        wait_status: i32,
        left_running: bool,
    },
    /// Nothing is left of the tree, and the supervisor is about to exit.
    Done,
}

pub fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
