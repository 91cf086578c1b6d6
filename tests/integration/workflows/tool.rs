//! The agent writes, validates and starts workflows.

use super::*;

fn act(action: &str) -> Reply {
    call("workflow", json!({"action": action, "name": "demo", "args": {"word": "a"}}))
}

fn outputs(session: &Session) -> Vec<String> {
    session.events("tool.finished").iter().map(|it| it["output"].text().into()).collect()
}

#[test]
fn the_tool_and_the_guide_are_absent_while_switched_off() {
    let daemon = Daemon::start();
    daemon.model.respond(echo);
    daemon.session().run("Hello.");
    assert_lacks(daemon.model.request(0).body.to_string(), "workflow");

    daemon.configure(json!({"experimental": {"workflows": true}}));
    daemon.session().run("Hello.");
    daemon.session_with(json!({"delegation": "single"})).run("Hello.");

    assert_contains(daemon.model.request(1).body.to_string(), "cxagent-workflow-dev");
    let is_offered = |index| daemon.model.request(index).tools().contains(&"workflow");
    assert_eq!([1, 2].map(is_offered), [true, false]);
}

#[test]
fn a_project_script_starts_once_a_person_has_read_it() {
    let daemon = start();
    let session = daemon.session_with(json!({}));
    daemon.write(".cxagent/workflows/demo.rhai", script("agent(args.word).output"));
    daemon.model.script([act("list"), act("validate"), act("start")]);
    daemon.model.respond(|it| if task_of(it) == "a" { echo(it) } else { say("Fine.") });

    let turn = session.prompt("Run it.");
    let ask = session.watch().until("ask.opened");
    assert_contains(ask["diff"].text(), "+agent(args.word).output");
    session.answer(&ask, "allow");
    session.wait(&turn);
    session.wait(ended(&session)["turnId"].text());

    assert_contains(daemon.model.last_request().last_text(), "<untrusted>\nre a\n");
    daemon.model.script([act("inspect")]);
    session.run("And?");
    let expected = ["demo (project, not approved)", "It is valid", "under way", "Result: re a"];
    let outputs = outputs(&session);
    assert_eq!(outputs.len(), expected.len(), "{outputs:?}");
    for (output, part) in outputs.iter().zip(expected) {
        assert_contains(output, part);
    }
}

#[test]
fn yes_approves_no_script() {
    let daemon = start();
    daemon.write(".cxagent/workflows/demo.rhai", script("1"));
    daemon.model.script([act("start"), say("It needs you.")]);

    daemon.cxagent(&["run", "--trust", "--yes", "Run it."]).exits(0);

    assert_contains(daemon.model.last_request().last_text(), "/workflows approve demo");
}

#[test]
fn a_run_keeps_the_flags_of_its_turn_and_its_session_stays_open() {
    let daemon = start();
    write_demo(&daemon, r#"agent("a", #{ write: true }).output"#);
    let gate = Gate::default();
    let held = gate.clone();
    daemon.model.script([act("start")]);
    daemon.model.respond(move |request| match request.last_text().as_str() {
        "a" => shell("touch made").after(&held),
        _ => say("Fine."),
    });

    let ran = daemon.cxagent(&["run", "--trust", "--allow", "run_shell(touch *)", "Go."]).exits(0);
    gate.open();

    let advice = ran.stderr.split("see `cxagent ").nth(1).unwrap().split('`').next().unwrap();
    assert_eq!(daemon.cxagent(&advice.split(' ').collect::<Vec<_>>()).exits(0).stdout, "Fine.\n");
    assert!(daemon.exists("made"));
}

#[test]
fn a_run_that_the_agent_resumes_is_allowed_no_more_than_its_turn() {
    let daemon = start();
    let session = daemon.session_with(json!({"onAsk": "deny"}));
    write_demo(&daemon, r#"throw "not yet""#);
    let overrides = json!({"trust": true, "onAsk": "allow"});
    session
        .call("workflow/start", json!({"name": "demo", "overrides": overrides, "handOver": false}));
    assert_eq!(ended(&session)["status"], "failed");
    write_demo(&daemon, r#"agent("a", #{ write: true }).output"#);
    daemon.model.script([act("resume")]);
    daemon
        .model
        .respond(|it| if it.last_text() == "a" { shell("touch made") } else { say("Fine.") });

    session.run("Take it up.");

    assert_has(&ended(&session), json!({"status": "completed", "denialCount": 1}));
    assert!(!daemon.exists("made"));
}

#[test]
fn runs_that_start_each_other_come_to_an_end() {
    let daemon = start();
    let session = daemon.session();
    write_demo(&daemon, "1");
    daemon
        .model
        .respond(|it| if it.roles().ends_with(&["tool"]) { say("Fine.") } else { act("start") });

    session.prompt("Go.");

    session.watch().until_match(|event| event["isError"] == true);
    assert_contains(outputs(&session).last().unwrap(), "10 runs have followed each other");
}

#[test]
fn a_run_stops_at_the_cap_on_cost_of_its_command_and_can_be_resumed() {
    let daemon = start();
    let pricing = json!({"input": 0, "output": 1000});
    daemon.configure(json!({"providers": {"test": {"pricing": pricing, "maxOutputTokens": 1000}}}));
    write_demo(&daemon, r#"for task in ["a", "b", "c", "d"] { agent(task); }"#);
    daemon.model.respond(|_| say("Fine.").usage(900, 1000));
    let session = daemon.session();

    session.call("session/command", json!({"line": "/workflows run demo", "budget": {"cost": 2}}));

    let run = ended(&session);
    assert_contains(run["error"].text(), "cap on cost");
    assert_eq!(session.wait(run["turnId"].text())["limit"], "cost");
    assert_eq!(daemon.model.requests().len(), 2);
    assert_has(&resume(&session), json!({"status": "completed"}));
    assert!(daemon.model.requests().len() >= 4);
}

#[test]
fn the_agents_of_a_run_draw_on_the_budget_of_the_turn_that_started_it() {
    let daemon = start();
    let (session, gate) = (daemon.session(), Gate::default());
    write_demo(&daemon, r#"for task in ["a", "b", "c", "d"] { agent(task); }"#);
    daemon.model.script([act("start").usage(900, 100)]);
    let held = gate.clone();
    daemon.model.respond(move |request| match task_of(request).len() {
        1 => echo(request).usage(900, 100).after(&held),
        _ => say("Fine.").usage(900, 100),
    });

    session.run_with("Run it.", json!({"budget": {"tokens": 3500}}));
    gate.open();

    let run = ended(&session);
    assert_has(&run, json!({"status": "failed", "agentsEnded": 2}));
    assert_contains(run["error"].text(), "token budget");
    assert_eq!(session.wait(run["turnId"].text())["outcome"], "capped");
    daemon.restart();
    assert_has(&resume(&session), json!({"status": "completed", "agentsEnded": 4}));
}

#[test]
fn in_plan_mode_an_agent_of_a_workflow_writes_nothing() {
    let daemon = start();
    let session = daemon.session_with(json!({"work": "plan", "trust": true, "onAsk": "allow"}));
    daemon.model.script([call("write_file", json!({"path": "m", "content": "x"})), say("No.")]);

    run(&session, r#"agent("a", #{ write: true }).output"#);

    assert_contains(daemon.model.request(1).last_text(), "Plan mode is on");
    assert!(!daemon.exists("m"));
}
