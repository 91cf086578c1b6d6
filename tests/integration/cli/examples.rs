//! The clients in `protocol/examples`.

use super::*;

#[allow(dead_code, reason = "its `main` only reads the arguments")]
#[path = "../../../protocol/examples/ask.rs"]
mod rust;

const PROMPT: &str = "a \"quoted\" $prompt\\n\non two lines, über";

/// A client gives its answer, or its error message.
fn check(ask: impl Fn(&Daemon) -> Result<String, String>) {
    let daemon = Daemon::start();
    daemon.model.script([say("Two \"li").say("nes\",\nüber."), Reply::error(401, "bad key")]);

    assert_eq!(ask(&daemon).unwrap(), "Two \"lines\",\nüber.\n");
    assert_contains(daemon.model.request(0).last_text(), PROMPT);
    assert_contains(ask(&daemon).unwrap_err(), "bad key");
}

fn run_script(daemon: &Daemon, name: &str) -> Result<String, String> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("protocol/examples").join(name);
    let finished = Program::spawn(command(daemon, script).arg(PROMPT)).finish();
    if finished.code == Some(0) { Ok(finished.stdout) } else { Err(finished.stderr) }
}

#[test]
#[ignore = "needs socat and jq"]
fn shell() {
    check(|daemon| run_script(daemon, "ask.sh"));
}

#[test]
fn python() {
    check(|daemon| run_script(daemon, "ask.py"));
}

#[test]
fn rust() {
    check(|daemon| {
        let mut answer = Vec::new();
        let turn = rust::ask(&daemon.paths, daemon.workspace.clone(), PROMPT.into(), &mut answer);
        let asked = tokio::runtime::Runtime::new().unwrap().block_on(turn);
        asked.map(|()| String::from_utf8(answer).unwrap()).map_err(|error| error.to_string())
    });
}
