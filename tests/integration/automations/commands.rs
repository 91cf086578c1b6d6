//! The tool, the slash command and the subcommand.

use super::*;

const GREET: &str = r#"message(`Greet ${args.who}.`); notify("Sent."); state.sent = true;"#;

fn greeter() -> String {
    script("greet", &format!(r#"{ON_ARMED}, args: #{{ who: "all" }}"#), GREET)
}

#[track_caller]
fn use_tool(session: &Session, arguments: Value) -> Value {
    session.daemon.model.script([call("automation", arguments), say("Done.")]);
    session.run("Use it.");
    session.events("tool.finished").pop().unwrap()
}

#[test]
fn the_tool_validates_without_effect_and_gives_the_commands_that_only_a_person_can_use() {
    let daemon = start();
    let session = daemon.session();
    daemon.write(".cxagent/automations/greet.rhai", greeter());
    daemon.write(".cxagent/automations/bad.rhai", script("bad", ON_IDLE, "message(event.answer);"));
    daemon.write(".cxagent/automations/torn.rhai", script("torn", ON_IDLE, "\nlet = 1;"));
    let validate = |name| json!({"action": "validate", "name": name});

    let valid =
        use_tool(&session, json!({"action": "validate", "name": "greet", "args": {"who": "me"}}));
    let commands = "/automations approve greet\n/automations arm greet {\"who\":\"me\"}\n";
    assert_contains(valid["output"].text(), commands);
    assert_contains(
        valid["output"].text(),
        "on armed: completed\n  message Greet me.\n  notify Sent.",
    );

    for (arguments, reason) in [
        (validate("bad"), "bad.rhai:2: message: untrusted text can't be a prompt"),
        (validate("torn"), "torn.rhai:3: "),
        (validate("absent"), "there are: bad, greet, torn"),
        (json!({"action": "arm", "name": "greet"}), "one of list, validate, history"),
    ] {
        let refused = use_tool(&session, arguments);
        assert_eq!(refused["isError"], true);
        assert_contains(refused["output"].text(), reason);
        assert_lacks(refused["output"].text(), "/automations arm");
    }
    let listed = use_tool(&session, json!({}));
    assert_contains(listed["output"].text(), "greet (project, not approved): A test");
    let personal = daemon.paths.config_dir.join("automations");
    assert_contains(listed["output"].text(), &format!("personal folder: {}", personal.display()));
    assert_eq!((armed(&session).len(), notices(&session)), (0, String::new()));
    fire_once(&session, "", r#"skip("as planned");"#);
    let read = use_tool(&session, json!({"action": "history"}));
    assert_contains(read["output"].text(), "once on armed: skipped: as planned");
}

#[test]
fn neither_an_agents_command_nor_a_sub_agent_reaches_automations() {
    let daemon = start();
    let session =
        daemon.session_with(json!({"trust": true, "onAsk": "allow", "sandbox": {"mode": "off"}}));
    write_personal(&daemon, "greet", &greeter());
    let client = env!("CARGO_BIN_EXE_cxagent");
    let line = format!("'{client}' automations arm greet --session {}", session.id);
    let delegate = call("agent", json!({"description": "Look", "prompt": "Look."}));
    daemon.model.script([shell(&line), delegate, say("Looked."), say("Done.")]);

    session.run("Arm it.");

    assert_contains(session.events("tool.finished")[0]["output"].text(), "may not call");
    assert_eq!(armed(&session).len(), 0);
    let is_offered = |index| daemon.model.request(index).tools().contains(&"automation");
    assert_eq!((is_offered(0), is_offered(2)), (true, false));
}

#[test]
fn the_slash_command_arms_reports_and_disarms_and_a_notification_reaches_the_users_command() {
    let daemon = start();
    let session = daemon.session();
    let inbox = daemon.write("inbox", "");
    daemon.configure(json!({"notify": ["tee", "-a", inbox]}));
    write_personal(&daemon, "greet", &greeter());
    daemon.model.script([say("Hello.")]);
    let text = |line| session.command(line)["text"].text().to_owned();
    let refusal = |line| session.refused("session/command", json!({"line": line})).message;

    assert_contains(text("/automations validate greet"), "It is valid.");
    assert_contains(refusal("/automations arm greet who=me"), "must be a JSON object");
    assert_contains(
        text(r#"/automations arm  greet {"who": "two  words"}"#),
        "greet is armed, on: armed.",
    );

    assert!(daemon.model.request(0).last_text().starts_with("Greet two  words."));
    eventually("the user is told", || daemon.read("inbox").contains("Automation greet: Sent."));
    assert_contains(text("/automations status"), r#"state: {"sent":true}"#);
    assert_contains(
        text("/automations history greet"),
        "greet on armed: completed\n  message Greet",
    );
    assert_eq!(text("/automations disarm"), "Disarmed greet.");
    assert_contains(refusal("/automations disarm greet"), "is not armed");
}

#[test]
fn times_have_three_decimals_like_all_others() {
    let daemon = start();
    let session = daemon.session();

    let armed = arm(
        &session,
        "clock",
        r#"triggers: ["armed", #{ on: "schedule", cron: "0 0 1 1 *" }]"#,
        "",
    );

    for time in [&armed["armedAt"], &armed["nextAt"], &firing(&session, "clock", 0)["time"]] {
        assert_eq!(time.text().len(), "2026-12-25T17:00:00.120Z".len(), "{time}");
    }
}

#[test]
fn the_subcommand_makes_a_session_only_for_an_arming_that_works() {
    let daemon = start();
    write_personal(&daemon, "greet", &greeter());
    write_personal(&daemon, "bad", &script("bad", ON_IDLE, "throw 1;"));
    daemon.model.script([say("Hello.")]);
    let run = |line: &str| {
        daemon.cxagent(&Vec::from_iter(["automations"].into_iter().chain(line.split(' '))))
    };

    assert_contains(run("validate greet").exits(0).stdout, "message Greet all.");
    assert_contains(run("validate bad").exits(1).stdout, "bad.rhai:2: 1");
    assert_contains(run("arm greet [1]").exits(2).stderr, "must be a JSON object");
    assert_contains(run(r#"arm greet {"x":1} --session night"#).exits(2).stderr, "has no argument");
    assert_eq!(daemon.call("session/list", json!({}))["sessions"], json!([]));

    let id = run("arm greet --session night --tools read_file").exits(0).stdout.trim().to_owned();
    assert_eq!(daemon.model.request(0).tools(), ["read_file"]);
    assert_eq!(run("arm bad --session night").exits(0).stdout.trim(), id);
    assert_contains(
        run("history greet --session night").exits(0).stdout,
        "\tgreet\tarmed\tcompleted\tmessage",
    );
    assert_contains(run("status").exits(0).stdout, "night\tgreet\tarmed\t\tarmed\n");
    assert_eq!(run("disarm greet --session night --json").exits(0).json(), json!(["greet"]));
    assert_has(&run("status --session night --json").exits(0).json(), json!([{"name": "bad"}]));
}
