//! What starts, pauses and ends an automation, and what it keeps.

use super::*;

const COUNT: &str = "state.count = (state.count ?? 0) + 1; log(state.count);";

#[test]
fn arming_and_state_survive_a_crash_and_a_stop() {
    let daemon = start();
    let session = daemon.session();
    arm(&session, "count", ON_ARMED, &format!("{COUNT} log(event.restarted);"));
    assert_eq!(logged(&firing(&session, "count", 0)), json!(["1", "false"]));

    daemon.crash_and_restart();
    assert_eq!(logged(&firing(&session, "count", 1)), json!(["2", "true"]));
    daemon.restart();
    assert_eq!(logged(&firing(&session, "count", 2)), json!(["3", "true"]));

    session.command("/automations arm count");
    assert_eq!(logged(&firing(&session, "count", 3)), json!(["1", "false"]));
    session.command("/automations disarm count");
    daemon.restart();
    assert_eq!((armed(&session).len(), history(&session, "count").len()), (0, 4));
}

#[test]
fn a_firing_that_a_crash_cuts_short_has_no_effect_and_runs_again() {
    let (daemon, site, gate) = (start(), Model::start(), Gate::default());
    let session = daemon.session();
    site.route("/", Reply::http(200).after(&gate));
    daemon.model.script([say("One."), say("Two.")]);
    let body = format!(
        r#"if event.mine {{ return; }} {COUNT} message("Go on."); http(#{{ url: {:?} }});"#,
        site.url
    );
    arm(&session, "slow", &format!("{ON_IDLE}, network: [{:?}]", site.url), &body);
    session.run("Start.");
    eventually("the request is sent", || site.all_requests().len() == 1);

    daemon.kill();
    gate.open();
    daemon.launch();

    firing(&session, "slow", 1);
    assert_eq!(each(&session.events("user.message"), "origin"), json!(["user", "automation"]));
    assert_has(&armed(&session)[0], json!({"state": {"count": 1}}));
}

#[test]
fn a_schedule_fires_in_a_session_that_was_unloaded_and_leaves_its_log_alone() {
    let daemon = prepared();
    daemon.configure(json!({"sessions": {"idleUnloadSeconds": 0}}));
    let daemon = daemon.started();
    let session = daemon.session();
    arm(&session, "tick", EVERY_SECOND, COUNT);
    let head = session.get()["head"].clone();

    eventually("it is unloaded", || daemon.call("daemon/status", json!({}))["loadedSessions"] == 0);
    let fired = history(&session, "tick").len();

    assert_has(
        &firing(&session, "tick", fired + 1),
        json!({"trigger": "schedule", "outcome": "completed"}),
    );
    assert_eq!(session.get()["head"], head);
}

