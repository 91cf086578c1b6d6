//! The gate, the sandbox and the socket guard. Every command here is harmless even if it runs.

mod asks;
mod auto;
mod contained;
mod contained_git;
mod contained_planting;
mod git;
mod guard;
mod limits;
mod namespaces;
mod plan;
mod rules;
mod sandbox;
mod scratch;
mod secrets;
mod settings;
mod spared;

use crate::support::*;

/// What became of a call.
struct Outcome {
    /// `approvedBy`, or `None` if it was refused.
    by: Option<String>,
    /// The `ask.opened` event, or null.
    ask: Value,
    output: String,
    is_error: bool,
}

/// Runs a turn with one call, and gives any ask this answer.
#[track_caller]
fn attempt(session: &Session, tool: &str, arguments: Value, decision: &str) -> Outcome {
    session.daemon.model.script([call(tool, arguments), say("Done.")]);
    let after = session.get()["head"].clone();
    let params = session.params(json!({"after": after}));
    let mut events = session.daemon.connect().subscribe("session/subscribe", params);
    session.prompt("Fix the parser.");
    let mut outcome = Outcome { by: None, ask: Value::Null, output: String::new(), is_error: true };
    loop {
        let event = events.until_match(|_| true);
        match event["type"].text() {
            "ask.opened" => {
                session.answer(&event, decision);
                outcome.ask = event;
            }
            "tool.started" => outcome.by = Some(event["approvedBy"].text().into()),
            "tool.finished" => {
                outcome.output = event["output"].text().into();
                outcome.is_error = event["isError"] == true;
            }
            "turn.ended" => {
                assert_has(&event, json!({"outcome": "completed"}));
                return outcome;
            }
            _ => {}
        }
    }
}

/// Attempts a command, and denies any ask.
#[track_caller]
fn shell(session: &Session, command: &str) -> Outcome {
    attempt(session, "run_shell", json!({"command": command}), "deny")
}

impl Outcome {
    /// Who approved it, or else `asked` or `refused`.
    fn fate(&self) -> &str {
        self.by.as_deref().unwrap_or(if self.ask.is_null() { "refused" } else { "asked" })
    }

    #[track_caller]
    fn is(self, fate: &str) -> Self {
        assert_eq!(self.fate(), fate, "{}\n{}", self.output, self.ask);
        self
    }

    #[track_caller]
    fn succeeds(self) -> String {
        assert!(!self.is_error, "{}", self.output);
        self.output
    }

    #[track_caller]
    fn fails(self) -> String {
        assert!(self.is_error, "{}", self.output);
        self.output
    }
}

fn trusted(daemon: &Daemon) -> Session<'_> {
    daemon.session_with(json!({"trust": true}))
}

/// Runs a shell script in the workspace, as the user would.
#[track_caller]
fn as_user(daemon: &Daemon, script: &str) -> String {
    Program::spawn(daemon.command("bash").args(["-ec", script])).finish().exits(0).stdout
}

/// Makes the current folder a repository, and commits all its files.
const COMMIT_ALL: &str =
    "git init -q && git add -A && git -c user.name=A -c user.email=a@example.com commit -qm all";
