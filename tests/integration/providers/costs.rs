use std::sync::atomic::{AtomicU64, Ordering};

use super::*;

/// Input is free, and a reply of the greatest length costs 1.
fn priced(more: Value) -> Value {
    let pricing = json!({"input": 0, "output": 1000, "currency": "EUR"});
    patched(instance(json!({"pricing": pricing, "maxOutputTokens": 1000})), more)
}

/// A step that costs as much as its request allows.
fn dearest_step(request: &Request) -> Reply {
    static STEPS: AtomicU64 = AtomicU64::new(0);
    let step = STEPS.fetch_add(1, Ordering::Relaxed);
    let output = request.body["max_tokens"].as_u64().unwrap();
    call("read_file", json!({"path": format!("missing-{step}")})).usage(100, output)
}

fn assert_capped(ended: &Value) {
    assert_has(ended, json!({"outcome": "capped", "limit": "cost"}));
}

fn cost_of(usage: &Value) -> f64 {
    usage["cost"].as_f64().unwrap()
}

#[test]
fn a_turn_stops_below_its_cap_and_shows_the_currency() {
    let daemon = Daemon::start_with(priced(json!({})));
    daemon.model.respond(dearest_step);

    let events = daemon.cxagent(&["run", "--json", "--max-cost", "2.5", "Go."]).json_lines();

    let run = of_type(&events, "turn.ended")[0];
    assert_capped(run);
    assert_eq!(run["usage"]["currency"], "EUR");
    assert!((2.49..=2.5).contains(&cost_of(&run["usage"])), "{run}");
    assert_eq!(daemon.model.requests().len(), 3);
    assert_contains(daemon.cxagent(&["stats"]).stdout, "cost 2.50 EUR");
    for amount in ["$5", "NaN", "-1"] {
        daemon.cxagent(&["run", &format!("--max-cost={amount}"), "Go."]).exits(2);
    }
}

#[test]
fn a_request_whose_input_costs_too_much_is_never_sent() {
    let daemon = Daemon::start_with(instance(json!({"pricing": {"input": 1e4, "output": 1}})));
    let session = daemon.session();

    assert_capped(&session.run_with("Go.", json!({"budget": {"cost": 1}})));

    assert!(daemon.model.requests().is_empty());
    assert_contains(json!(session.events("notice")).to_string(), "The next request could cost");
    assert_usable(&session);
}

#[test]
fn ten_sessions_together_stay_within_the_days_cap_which_outlasts_a_restart() {
    let daemon = Daemon::start_with(priced(json!({"limits": {"costPerDay": 3}})));
    let gate = Gate::default();
    let held = gate.clone();
    daemon.model.respond(move |request| dearest_step(request).after(&held));
    let sessions: Vec<_> = (0..10).map(|_| daemon.session()).collect();
    let turns: Vec<_> = sessions.iter().map(|session| session.prompt("Go.")).collect();
    daemon.model.request(2);
    gate.open();

    for (session, turn) in sessions.iter().zip(&turns) {
        assert_capped(&session.wait(turn));
    }

    assert_eq!(daemon.model.requests().len(), 3);
    daemon.restart();
    assert_capped(&daemon.session().run("Go."));
    assert!(cost_of(&daemon.call("stats/get", json!({}))["total"]) <= 3.0);
}

#[test]
fn sessions_wait_for_reservations_that_turn_out_too_high() {
    let daemon = Daemon::start_with(priced(json!({"limits": {"costPerDay": 1.5}})));
    daemon.model.respond(|_| say("Cheap.").usage(100, 1));
    let sessions: Vec<_> = (0..5).map(|_| daemon.session()).collect();
    let turns: Vec<_> = sessions.iter().map(|session| session.prompt("Go.")).collect();

    for (session, turn) in sessions.iter().zip(&turns) {
        assert_eq!(session.wait(turn)["outcome"], "completed");
    }
}

#[test]
fn sub_agents_share_the_cap_of_their_turn() {
    let daemon = Daemon::start_with(priced(json!({})));
    let start =
        |reply: Reply, task| reply.call("agent", json!({"description": task, "prompt": task}));
    daemon.model.script([["a", "b", "c"].into_iter().fold(Reply::chat(), start).usage(100, 1000)]);
    daemon.model.respond(dearest_step);
    let session = daemon.session();

    let ended = session.run_with("Go.", json!({"budget": {"cost": 3}}));

    assert_capped(&ended);
    assert!(session.events("usage.added")[1]["childId"].is_string());
    assert_eq!(daemon.model.requests().len(), 3);
}