#[test]
fn idle_tells_how_a_turn_went_and_every_automation_hears_of_it() {
    let daemon = start();
    let session = daemon.session();
    daemon.model.script([
        call("write_file", json!({"path": "a", "content": ""})),
        say("Made."),
        say("So."),
    ]);
    let report =
        "log(event.outcome); log(event.mine); log(event.answer); log(event.changed_files.len());";
    arm(&session, "first", ON_IDLE, &format!(r#"{report} if !event.mine {{ message("More."); }}"#));
    arm(&session, "second", ON_IDLE, report);

    session.run("Make it.");

    for (name, index, expected) in [
        ("first", 0, ["completed", "false", "Made.", "1"]),
        ("second", 0, ["completed", "false", "Made.", "1"]),
        ("first", 1, ["completed", "true", "So.", "0"]),
        ("second", 1, ["completed", "false", "So.", "0"]),
    ] {
        assert_eq!(logged(&firing(&session, name, index)), json!(expected), "{name} {index}");
    }
}

#[test]
fn needs_input_hears_of_an_ask_from_before_its_arming_and_of_later_ones() {
    let daemon = start();
    let session = daemon.session_with(json!({"edits": "always-ask"}));
    let write = |path| call("write_file", json!({"path": path, "content": ""}));
    daemon.model.script([write("one"), write("two")]);
    session.prompt("Write.");
    let ask = session.watch().until_match(|event| event["type"] == "ask.opened");

    arm(
        &session,
        "ask",
        r#"triggers: ["needs_input"]"#,
        "log(event.kind); log(event.tool); log(event.ask_id);",
    );

    assert_eq!(
        logged(&firing(&session, "ask", 0)),
        json!(["permission", "write_file", ask["askId"]])
    );
    session.answer(&ask, "allow");
    assert_ne!(logged(&firing(&session, "ask", 1))[2], ask["askId"]);
}

#[test]
fn a_loop_ends_at_the_limit_of_its_firings_or_of_the_sessions_turns() {
    for (limits, turns, reason) in [
        ("", 12, "it has fired 12 times in an hour"),
        ("limits: #{ firings_per_hour: 100 }", 20, "20 automated turns in an hour"),
    ] {
        let daemon = start();
        let session = daemon.session();
        daemon.model.respond(|_| say("Done."));
        let header = format!(r#"triggers: ["armed", "idle"], {limits}"#);

        arm(&session, "loop", &header, r#"try { message("Again."); } catch { log("caught"); }"#);

        let last = firing(&session, "loop", turns);
        assert_has(&last, json!({"outcome": "limited", "actions": []}));
        assert_contains(last["reason"].text(), reason);
        assert_contains(notices(&session), reason);
        daemon.crash_and_restart();
        assert_eq!(firing(&session, "loop", turns + 1)["outcome"], "limited");
        assert_eq!(daemon.model.requests().len(), turns);
    }
}

#[test]
fn a_firing_that_only_skips_is_not_counted() {
    // The limit is 12 in an hour.
    let kept = history_of_skips(14);

    assert_has(&kept[13], json!({"outcome": "skipped", "reason": "nothing to do"}));
}

#[test]
#[ignore = "slow: it takes 102 turns"]
fn old_firings_are_dropped() {
    let kept = history_of_skips(102);

    assert_eq!((kept.len(), logged(&kept[0])), (100, json!(["3"])));
    assert_eq!(logged(&kept[99]), json!(["102"]));
}

fn history_of_skips(firings: u64) -> Vec<Value> {
    let daemon = start();
    let session = daemon.session();
    daemon.model.respond(|_| say("Done."));
    arm(
        &session,
        "quiet",
        ON_IDLE,
        &format!(r#"{COUNT} skip("nothing to do"); log("unreached");"#),
    );

    for count in 1..=firings {
        session.run("Go.");
        eventually("it has fired", || armed(&session)[0]["state"]["count"] == count);
    }
    history(&session, "quiet")
}

#[test]
fn a_cancel_pauses_all_until_the_next_prompt_also_across_a_restart() {
    let daemon = start();
    let session = daemon.session();
    arm(&session, "idle", ON_IDLE, "log(event.outcome);");
    arm(&session, "tick", EVERY_SECOND, "");
    session.start_hanging("Work.");

    session.cancel();
    let_a_second_pass(&daemon);
    let ticks = history(&session, "tick").len();
    daemon.restart();
    let_a_second_pass(&daemon);

    assert_eq!((history(&session, "tick").len(), history(&session, "idle").len()), (ticks, 0));
    assert_has(&armed(&session)[1], json!({"paused": true, "nextAt": null}));
    daemon.model.script([say("Done.")]);
    session.run("Go on.");
    assert_eq!(logged(&firing(&session, "idle", 0)), json!(["completed"]));
    firing(&session, "tick", ticks);
}

#[test]
fn a_cancel_a_disarming_or_a_close_stops_a_firing_and_drops_its_message() {
    let (daemon, site) = (start(), Model::start());
    site.route("/", Reply::http(200).hang());
    for (index, method) in
        ["session/cancel", "automation/disarm", "session/close"].iter().enumerate()
    {
        let session = daemon.session();
        let body = format!(r#"message("Never."); http(#{{ url: {:?} }});"#, site.url);
        arm(&session, "slow", &format!("{ON_ARMED}, network: [{:?}]", site.url), &body);
        eventually("the request is sent", || site.all_requests().len() > index);

        session.call(method, json!({}));

        assert_has(&firing(&session, "slow", 0), json!({"outcome": "cancelled", "actions": []}));
        assert_eq!(session.events("turn.started").len(), 0);
        assert_eq!(armed(&session).len(), usize::from(index == 0), "{method}");
    }
}

#[test]
fn a_fork_has_no_automation_and_a_deleted_session_leaves_nothing_of_its_own() {
    let daemon = start();
    let session = daemon.session();
    fire_once(&session, "", COUNT);

    let fork = Session {
        daemon: &daemon,
        id: session.call("session/fork", json!({}))["id"].text().into(),
    };
    assert_has(&fork.get(), json!({"automations": null}));
    assert_eq!((armed(&fork).len(), history(&fork, "once").len()), (0, 0));

    session.call("session/delete", json!({}));
    assert_eq!(daemon.call("automation/list", json!({})), json!({"automations": []}));
    daemon.stop();
    let rows = "SELECT (SELECT count(*) FROM agendas) + (SELECT count(*) FROM firings)";
    assert_eq!(database(&daemon).query_row(rows, [], |row| row.get::<_, u32>(0)), Ok(0));
}

#[test]
fn with_the_switch_off_nothing_fires_and_all_stays_armed() {
    let daemon = start();
    let session = daemon.session();
    let switch = |is_on: bool| daemon.configure(json!({"experimental": {"automations": is_on}}));
    fire_once(&session, "", COUNT);
    daemon.model.script([say("Done.")]);

    switch(false);
    daemon.restart();
    session.run("Go.");

    assert!(!daemon.model.request(0).tools().contains(&"automation"));
    for method in ["automation/list", "automation/history"] {
        assert_contains(session.refused(method, json!({})).message, "experimental.automations");
    }
    switch(true);
    daemon.restart();
    assert_eq!(logged(&firing(&session, "once", 1)), json!(["2"]));
}

#[test]
fn a_damaged_agenda_disarms_its_session_alone() {
    let daemon = start();
    let [damaged, sound] = [daemon.session(), daemon.session()];
    fire_once(&damaged, "", COUNT);
    fire_once(&sound, "", COUNT);
    daemon.stop();
    database(&daemon).execute("UPDATE agendas SET json = '{' WHERE session = 1", []).unwrap();

    daemon.launch();

    until_disarmed(&damaged);
    assert_contains(notices(&damaged), "Its stored data is damaged; arm it again.");
    assert_eq!(logged(&firing(&sound, "once", 1)), json!(["2"]));
}

#[test]
fn an_arming_that_a_full_disk_refuses_leaves_the_earlier_one() {
    let daemon = start();
    let session = daemon.session();
    daemon.model.script([say("Done.")]);
    arm(&session, "echo", &format!(r#"{ON_IDLE}, args: #{{ word: "old" }}"#), "log(args.word);");

    daemon.set_disk_full(true);
    let refusal =
        session.refused("automation/arm", json!({"name": "echo", "args": {"word": "new"}}));
    daemon.set_disk_full(false);

    assert_eq!(refusal.code, -32010);
    session.run("Go.");
    assert_eq!(logged(&firing(&session, "echo", 0)), json!(["old"]));
}

#[test]
fn a_firing_that_a_full_disk_refuses_is_not_repeated_at_once() {
    let (daemon, site, gate) = (start(), Model::start(), Gate::default());
    let session = daemon.session();
    site.route("/", Reply::http(200).after(&gate));
    let body = format!("http(#{{ url: {:?} }});", site.url);
    arm(&session, "post", &format!("{ON_ARMED}, network: [{:?}]", site.url), &body);
    eventually("the request is sent", || site.all_requests().len() == 1);

    daemon.set_disk_full(true);
    gate.open();
    // Another daemon is the clock, since this one can store nothing.
    let_a_second_pass(&start());
    daemon.set_disk_full(false);

    assert_eq!(site.all_requests().len(), 1);
}

#[test]
fn idle_does_not_fire_between_queued_turns() {
    let (daemon, gate) = (start(), Gate::default());
    let session = daemon.session();
    daemon.model.script([say("One.").after(&gate), say("Two.")]);
    arm(&session, "echo", ON_IDLE, "log(event.answer);");
    session.prompt("First.");
    session.prompt("Second.");

    gate.open();

    assert_eq!(logged(&firing(&session, "echo", 0)), json!(["Two."]));
}
