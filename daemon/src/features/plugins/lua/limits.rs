//! The limits on one run of a handler.
//!
//! `pcall` swallows an error from a hook, so a script that goes too far loses its process. No hook
//! fires in a string function or a finalizer; there the kernel's limits hold.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use cxagent_os::{cpu_time, inside};
use mlua::{HookTriggers, Lua, VmState};

use super::die;

/// The name of the chunks that are not the plugin's.
pub const OWN_CODE: &str = "cxagent";

const MAX_OPERATIONS: u64 = 50_000_000;
const MAX_DEPTH: usize = 10_000;
const CHECK_EVERY: u32 = 1000;

/// Those of the handler that is running.
static OPERATIONS: AtomicU64 = AtomicU64::new(0);

/// What a handler has used so far.
#[derive(Default)]
pub struct Spent {
    operations: u64,
    time: Duration,
}

impl Spent {
    /// Lets `work` use the rest.
    pub fn on<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        OPERATIONS.store(self.operations, Relaxed);
        inside::renew_time(self.time)?;
        let start = cpu_time()?;
        let result = work();
        self.time += cpu_time()?.saturating_sub(start);
        self.operations = OPERATIONS.load(Relaxed);
        result
    }
}

pub fn impose(lua: &Lua) -> mlua::Result<()> {
    lua.set_global_hook(HookTriggers::new().every_nth_instruction(CHECK_EVERY), |lua, _| {
        if OPERATIONS.fetch_add(CHECK_EVERY.into(), Relaxed) > MAX_OPERATIONS {
            let place = place(lua);
            die(format!("{place}it took over {MAX_OPERATIONS} steps; does a loop never end?"));
        }
        if lua.inspect_stack(MAX_DEPTH, |_| ()).is_some() {
            die(format!("{}its calls are nested over {MAX_DEPTH} deep", place(lua)));
        }
        Ok(VmState::Continue)
    })
}

/// The file and line that the plugin is at, as the start of a message.
fn place(lua: &Lua) -> String {
    let mut frames = (0..).map_while(|level| {
        lua.inspect_stack(level, |frame| {
            let file = frame.source().short_src.filter(|file| file != OWN_CODE)?;
            Some(format!("{file}:{}: ", frame.current_line()?))
        })
    });
    frames.find_map(|place| place).unwrap_or_default()
}
