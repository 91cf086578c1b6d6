//! The ACP bridge, and the Neovim plugin.

mod acp;
mod acp_asks;
mod acp_faults;
mod editor;
mod nvim;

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
