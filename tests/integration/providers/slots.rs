use super::*;

fn one_slot() -> Daemon {
    Daemon::start_with(instance(json!({"maxConcurrentAgents": 1})))
}

fn endpoint(daemon: &Daemon) -> Value {
    daemon.call("daemon/status", json!({}))["endpoints"][0].take()
}

/// A new session whose request is in flight until the gate opens.
fn holder<'a>(daemon: &'a Daemon, gate: &Gate) -> Session<'a> {
    let (session, earlier) = (daemon.session(), daemon.model.requests().len());
    daemon.model.script([say("Held.").after(gate)]);
    session.prompt("Hold it.");
    daemon.model.request(earlier);
    session
}

/// A new session whose request is queued, with its turn and its `step.waiting`.
fn waiter<'a>(daemon: &'a Daemon, text: &str) -> (Session<'a>, String, Value) {
    let session = daemon.session();
    let turn = session.prompt(text);
    let waiting = session.watch().until("step.waiting");
    (session, turn, waiting)
}

#[test]
fn a_queue_shows_in_events_sessions_and_status_and_is_served_in_order() {
    let (daemon, gate) = (one_slot(), Gate::default());
    let holder = holder(&daemon, &gate);
    let (first, first_turn, first_waiting) = waiter(&daemon, "First.");
    let (second, second_turn, second_waiting) = waiter(&daemon, "Second.");

    assert_has(&first_waiting, json!({"position": 1, "holders": [holder.id]}));
    assert_has(&second_waiting, json!({"position": 2, "holders": [holder.id]}));
    assert_eq!([&holder.get()["status"], &first.get()["status"]], ["running", "waiting"]);
    assert_has(
        &endpoint(&daemon),
        json!({"url": daemon.model.url, "limit": 1, "active": 1, "waiting": 2}),
    );
    assert_eq!(daemon.model.requests().len(), 1);

    let next_gate = Gate::default();
    daemon.model.script([say("One.").after(&next_gate), say("Two.")]);
    gate.open();
    eventually("the first waiter runs", || first.get()["status"] == "running");
    second
        .watch()
        .until_match(|event| event["position"] == 1 && event["holders"] == json!([first.id]));
    next_gate.open();
    assert_eq!(
        [&first.wait(&first_turn)["text"], &second.wait(&second_turn)["text"]],
        ["One.", "Two."]
    );
    assert_has(&endpoint(&daemon), json!({"active": 0, "waiting": 0}));
}

#[test]
fn a_cancel_gives_up_a_place_in_the_queue_or_the_slot_itself() {
    let daemon = one_slot();
    let holder = holder(&daemon, &Gate::default());
    let (quitter, quit_turn, _) = waiter(&daemon, "Quit.");
    let (stayer, stay_turn, _) = waiter(&daemon, "Stay.");

    quitter.cancel();
    assert_eq!(quitter.wait(&quit_turn)["outcome"], "cancelled");
    assert_has(&endpoint(&daemon), json!({"active": 1, "waiting": 1}));

    daemon.model.script([say("Served.")]);
    holder.cancel();
    assert_eq!(stayer.wait(&stay_turn)["text"], "Served.");
    daemon.model.request(0).until_closed();
    assert_eq!(daemon.model.requests().len(), 2);
}

#[test]
fn instances_on_one_server_share_the_smallest_limit_and_one_without_is_never_held_back() {
    let daemon = Daemon::start_with(instance(json!({"maxConcurrentAgents": 5})));
    daemon.configure(
        json!({"providers": {"tight": daemon.model.provider(), "free": daemon.model.provider()}}),
    );
    daemon.configure(json!({"providers": {"tight": {"maxConcurrentAgents": 1}}}));
    let _holder = holder(&daemon, &Gate::default());
    let (queued, turn, _) = waiter(&daemon, "Queued.");

    assert_usable(&daemon.session_with(json!({"provider": "free"})));
    assert_has(&endpoint(&daemon), json!({"limit": 1, "active": 1, "waiting": 1}));

    daemon.model.respond(|_| say("Room."));
    daemon.configure(json!({"providers": {"tight": null}}));
    daemon.session().run("Have the edit noticed.");
    assert_eq!(queued.wait(&turn)["text"], "Room.");
}

#[test]
fn no_slot_is_held_during_an_ask_a_command_or_a_back_off() {
    let daemon = one_slot();
    for (reply, on_ask, event) in [
        (
            call("write_file", json!({"path": "../outside.txt", "content": "x"})),
            "wait",
            "ask.opened",
        ),
        (call("run_shell", json!({"command": "sleep 100"})), "allow", "tool.started"),
        (Reply::error(500, "hiccup").header("retry-after", "100"), "wait", "step.retrying"),
    ] {
        daemon.model.script([reply]);
        let busy = daemon.session_with(json!({"trust": true, "onAsk": on_ask}));
        busy.prompt("Go.");
        busy.watch().until(event);

        assert_usable(&daemon.session());
        busy.cancel();
    }
}

#[test]
fn a_429_pauses_the_whole_endpoint_and_no_other() {
    let (daemon, other) = (Daemon::start(), Model::start());
    daemon.configure(json!({"providers": {"other": other.provider()}}));
    daemon.model.script([Reply::error(429, "Slow down").header("retry-after", "100")]);
    let throttled = daemon.session();
    throttled.prompt("Hi.");
    throttled.watch().until("step.retrying");

    let (_, _, waiting) = waiter(&daemon, "Me too.");

    assert_has(&waiting, json!({"position": 1, "holders": []}));
    other.script([say("Free.")]);
    assert_eq!(daemon.session_with(json!({"provider": "other"})).run("Hi.")["text"], "Free.");
    assert_eq!(daemon.model.requests().len(), 1);
}

#[test]
fn four_sessions_of_eight_steps_cause_at_most_seven_switches() {
    let (daemon, gate) = (one_slot(), Gate::default());
    let _holder = holder(&daemon, &gate);
    for step in 0..8 {
        daemon.write(format!("{step}.txt"), format!("part {step}\n"));
    }
    daemon.model.respond(|request| match request.texts("tool").len() {
        8 => say("Done."),
        step => call("read_file", json!({"path": format!("{step}.txt")})),
    });
    let sessions = ["A.", "B.", "C.", "D."].map(|text| waiter(&daemon, text));

    gate.open();

    for (session, turn, _) in sessions {
        assert_eq!(session.wait(&turn)["text"], "Done.");
    }
    let order: Vec<_> =
        daemon.model.requests()[1..].iter().map(|request| request.texts("user")).collect();
    assert_eq!(order.len(), 36);
    assert!(order.windows(2).filter(|pair| pair[0] != pair[1]).count() <= 7, "{order:?}");
}
