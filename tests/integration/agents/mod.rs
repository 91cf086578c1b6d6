//! Sub-agents, tool selection, todos and questions.

mod follow_up;
mod planner;
mod questions;
mod read_only;
mod selection;
mod tree;
mod types;

use crate::support::*;

fn delegate(agent_type: &str, prompt: &str) -> Reply {
    call("agent", task(agent_type, prompt))
}

fn task(agent_type: &str, prompt: &str) -> Value {
    json!({"description": "A part", "prompt": prompt, "type": agent_type})
}

fn is_from_child(request: &Request) -> bool {
    request.system().contains("You are a sub-agent.")
}

fn children<'a>(parent: &Session<'a>) -> Vec<Session<'a>> {
    let started = parent.events("tool.started");
    let ids = started.iter().filter_map(|event| event["childId"].as_str());
    ids.map(|id| Session { daemon: parent.daemon, id: id.into() }).collect()
}

/// What the model was told of each call, apart from a child's id.
fn results(session: &Session) -> Vec<String> {
    session.events("tool.finished").iter().map(|event| without_id(event["output"].text())).collect()
}

fn without_id(result: impl AsRef<str>) -> String {
    let lines = result.as_ref().split('\n').filter(|line| !line.starts_with("Id: "));
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn a_child_works_in_a_context_and_a_log_of_its_own() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "marmalade\n");
    let arguments =
        json!({"description": "Read a", "prompt": "What is in a.txt?", "context": "It is jam."});
    daemon.model.script([
        call("agent", arguments).usage(100, 1),
        call("read_file", json!({"path": "a.txt"})).usage(20, 2),
        say("An orange spread.").usage(30, 3),
        say("Done.").usage(200, 4),
    ]);
    let parent = daemon.session();

    let ended = parent.run("A secret of the parent");

    let [first, last] = [1, 3].map(|index| daemon.model.request(index));
    assert_eq!(first.texts("user"), ["What is in a.txt?"]);
    assert_contains(first.system(), "It is jam.");
    assert_lacks(first.all_text(), "of the parent");
    assert_eq!(without_id(last.last_text()), "Status: completed.\n\nAn orange spread.");
    assert_lacks(last.all_text(), "marmalade");

    let child = children(&parent).remove(0);
    assert_has(
        &child.get(),
        json!({"parentId": parent.id, "agentType": "general", "title": "Read a", "usage": {"inputTokens": 50}}),
    );
    assert_has(&ended["usage"], json!({"inputTokens": 350, "outputTokens": 10}));
    let [own, passed_up] = [&child, &parent].map(|it| each(&it.events("usage.added"), "childId"));
    assert_eq!((own, passed_up), (json!([null, null]), json!([null, child.id, child.id, null])));
    assert_eq!(
        each(daemon.call("session/list", json!({}))["sessions"].list(), "id"),
        json!([parent.id])
    );
    assert_contains(child.refused("session/prompt", json!({"text": "More"})).message, &parent.id);
    assert_settled(&child.log());

    parent.call("session/delete", json!({}));
    assert_eq!(child.refused("session/get", json!({})).code, -32001);
}

#[test]
fn children_run_side_by_side_and_answer_in_call_order() {
    let (daemon, gate) = (Daemon::start(), Gate::default());
    daemon.model.script([delegate("", "slow").call("agent", task("", "quick"))]);
    let held = gate.clone();
    daemon.model.respond(move |request| match request.last_text().as_str() {
        "slow" => say("Tortoise.").after(&held),
        "quick" => say("Hare."),
        _ => say("Done."),
    });
    let parent = daemon.session();
    let turn = parent.prompt("Race");

    assert_contains(parent.watch().until("tool.finished")["output"].text(), "Hare.");
    gate.open();
    parent.wait(&turn);

    let told = daemon.model.last_request().texts("tool");
    assert_eq!(
        Vec::from_iter(told.iter().map(without_id)),
        ["Status: completed.\n\nTortoise.", "Status: completed.\n\nHare."]
    );
}