#[test]
fn a_reply_without_figures_counts_by_its_estimate() {
    let daemon = Daemon::start_with(priced(json!({})));
    daemon.model.script([say(&"word ".repeat(100)).raw_usage(Value::Null)]);
    assert!(cost_of(&daemon.session().run("Go.")["usage"]) > 0.1);
}

#[test]
fn a_cap_on_a_hosted_model_without_a_price_is_an_error() {
    // The scripted model is the proxy, so nothing leaves this machine.
    let daemon = Daemon::start_with(instance(json!({"baseUrl": "http://hosted.invalid/v1"})));
    let session = daemon.session_with(json!({"env": {"http_proxy": daemon.model.url}}));

    let ended = session.run_with("Go.", json!({"budget": {"cost": 1}}));

    assert_failed(&ended, "config", &["no known price", "`pricing`"]);
    assert!(daemon.model.requests().is_empty());
}

#[test]
fn a_cap_does_not_add_up_two_currencies() {
    let daemon = Daemon::start_with(priced(json!({"limits": {"costPerDay": 5}})));
    let session = daemon.session();
    assert_usable(&session);
    daemon.configure(instance(json!({"pricing": {"currency": "JPY"}})));

    assert_failed(&session.run("Go."), "config", &["JPY", "EUR"]);
}

#[test]
fn clearing_the_statistics_does_not_reset_the_days_cap() {
    let daemon = Daemon::start_with(priced(json!({"limits": {"costPerDay": 2}})));
    daemon.model.respond(dearest_step);
    assert_capped(&daemon.session().run("Go."));

    for _ in 0..2 {
        daemon.call("stats/clear", json!({}));
        assert_capped(&daemon.session().run("Go."));
    }

    assert_eq!(daemon.model.requests().len(), 2);
    assert_eq!(daemon.call("stats/get", json!({}))["total"]["requests"], 0);
}

#[test]
fn a_cancelled_request_is_counted_by_what_had_arrived() {
    let daemon = Daemon::start_with(priced(json!({})));
    daemon.model.script([say(&"7 bytes".repeat(100)).hang()]);
    let session = daemon.session();
    let turn = session.prompt("Go.");
    session.watch().until("assistant.delta");

    session.cancel();

    assert_has(&session.wait(&turn)["usage"], json!({"outputTokens": 200, "cost": 0.2}));
    assert_eq!(session.events("usage.added")[0]["estimated"], true);
}

#[test]
fn replies_that_keep_breaking_off_stop_at_the_cap() {
    let daemon = Daemon::start_with(priced(json!({})));
    daemon.model.respond(|request| {
        let tokens = request.body["max_tokens"].number() as usize;
        say(&"7 bytes".repeat(tokens / 2)).finish("network_error")
    });

    let ended = daemon.session().run_with("Go.", json!({"budget": {"cost": 1.5}}));

    assert_capped(&ended);
    assert!((1.49..=1.5).contains(&cost_of(&ended["usage"])), "{ended}");
}

#[test]
fn a_request_that_is_turned_away_costs_nothing() {
    let daemon = Daemon::start_with(instance(json!({"pricing": {"input": 1, "output": 1}})));
    let busy = Reply::error(529, "Overloaded").header("retry-after-ms", "1");
    let busy_late = Reply::sse([json!({"error": {"message": "Overloaded"}})]);
    daemon.model.script([busy, busy_late, say("Done.")]);
    let session = daemon.session();

    assert_eq!(session.run("Go.")["text"], "Done.");

    assert_eq!(session.events("usage.added").len(), 1);
}

#[test]
fn a_lowered_output_cap_fits_in_the_window() {
    let large = json!({"contextWindow": 30_000, "maxOutputTokens": 64_000});
    let daemon = Daemon::start_with(priced(instance(large)));
    daemon.model.script([say("Done.")]);

    daemon.session().run_with("Go.", json!({"budget": {"cost": 100}}));

    let cap = daemon.model.request(0).body["max_tokens"].number();
    assert!((20_000..30_000).contains(&cap), "{cap}");
}
