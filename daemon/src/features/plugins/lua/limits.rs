//! The limits on one run of a handler.
//!
//! `pcall` swallows an error from a debug hook, so a script that goes too far loses its process. No
//! hook fires in a string function or a finalizer; there the kernel's limits hold.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use cxagent_os::{cpu_time, send_reply};
use mlua::{HookTriggers, Lua, VmState};

use super::messages::Reply;
use crate::features::scripts::PROCESS_LIMITS;

/// The name of the chunks that are not the plugin's own.
pub const RUNTIME_CHUNK: &str = "cxagent";

const MAX_OPERATIONS: u64 = 50_000_000;
const MAX_CALL_DEPTH: usize = 10_000;
const OPERATIONS_PER_CHECK: u32 = 1000;

/// How many operations the running handler has used.
static OPERATIONS: AtomicU64 = AtomicU64::new(0);

/// What a handler has used so far.
#[derive(Default)]
pub struct Usage {
    operations: u64,
    cpu_time: Duration,
}

impl Usage {
    /// Runs `work` on what is left of the limits, and adds what it uses.
    pub fn measure<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        OPERATIONS.store(self.operations, Relaxed);
        PROCESS_LIMITS.renew_cpu_time(self.cpu_time)?;
        let start = cpu_time()?;
        let result = work();
        self.cpu_time += cpu_time()?.saturating_sub(start);
        self.operations = OPERATIONS.load(Relaxed);
        result
    }
}

pub fn impose(lua: &Lua) -> mlua::Result<()> {
    let triggers = HookTriggers::new().every_nth_instruction(OPERATIONS_PER_CHECK);
    lua.set_global_hook(triggers, |lua, _| {
        if OPERATIONS.fetch_add(OPERATIONS_PER_CHECK.into(), Relaxed) > MAX_OPERATIONS {
            let location = location(lua);
            die(format!("{location}it took over {MAX_OPERATIONS} steps; does a loop never end?"));
        }
        if lua.inspect_stack(MAX_CALL_DEPTH, |_| ()).is_some() {
            die(format!("{}its calls are nested over {MAX_CALL_DEPTH} deep", location(lua)));
        }
        Ok(VmState::Continue)
    })
}

/// Ends the process. No script can catch this, and no finalizer runs after it.
pub fn die(reason: String) -> ! {
    // Sending fails only if the daemon is gone.
    _ = send_reply(&Reply::Fatal(reason));
    std::process::exit(1)
}

/// Returns the file and line that the plugin is at, as the start of a message.
fn location(lua: &Lua) -> String {
    for level in 0.. {
        let inspected = lua.inspect_stack(level, |frame| {
            let file = frame.source().short_src?;
            if file == RUNTIME_CHUNK {
                return None;
            }
            Some(format!("{file}:{}: ", frame.current_line()?))
        });
        match inspected {
            Some(Some(location)) => return location,
            // This frame is not the plugin's, so its caller is next.
            Some(None) => {}
            None => break,
        }
    }
    String::new()
}
