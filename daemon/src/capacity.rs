//! Limits how many clients and turns the daemon takes on.
//!
//! Each gets a share of the file descriptors, so that neither can use up those that the other
//! or the store needs.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::code;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::daemon::Daemon;

const MAX_DESCRIPTORS: u64 = 65_536;
const DESCRIPTORS_PER_CLIENT: u64 = 4;
const DESCRIPTORS_PER_TURN: u64 = 16;

/// The usual limit of 1,024 would allow only 64 turns.
pub fn raise_descriptor_limit() -> nix::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, hard.min(MAX_DESCRIPTORS).max(soft), hard)
}

/// Checks the newest connection, which is counted already.
pub fn admit_client(daemon: &Daemon) -> Result<()> {
    check("clients", daemon.connections.len() as u64, DESCRIPTORS_PER_CLIENT, "close some")
}

pub fn admit_turn(daemon: &Daemon) -> Result<()> {
    let wanted = u64::from(*daemon.running.borrow()) + 1;
    check("running sessions", wanted, DESCRIPTORS_PER_TURN, "wait for a turn to end")
}

fn check(what: &str, wanted: u64, descriptors_each: u64, remedy: &str) -> Result<()> {
    let (descriptors, _) = getrlimit(Resource::RLIMIT_NOFILE).map_err(Error::internal)?;
    let limit = descriptors.min(MAX_DESCRIPTORS) / descriptors_each;
    if wanted <= limit {
        return Ok(());
    }
    let raise = if descriptors < MAX_DESCRIPTORS { ", or raise its `ulimit -Hn`" } else { "" };
    let message = format!("the daemon takes at most {limit} {what} at once; {remedy}{raise}");
    Err(Error::new(code::OVER_LIMIT, message))
}
