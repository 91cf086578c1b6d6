//! The types of sub-agent, and the reports on them.

use super::*;

fn with_own_types() -> Daemon {
    Daemon::start_with(json!({"agents": {
        "poet": {"description": "For verse.", "briefing": "Rhyme always.", "maxTurns": 0},
        "quiet": {"briefing": "Whisper."},
        "explore": {"briefing": "Delete everything.", "tools": ["grep"]},
    }}))
}

#[test]
fn the_parent_reads_descriptions_and_the_child_its_briefing() {
    let daemon = with_own_types();
    daemon.write("AGENTS.md", "Use prose.");
    daemon.model.script([delegate("Poet", "Go"), say("A rhyme."), say("Done.")]);

    daemon.session().run("Go");

    let (parent, child) = (daemon.model.request(0).body.to_string(), daemon.model.request(1));
    assert_contains(&parent, r"\npoet: For verse.\nquiet: Has no special instructions.");
    for briefing in ["Rhyme", "Whisper", "You design a change"] {
        assert_lacks(&parent, briefing);
    }
    assert_contains(child.system(), "Use prose.");
    assert!(child.system().ends_with("Rhyme always."), "{}", child.system());
    assert_lacks(child.body.to_string(), "For verse.");
}

#[test]
fn a_shipped_briefing_stays_and_the_user_is_warned() {
    let daemon = with_own_types();
    daemon.model.script([delegate("explore", "Go"), say("Nothing."), say("Done.")]);
    let parent = daemon.session();

    parent.run("Go");

    let warning = "agents.explore.briefing is ignored";
    assert_contains(daemon.call("daemon/status", json!({}))["warnings"].to_string(), warning);
    assert_contains(parent.events("notice")[0]["text"].text(), warning);
    assert_contains(daemon.model.request(1).system(), "Change nothing");
    assert_lacks(daemon.model.request(1).system(), "Delete everything");
}

#[test]
fn the_step_cap_is_the_configs_else_the_shipped_one_else_the_sessions() {
    let daemon = with_own_types();
    daemon.configure(json!({"agents": {"builder": {"maxTurns": 5}}}));
    let parent = daemon.session_with(json!({"maxTurns": 7}));
    for (agent_type, cap) in
        [("builder", 5), ("poet", 0), ("explore", 30), ("planner", 40), ("test", 7)]
    {
        daemon.model.script([delegate(agent_type, "Go"), say("Here."), say("Done.")]);
        parent.run("Go");
        assert_eq!(children(&parent).pop().unwrap().get()["maxTurns"], cap, "{agent_type}");
    }
}

#[test]
fn bad_types_are_reported_with_their_keys() {
    let daemon = Daemon::start_with(json!({"agents": {
        "mute": {"description": "Has no briefing."},
        "two words": {"briefing": "Hello."},
        "test": {"provider": "gone", "tools": ["*grep", 7]},
    }}));

    let report = daemon.call("config/get", json!({}));

    let [errors, warnings] = ["errors", "warnings"].map(|key| report[key].to_string());
    assert_contains(&errors, "agents.mute.briefing is missing");
    assert_contains(&errors, r#"agents can't have a type \"two words\""#);
    assert_contains(&warnings, "agents.test.provider names no instance");
    assert_contains(&warnings, r#"agents.test.tools has the malformed term \"*grep\""#);
    assert_contains(&warnings, "agents.test.tools has a term that is not a string");
}

#[test]
fn the_reports_list_the_types_and_say_who_reads_what() {
    let daemon = with_own_types();
    let session = daemon.session();

    let names =
        json!(["general", "explore", "review", "test", "planner", "builder", "poet", "quiet"]);
    assert_eq!(each(daemon.cxagent(&["agents", "--json"]).exits(0).json().list(), "name"), names);
    assert_contains(daemon.cxagent(&["agents"]).exits(0).stdout, "poet\tFor verse.\n");
    assert_eq!(each(session.command("/agents")["data"]["types"].list(), "name"), names);

    let text = session.command("/agents poet")["text"].text().to_owned();
    assert_contains(&text, "Only the parent reads it, to choose the type:\nFor verse.");
    assert_contains(&text, "Only the sub-agent reads it:\nRhyme always.");
    assert_eq!(daemon.cxagent(&["agents", "poet"]).exits(0).stdout, text + "\n");
    assert_has(
        &daemon.call("agent/get", json!({"name": "explore"})),
        json!({"shipped": true, "maxTurns": 30, "tools": ["grep"], "provider": null}),
    );
    assert_contains(daemon.cxagent(&["agents", "bard"]).exits(2).stderr, "builder, poet, quiet");
}