#[test]
fn twenty_children_finish_at_a_provider_limit_of_one() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"maxConcurrentAgents": 1}}}));
    let calls =
        (0..20).fold(Reply::chat(), |reply, n| reply.call("agent", task("", &format!("Part {n}"))));
    daemon.model.script([calls]);
    daemon.model.respond(|request| match request.last_text().starts_with("Part") {
        true => call("glob", json!({"pattern": "*"})),
        false => say("Done."),
    });
    let parent = daemon.session();

    assert_eq!(parent.run("Split it")["outcome"], "completed");

    assert_eq!(results(&parent), ["Status: completed.\n\nDone."; 20]);
    assert_eq!(daemon.model.requests().len(), 42);
}

#[test]
fn the_parent_learns_how_a_child_ended_and_goes_on() {
    let daemon = Daemon::start_with(json!({"agents": {
        "review": {"maxTurns": 1},
        "test": {"provider": "te"},
    }}));
    let glob = || call("glob", json!({"pattern": "*"}));
    let missing = "no provider named \"te\"; change agents.test.provider in";
    for (call, replies, expected, is_error) in [
        (
            delegate("review", "Go"),
            vec![glob(), say("Half.")],
            "Status: capped. It reached its limit, so the work may be unfinished.\n\nHalf.",
            false,
        ),
        (delegate("", "Go"), Vec::from_iter((0..6).map(|_| glob())), "Status: stuck.", true),
        (delegate("", "Go"), vec![Reply::error(400, "bad luck")], "bad luck", true),
        (delegate("test", "Go"), vec![], missing, true),
        (
            delegate("poet", "Go"),
            vec![],
            "`poet`; the types are general, explore, review, test, planner, builder",
            true,
        ),
        (delegate("", " "), vec![], "the prompt is empty", true),
    ] {
        daemon.model.script([call].into_iter().chain(replies).chain([say("Noted.")]));
        let parent = daemon.session();

        assert_has(&parent.run("Go"), json!({"outcome": "completed", "text": "Noted."}));

        assert_contains(&results(&parent)[0], expected);
        assert_eq!(parent.events("tool.finished")[0]["isError"], is_error, "{expected}");
    }
}

#[test]
fn a_long_answer_is_cut_and_kept_in_a_file() {
    let daemon = Daemon::start();
    daemon.model.script([delegate("", "Go"), say(&"A finding.\n".repeat(10_000)), say("Done.")]);

    daemon.session().run("Go");

    let result = daemon.model.last_request().last_text();
    assert!(result.starts_with("Status: completed.") && result.len() <= 50_000);
    assert_contains(result, "The whole output is in");
}

#[test]
fn a_child_compacts_by_its_own_window_and_keeps_its_context() {
    let (daemon, small) = (Daemon::prepare(), Model::start());
    let mut instance = small.provider();
    instance["contextWindow"] = json!(8000);
    daemon.configure(
        json!({"providers": {"small": instance}, "agents": {"explore": {"provider": "small"}}}),
    );
    let daemon = daemon.started();
    let arguments = json!({"description": "Look", "prompt": "Go", "type": "explore", "context": "Mind the gap."});
    daemon.model.script([call("agent", arguments), say("Done.")]);
    small.expect_rebuild();
    small.script([
        call("glob", json!({"pattern": "*"})).usage(7000, 10),
        say("A summary."),
        say("Found."),
    ]);
    let parent = daemon.session();

    parent.run("Go");

    let child = children(&parent).remove(0);
    assert_eq!((child.events("context.reset").len(), parent.events("context.reset").len()), (1, 0));
    assert_has(&child.get(), json!({"provider": "small", "context": {"window": 8000}}));
    assert_contains(small.last_request().system(), "Mind the gap.");
    assert_eq!(parent.get()["usageByProvider"]["small"], child.get()["usage"]);
}
