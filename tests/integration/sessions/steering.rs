//! Steering texts that come with stricter settings than the running turn has.

use crate::support::*;

#[test]
fn a_steering_text_with_a_stricter_setting_is_refused() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"onAsk": "allow", "allow": ["web_fetch"]}));
    session.start_hanging("Go.");

    for (limit, name) in [
        (json!({"overrides": {"onAsk": "deny"}}), "onAsk"),
        (json!({"overrides": {"deny": ["run_shell"]}}), "deny"),
        (json!({"overrides": {"sandbox": {"mode": "always"}}}), "sandbox.mode"),
        (json!({"budget": {"tokens": 1000}}), "budget.tokens"),
    ] {
        let prompt = patched(json!({"text": "Careful.", "delivery": "steer"}), limit);
        let error = session.refused("session/prompt", prompt);
        assert_eq!(error.code, -32003);
        assert_eq!(error.data["settings"], json!([name]));
    }
    assert!(session.events("turn.steered").is_empty());

    let looser = json!({"onAsk": "allow", "allow": ["run_shell"]});
    session.prompt_with("Go on.", json!({"delivery": "steer", "overrides": looser}));
    assert_eq!(session.cancel()["unsent"], json!(["Go on."]));
}

#[test]
fn only_a_flag_that_was_given_keeps_run_from_joining_a_turn() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"name": "s", "onAsk": "allow"}));
    session.start_hanging("Go.");
    let steer = ["run", "--resume", "s", "--steer", "--no-stdin", "--detach"];

    for (flags, name) in [(["--on-ask", "wait"], "onAsk"), (["--deny", "run_shell"], "deny")] {
        let refused = daemon.cxagent(&[&steer[..], &flags, &["Careful."]].concat());
        assert_contains(refused.exits(1).stderr, &format!("less strict in {name},"));
    }
    daemon.cxagent(&[&steer[..], &["Go on."]].concat()).exits(0);

    assert_eq!(session.cancel()["unsent"], json!(["Go on."]));
}
