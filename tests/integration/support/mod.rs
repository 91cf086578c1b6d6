//! What the tests share: a real daemon, a raw client for its socket, and a scripted model.
//!
//! ```ignore
//! let daemon = Daemon::start();
//! daemon.write("a.txt", "one\n");
//! daemon.model.script([call("read_file", json!({"path": "a.txt"})), say("It says one.")]);
//!
//! let ended = daemon.session().run("What is in a.txt?");
//!
//! assert_eq!(ended["text"], "It says one.");
//! assert_contains(daemon.model.request(1).last_text(), "one");
//! ```
//!
//! Everything blocks, and every wait fails the test after [`DEADLINE`].

mod client;
mod conversation;
mod daemon;
mod help;
mod log;
mod model;
mod program;
mod relay;
mod reply;
mod request;
mod session;
mod users;

use std::time::{Duration, Instant};

pub use client::{Client, RpcError, Subscription};
pub use daemon::Daemon;
pub use help::subcommands;
pub use log::{assert_settled, each, of_type};
pub use model::Model;
pub use nix::sys::signal::Signal;
pub use program::{Finished, Program};
pub use relay::Relay;
pub use reply::{Gate, Reply, call, say, shell, think};
pub use request::Request;
pub use serde_json::{Value, json};
pub use session::Session;
pub use users::{can_contain, for_each_user, for_each_user_in};

/// Long enough that only a fault reaches it, even on a loaded machine.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Polls for a condition that nothing announces, such as the end of a process.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// Runs each case on a thread of its own, for cases that mostly wait.
pub fn side_by_side<Case: Send>(cases: impl IntoIterator<Item = Case>, test: impl Fn(Case) + Sync) {
    std::thread::scope(|scope| {
        for case in cases {
            scope.spawn(|| test(case));
        }
    });
}

#[track_caller]
pub fn assert_contains(text: impl AsRef<str>, part: &str) {
    let text = text.as_ref();
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, part: &str) {
    let text = text.as_ref();
    assert!(!text.contains(part), "{part:?} should not be in:\n{text}");
}

/// Checks the fields that `expected` names, at any depth. A null stands for an absent field.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(_), Value::Object(fields)) => {
                fields.iter().all(|(name, expected)| has(&actual[name], expected))
            }
            (Value::Array(actual), Value::Array(expected)) => {
                actual.len() == expected.len()
                    && actual.iter().zip(expected).all(|(actual, expected)| has(actual, expected))
            }
            _ => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected {expected:#}\nin {actual:#}");
}

/// Reads JSON as the type that a test expects, and fails the test if it is another.
pub trait Json {
    fn text(&self) -> &str;
    fn number(&self) -> u64;
    fn list(&self) -> &[Value];
}

impl Json for Value {
    #[track_caller]
    fn text(&self) -> &str {
        let Some(text) = self.as_str() else { panic!("{self} is not a string") };
        text
    }

    #[track_caller]
    fn number(&self) -> u64 {
        let Some(number) = self.as_u64() else { panic!("{self} is not a whole number") };
        number
    }

    #[track_caller]
    fn list(&self) -> &[Value] {
        let Some(list) = self.as_array() else { panic!("{self} is not a list") };
        list
    }
}

/// An address on which nothing listens, and which nothing else can take while the socket lives.
pub fn deaf_address() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

/// Whether a process runs. One that has ended and waits for its parent does not.
pub fn is_running(pid: u32) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads
        .filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok())
        .any(|status| !status.contains("State:\tZ") && !status.contains("State:\tX"))
}

/// Applies a JSON merge patch: objects merge, a null removes its key, and the rest replaces.
pub fn patched(base: Value, patch: Value) -> Value {
    let Value::Object(patch) = patch else { return patch };
    let mut fields = base.as_object().cloned().unwrap_or_default();
    for (name, value) in patch {
        let old = fields.shift_remove(&name).unwrap_or_default();
        if !value.is_null() {
            fields.insert(name, patched(old, value));
        }
    }
    fields.into()
}
