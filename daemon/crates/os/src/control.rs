//! What the daemon and a supervisor say over their socket, as JSON lines. The supervisor reports
//! that it is there, gets a request with the program's three streams, and reports what becomes of it.
//! The end of the daemon's side, however it comes about, tells the supervisor to end its tree.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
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
    /// Nothing is left of the tree, and the supervisor waits for another request.
    Done,
}

pub fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// Sends the reports at once, so that they wake the daemon only once. A failure is no error: the
/// daemon has gone, and the supervisor is about to notice.
pub fn report(mut daemon: &UnixStream, reports: &[Report]) {
    let lines: io::Result<Vec<_>> = reports.iter().map(line).collect();
    _ = lines.and_then(|lines| daemon.write_all(&lines.concat()));
}
