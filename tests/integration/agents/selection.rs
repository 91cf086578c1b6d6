//! Tool selection.

use super::*;

const BUILT_IN: &str = "read_file write_file replace_in_file glob grep run_shell web_fetch \
    http_request todowrite ask_user agent";

#[test]
fn each_of_the_four_levels_narrows_the_one_before() {
    let daemon = Daemon::start_with(json!({
        "llmAgent": {"tools": ["read_file", "glob", "grep", "agent", "ask_user", "*run_shell"]},
        "agents": {"review": {"tools": ["-read_file", "+run_shell", "+agent", "+ask_user"]}},
    }));
    let session = daemon.session_with(json!({"tools": ["-glob", "+todowrite"]}));
    daemon.model.script([delegate("review", "Go"), say("Fine."), say("Done."), say("Again.")]);

    session.run_with("Go", json!({"overrides": {"tools": ["-grep"]}}));
    daemon.model.expect_rebuild();
    session.run("Again");

    let offered = [0, 1, 3].map(|index| daemon.model.request(index).tools().join(" "));
    assert_eq!(offered[0], "read_file todowrite ask_user agent");
    assert_eq!(offered[1], "run_shell todowrite");
    assert_eq!(offered[2], "read_file grep todowrite ask_user agent");
    let listed = session.call("tool/list", json!({"tools": ["-grep"]}));
    for (name, by) in [("run_shell", "config"), ("glob", "session"), ("grep", "prompt")] {
        let tool = listed["tools"].list().iter().find(|tool| tool["name"] == name).unwrap();
        assert_eq!(tool["withheldBy"], by);
    }
    assert_contains(session.command("/tools")["text"].text(), "(withheld by llmAgent.tools");
}

/// The words of a request's prompt and tools, less those that only happen to be a tool's name.
fn words(request: &Request) -> Vec<String> {
    let text = format!("{} {}", request.system(), request.body["tools"]).replace("\\n", " ");
    let innocent = ["coding agent", "sub-agent", "Another agent", "That agent", "\"glob\":{"];
    let text = innocent.iter().fold(text, |text, phrase| text.replace(phrase, ""));
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').map(Into::into).collect()
}

#[test]
fn no_request_mentions_a_withheld_tool() {
    let daemon = Daemon::start();
    daemon.model.respond(|request| match request.roles()[..] {
        ["system", "user"] if request.tools().contains(&"agent") => {
            let types = ["general", "explore", "review", "test", "planner", "builder"];
            types.iter().fold(Reply::chat(), |reply, name| reply.call("agent", task(name, "Go")))
        }
        _ => say("Done."),
    });
    daemon.session_with(json!({})).run("Go");
    let full = daemon.model.request(0);
    assert!(full.tools().join(" ").starts_with(BUILT_IN), "{:?}", full.tools());
    let (all_words, mut seen) = (words(&full), daemon.model.requests().len());

    for tool in full.tools() {
        daemon.session_with(json!({"tools": [format!("-{tool}")]})).run("Go");

        let requests = daemon.model.requests().split_off(seen);
        seen += requests.len();
        assert_eq!(requests.len(), if tool == "agent" { 1 } else { 8 });
        let withheld = if tool == "run_shell" { 2 } else { 1 };
        assert_eq!(requests[0].tools().len(), full.tools().len() - withheld);
        assert!(all_words.contains(&tool.into()));
        for request in requests {
            assert!(!words(&request).contains(&tool.into()), "{tool} is in {}", request.body);
        }
    }
}

#[test]
fn a_withheld_tool_and_a_wrong_name_fail_differently() {
    let daemon = Daemon::start();
    daemon.model.script([shell("touch m").call("teleport", json!({})), say("Done.")]);

    daemon.cxagent(&["run", "--yes", "--tools", "grep,read_file,from_a_plugin", "Go"]).exits(0);

    let results = daemon.model.request(1).texts("tool");
    assert_contains(&results[0], "run_shell is not available");
    assert_contains(&results[1], "no such tool as teleport. The tools are: read_file, grep.");
    assert!(!daemon.exists("m"));
}

#[test]
fn an_empty_selection_offers_nothing() {
    let daemon = Daemon::start();
    daemon.model.script([say("Done.")]);

    daemon.cxagent(&["run", "--tools", "", "Go"]).exits(0);

    assert_eq!(daemon.model.request(0).body.get("tools"), None);
    assert_contains(daemon.model.request(0).system(), "You have no tools");
}

#[test]
fn a_malformed_term_from_a_client_is_refused() {
    let daemon = Daemon::start();
    let session = daemon.session();

    let refusal = session.refused("session/configure", json!({"tools": ["grep", "*glob"]}));
    let run = daemon.cxagent(&["run", "--tools", "-all", "Go"]).exits(2);

    assert_contains(refusal.message, "malformed term \"*glob\"");
    assert_contains(run.stderr, "malformed term \"-all\"");
    assert_eq!(session.get()["tools"], Value::Null);
}

#[test]
fn the_mode_single_withholds_the_agent_tool() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"delegation": "single", "tools": ["all", "+agent"]}));
    daemon.model.script([delegate("", "Go"), say("Alone.")]);

    session.run("Go");

    assert_contains(&results(&session)[0], "agent is not available");
    assert_eq!(session.events("notice").len(), 0);
    assert_contains(session.command("/agents")["text"].text(), "withheld by the mode single");
}

#[test]
fn a_session_without_the_agent_tool_is_single_with_one_notice() {
    let daemon = Daemon::start_with(json!({"llmAgent": {"tools": ["-agent"]}}));
    let session = daemon.session();
    daemon.model.respond(|_| say("Done."));

    session.run("One");
    session.run("Two");

    let notices = session.events("notice");
    assert_eq!(notices.len(), 1);
    assert_contains(notices[0]["text"].text(), "the mode is single");
    assert_eq!(session.get()["delegation"], "single");
    assert_eq!(session.command("/mode")["data"]["delegation"], "single");
    assert_contains(session.command("/agents")["text"].text(), "withheld by llmAgent.tools");
    assert_contains(daemon.cxagent(&["agents"]).exits(0).stderr, "llmAgent.tools withholds");
    let restored = session.call("session/configure", json!({"tools": ["+agent"]}));
    assert_eq!(restored["delegation"], "fan-out");
}
