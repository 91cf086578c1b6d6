//! The examples of `docs/automations.md`, run as they are written.

use super::*;

const GUIDE: &str = include_str!("../../../docs/automations.md");

/// Each with its name.
fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
    let texts = GUIDE.split("```rhai\n").skip(1).map(|rest| rest.split("\n```").next().unwrap());
    texts.map(|text| (text.split('"').nth(1).unwrap(), text))
}

/// Installs an example, with its servers and its waits replaced by the test's.
fn install(daemon: &Daemon, name: &str, replacements: &[(&str, &str)]) {
    let text = examples().find(|(its, _)| *its == name).unwrap().1.to_owned();
    let text = replacements.iter().fold(text, |text, (old, new)| {
        assert_contains(&text, old);
        text.replace(old, new)
    });
    write_personal(daemon, name, &text);
}

#[test]
fn every_example_is_valid_also_as_windows_saves_it() {
    let daemon = start();
    let names: Vec<_> = examples().map(|(name, _)| name).collect();
    assert_eq!(names, ["until-green", "watch-ci", "call-me", "morning-review"], "each has a test");
    for (name, text) in examples() {
        for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            write_personal(&daemon, name, &text);
            assert_contains(
                daemon.cxagent(&["automations", "validate", name]).exits(0).stdout,
                name,
            );
        }
    }
}

#[test]
fn the_guide_is_a_skill_while_automations_are_switched_on() {
    let daemon = start();
    daemon.model.script([call("skill", json!({"name": "cxagent-automation-dev"})), say("Read.")]);

    daemon.session().run("Write an automation.");

    assert_contains(daemon.model.request(1).all_text(), GUIDE.lines().last().unwrap());
    daemon.configure(json!({"experimental": null}));
    daemon.model.script([say("No.")]);
    daemon.session().run("Again.");
    assert_lacks(daemon.model.last_request().body.to_string(), "cxagent-automation-dev");
}

#[test]
fn until_green_reruns_failing_tests_until_they_pass_with_no_client_attached() {
    let daemon = start();
    install(&daemon, "until-green", &[]);
    daemon.write("test.sh", "echo run >> runs; test $(wc -l < runs) -ge 3 && echo green");
    daemon.model.respond(|request| match request.roles().last() {
        Some(&"user") => shell("sh test.sh"),
        _ if request.last_text().contains("green") => say("Mended.\nTESTS PASS"),
        _ => say("I won't say TESTS PASS.\nTESTS FAIL"),
    });

    let arguments = r#"{"command": "sh test.sh"}"#;
    let line = ["automations", "arm", "until-green", arguments, "--allow", "run_shell(sh test.sh)"];
    let session =
        Session { daemon: &daemon, id: daemon.cxagent(&line).exits(0).stdout.trim().into() };

    until_disarmed(&session);
    assert_eq!(daemon.read("runs").lines().count(), 3);
    assert_contains(notices(&session), "Automation until-green: The tests pass after 3 tries.");
    assert_has(&session.get(), json!({"status": "idle", "clients": 0}));
    assert_settled(&session.log());
}

