//! The config's hooks.

mod calls;
mod turns;

use crate::support::*;

/// Keeps each input as a line of `heard`, beside the project.
const LISTEN: &str = "cat >> ../heard";

fn on(matcher: &str, command: &str) -> Value {
    json!([{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}])
}

fn with_hooks(hooks: Value) -> Daemon {
    Daemon::start_with(json!({"hooks": hooks}))
}

fn prints(output: Value) -> String {
    format!("echo '{output}'")
}

fn specific(fields: Value) -> String {
    prints(json!({"hookSpecificOutput": fields}))
}

fn heard(daemon: &Daemon) -> Vec<Value> {
    let text = std::fs::read_to_string(daemon.workspace.join("../heard")).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// Has the model make one call, and gives its result.
#[track_caller]
fn result_of(session: &Session, call: Reply) -> String {
    session.daemon.model.script([call, say("Done.")]);
    assert_eq!(session.run("Go.")["outcome"], "completed");
    session.events("tool.finished").pop().unwrap()["output"].text().to_owned()
}

fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({"path": path, "content": content}))
}

fn notices(session: &Session) -> String {
    session.events("notice").iter().map(|notice| format!("{}\n", notice["text"].text())).collect()
}
