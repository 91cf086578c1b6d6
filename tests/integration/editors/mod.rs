//! The ACP bridge, and the Neovim plugin.

mod acp;
mod acp_asks;
mod acp_faults;
mod editor;
mod nvim;
mod nvim_review;
mod nvim_turns;
mod withheld;

use crate::support::*;
use editor::{Editor, text_of};

/// A reply that needs approval in an untrusted folder.
fn write(path: &str) -> Reply {
    call("write_file", json!({"path": path, "content": "new\n"}))
}

fn two_questions() -> Reply {
    let store =
        json!({"question": "Which stores?", "options": ["SQLite", "Redis"], "multiple": true});
    call("ask_user", json!({"questions": [store, {"question": "Which port?"}]}))
}

/// A daemon with the plugin's command `/save PATH`, which has to ask.
pub fn with_asking_command() -> Daemon {
    let daemon = Daemon::start_with(json!({"experimental": {"luaPlugins": true}}));
    let lua = "cxagent.command { name = 'save', description = 'Save', handler = function(path, ctx)
        ctx:call('write_file', { path = path, content = 'new' }) return 'Saved ' .. path end }";
    daemon.write(daemon.paths.config_dir.join("plugins/demo/init.lua"), lua);
    daemon
}