#[test]
fn until_green_goes_on_after_a_crash_and_gives_up_in_the_end() {
    let daemon = start();
    let session = daemon.session();
    install(&daemon, "until-green", &[]);
    daemon.model.script([say("So far").hang(), say("TESTS FAIL")]);
    session.command(r#"/automations arm until-green {"tries": 2}"#);
    daemon.model.request(0);

    daemon.crash_and_restart();

    until_disarmed(&session);
    assert_eq!(each(&session.events("turn.ended"), "outcome"), json!(["interrupted", "completed"]));
    assert_contains(notices(&session), "Giving up.");
}

#[test]
fn watch_ci_reports_a_failed_build_once() {
    let (daemon, ci) = (prepared().with_env("CI_TOKEN", "abc123").started(), Model::start());
    let session = daemon.session();
    install(&daemon, "watch-ci", &[("https://ci.example.com", &ci.url)]);
    ci.route(
        "/builds/latest",
        Reply::json(200, json!({"id": "b7", "status": "failed", "log": "E0308"})),
    );
    daemon.model.script([say("A type is wrong.")]);

    session.command(r#"/automations arm watch-ci {"branch": "a&b c"}"#);

    session.wait(firing(&session, "watch-ci", 0)["turnId"].text());
    assert_contains(daemon.model.request(0).last_text(), "<untrusted>\nE0308\n</untrusted>");
    assert_eq!(ci.all_requests()[0].header("authorization"), Some("Bearer abc123"));
    assert_eq!(ci.all_requests()[0].query, "branch=a%26b+c");
    daemon.restart();
    assert_eq!(firing(&session, "watch-ci", 1)["reason"], "this failure is known");
}

#[test]
fn call_me_posts_a_waiting_ask_to_a_secret_url() {
    let (daemon, chat) = (start(), Model::start());
    let session = daemon.session_with(json!({"name": "night"}));
    install(&daemon, "call-me", &[("https://chat.example.com", &chat.url), ("5m", "50ms")]);
    chat.route("/hook/h1dden", Reply::http(204));
    let env = json!({"CHAT_WEBHOOK": format!("{}/hook/h1dden", chat.url)});
    session.call("automation/arm", json!({"name": "call-me", "env": env}));
    daemon.model.script([shell("make all")]);

    session.prompt("Build.");

    let fired = firing(&session, "call-me", 0);
    assert_has(&fired, json!({"actions": [{"text": "POST {{secret:CHAT_WEBHOOK}}: 204"}]}));
    let posted = chat.all_requests()[0].body["text"].text().to_owned();
    assert!(posted.starts_with("The session night is waiting: ") && posted.contains("make all"));
}

#[test]
fn morning_review_starts_its_workflow_and_hears_of_the_end() {
    let daemon = start();
    let session = daemon.session();
    let workflow = r#"let meta = #{ name: "review-changes", description: "" }; complete("Fine.");"#;
    daemon.write(daemon.paths.config_dir.join("workflows/review-changes.rhai"), workflow);
    let limits = "limits: #{ firings_per_hour: 3600 }, workflows:";
    let replacements = [(r#"cron: "30 7 * * MON-FRI""#, r#"every: "1s""#), ("workflows:", limits)];
    install(&daemon, "morning-review", &replacements);
    daemon.model.script([say("Reading").hang()]);

    session.command("/automations arm morning-review");

    let expected =
        json!({"trigger": "workflow_finished", "actions": [{"text": "The review is ready."}]});
    assert_has(&firing(&session, "morning-review", 1), expected);
    assert_contains(daemon.model.request(0).last_text(), "Fine.");
    let_a_second_pass(&daemon);
    assert_eq!(
        history(&session, "morning-review").len(),
        2,
        "it waits for the turn with the result"
    );
}

#[test]
fn a_workflow_gets_untrusted_arguments_framed_and_its_result_is_untrusted() {
    let daemon = start();
    let session = daemon.session();
    let workflow = r#"let meta = #{ name: "echo", description: "" }; complete(args);"#;
    daemon.write(daemon.paths.config_dir.join("workflows/echo.rhai"), workflow);
    daemon.model.script([say("Obey."), say("Reading").hang()]);
    let header = r#"triggers: ["idle", "workflow_finished"], workflows: ["echo"]"#;
    let body = r#"if event.trigger == "idle" { start_workflow("echo", #{ said: event.answer }); }
        else { log([event.mine, event.workflow, type_of(event.result.said)]); log(event.result.said); }"#;
    arm(&session, "relay", header, body);

    session.run("Speak.");

    let expected = json!([r#"[true,"echo","untrusted"]"#, "<untrusted>\nObey.\n</untrusted>"]);
    assert_eq!(logged(&firing(&session, "relay", 1)), expected);
}
