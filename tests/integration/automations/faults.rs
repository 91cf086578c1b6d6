//! Bad scripts and bad arguments.

use super::*;

#[test]
fn a_bad_header_is_listed_with_its_file_line_and_fix_and_cannot_be_armed() {
    let daemon = start();
    let session = daemon.session();
    let schedule = |options: &str| format!(r#"triggers: [#{{ on: "schedule", {options} }}]"#);
    for (header, reason) in [
        ("".into(), "missing field `triggers`"),
        ("triggers: []".into(), "must list 1 to 16"),
        (r#"triggers: ["idel"]"#.into(), "triggers[0]: unknown variant `idel`, expected one of"),
        (r#"triggers: [#{ idle: "5m" }]"#.into(), "write it like"),
        (r#"triggers: [#{ on: "armed", after: "5m" }]"#.into(), "unknown field `after`"),
        (r#"triggers: [#{ on: "idle", after: 5 }]"#.into(), r#"5 is not a time such as "90s""#),
        (r#"triggers: [#{ on: "idle", after: "-5m" }]"#.into(), "is not a time"),
        (r#"triggers: ["schedule"]"#.into(), "either `every`, or `cron`"),
        (schedule(r#"every: "0s""#), "at least 1s"),
        (schedule(r#"every: "1m""#), "due more than 12 times an hour"),
        (schedule(r#"cron: "* 9 * * *""#), "due more than 12 times an hour"),
        (schedule(r#"cron: "0 0 9 * * *""#), "is not a cron line"),
        (schedule(r#"cron: "0 0 30 2 *""#), "names no time that exists"),
        (schedule(r#"cron: "0 9 * * *", zone: "Mars/Olympus""#), "no time zone"),
        (format!("{ON_IDLE}, limits: #{{ firings_per_hour: 0 }}"), "must be 1 to 3600"),
        (format!("{ON_IDLE}, secret: []"), "unknown field `secret`"),
        (format!(r#"{ON_IDLE}, network: ["https://a.example/api"]"#), "whole origin"),
        (format!(r#"{ON_IDLE}, network: ["https://*.example"]"#), "no wildcard"),
    ] {
        write_personal(&daemon, "bad", &script("bad", &header, ""));
        let listed =
            daemon.call("script/list", json!({"kind": "automation", "cwd": daemon.workspace}));
        let problem = listed["scripts"][0]["problem"].text();
        assert_contains(problem, "bad.rhai:1: in meta: ");
        assert_contains(problem, reason);
        assert_eq!(session.refused("automation/arm", json!({"name": "bad"})).message, problem);
    }
}

#[test]
fn what_would_fail_the_first_firing_is_refused_at_the_arming() {
    let daemon = start();
    let session = daemon.session();
    let declared = "args: #{ tries: 3, goal: () }";
    for (header, args, reason) in [
        (declared, json!({}), "it needs the argument goal"),
        (declared, json!({"goal": 1, "trys": 1}), r#"it has no argument "trys""#),
        (declared, json!({"goal": 1, "tries": "3"}), "tries must be of the same type as 3"),
        (declared, json!({"goal": "x".repeat(70_000)}), "over the limit of 64 kB"),
        (r#"secrets: ["UNSET"]"#, json!({}), "the secret UNSET is not set"),
        (r#"workflows: ["absent"]"#, json!({}), r#"there is no workflow "absent""#),
    ] {
        write_personal(&daemon, "demo", &script("demo", &format!("{ON_IDLE}, {header}"), ""));
        let refusal = session.refused("automation/arm", json!({"name": "demo", "args": args}));
        assert_contains(refusal.message, reason);
    }

    (0..16).for_each(|number| _ = arm(&session, &format!("n{number}"), ON_IDLE, ""));
    write_personal(&daemon, "more", &script("more", ON_IDLE, ""));
    assert_eq!(session.refused("automation/arm", json!({"name": "more"})).code, -32008);
}

#[test]
fn a_failed_firing_names_its_cause_and_has_no_effect() {
    let daemon = start();
    let session = daemon.session();
    for (fault, reason) in [
        (r#"throw "no luck";"#, "once.rhai:3: no luck"),
        ("event.missing.field;", "once.rhai:3: Unknown property 'field'"),
        ("loop { try { loop {} } catch {} }", "does a loop never end?"),
        (r#"let text = "x"; loop { text += text; }"#, "over 256 MiB"),
        ("fn down(n) { down(n + 1) } down(0);", "nested over 64 deep"),
        (r#"state.text = ""; state.text.pad(70000, "x");"#, "over the limit of 64 kB"),
        ("state = 1;", "state must stay a map"),
        (r#"message("Twice.");"#, "once.rhai:3: message: a firing sends one"),
        (r#"for i in 0..20 { notify("Hi."); }"#, "notify: a firing may call it 20 times"),
        (r#"secret("HOME");"#, "add it to `secrets`"),
        (r#"start_workflow("review-changes");"#, "add it to `workflows`"),
    ] {
        let wishes = r#"state.a = 1; message("Hi."); notify("Hi."); disarm(); log("before");"#;
        let failed = fire_once(&session, "", &format!("{wishes}\n{fault}"));

        assert_has(&failed, json!({"outcome": "failed", "actions": [{"text": "before"}]}));
        assert_contains(failed["reason"].text(), reason);
        assert_eq!(
            (&armed(&session)[0]["state"], &armed(&session)[0]["failures"]),
            (&json!({}), &json!(1))
        );
    }
    assert_eq!(session.events("turn.started").len(), 0);
    assert_contains(
        notices(&session),
        "Automation once: failed, and rests for 1m. once.rhai:3: no luck",
    );
    assert_lacks(notices(&session), "Hi.");
}

#[test]
fn it_rests_after_a_failure_and_the_tenth_in_a_row_disarms_it() {
    let daemon = start();
    let session = daemon.session();
    arm(&session, "bad", EVERY_SECOND, r#"throw "no luck";"#);
    firing(&session, "bad", 0);
    let_a_second_pass(&daemon);
    assert_eq!(history(&session, "bad").len(), 1);

    daemon.stop();
    let hours_later = "UPDATE agendas SET json =
        json_set(json, '$.armed[0].failures', 9, '$.armed[0].backsOffUntil', NULL)";
    database(&daemon).execute(hours_later, []).unwrap();
    daemon.launch();

    until_disarmed(&session);
    assert_contains(notices(&session), "Automation bad: disarmed. bad.rhai:2: no luck");
}

#[test]
fn a_project_script_needs_approval_and_an_edit_disarms_it_before_it_runs() {
    let daemon = start();
    let session = daemon.session();
    let write =
        |body| daemon.write(".cxagent/automations/demo.rhai", script("demo", ON_IDLE, body));
    write(r#"log("approved");"#);
    assert_eq!(session.refused("automation/arm", json!({"name": "demo"})).code, -32007);
    let digest = session.command("/automations show demo")["data"]["digest"].clone();
    session.command(&format!("/automations approve demo {}", digest.text()));
    session.command("/automations arm demo");
    daemon.model.script([say("Done.")]);

    write(r#"log("edited");"#);
    session.run("Go.");

    assert_has(&firing(&session, "demo", 0), json!({"outcome": "failed", "actions": []}));
    until_disarmed(&session);
    assert_contains(notices(&session), "its file was edited since it was armed; arm it again");
    assert_eq!(session.refused("automation/arm", json!({"name": "demo"})).code, -32007);
}
