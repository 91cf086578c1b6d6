use super::*;

/// Has a retry come at once.
fn soon(reply: Reply) -> Reply {
    reply.header("retry-after-ms", "1")
}

fn html(status: u16) -> Reply {
    Reply::http(status).chunk("<html><head><title>Gateway</title></head><body>…</body></html>")
}

#[test]
fn a_transient_failure_is_announced_and_retried_with_the_same_body() {
    let half = || Reply::sse([]).say("Half an ans");
    for (failure, reason) in [
        (soon(Reply::error(500, "hiccup")), "hiccup"),
        (soon(Reply::error(529, "Overloaded")), "Overloaded"),
        (soon(html(502)), "an HTML page titled \"Gateway\""),
        (half().cut(), "broke off"),
        (half(), "ended in mid-reply"),
        (half().event(json!({"error": {"message": "upstream died"}})), "upstream died"),
    ] {
        let daemon = Daemon::start();
        daemon.model.script([failure, say("Whole.")]);
        let session = daemon.session();

        assert_eq!(session.run("Hi.")["text"], "Whole.");

        let [retrying] = &session.events("step.retrying")[..] else { panic!("{reason}") };
        assert_contains(retrying["reason"].text(), reason);
        assert_eq!(daemon.model.request(0).body, daemon.model.request(1).body);
        assert_eq!(session.events("assistant.message").len(), 1);
    }
}

#[test]
fn retries_end_and_say_why() {
    let daemon = Daemon::start();
    daemon.model.script(vec![soon(html(502)); 5]);
    let session = daemon.session();

    let ended = session.run("Hi.");

    assert_failed(&ended, "provider", &["502", "an HTML page"]);
    assert_lacks(ended.to_string(), "<html>");
    assert_has(&json!(session.events("step.retrying")), json!(vec![json!({"delayMs": 1}); 4]));
    assert_usable(&session);
}

#[test]
fn a_final_error_fails_at_once_with_the_cause_and_the_fix() {
    let daemon = Daemon::start();
    let quota = json!({"error": {"type": "insufficient_quota", "message": "Pay up"}});
    let elsewhere = Model::start();
    let endless_line =
        (0..20).fold(Reply::sse([]).chunk("data: "), |reply, _| reply.chunk(vec![b'x'; 1 << 20]));
    for (failure, kind, parts) in [
        (Reply::error(401, "Who are you?"), "auth", ["Who are you?", "set providers.test.apiKey"]),
        (Reply::json(429, quota), "quota", ["Pay up", "Add credit"]),
        (
            Reply::error(429, "Slow down").header("retry-after", "3600"),
            "provider",
            ["Slow down", "in 3600s"],
        ),
        (
            Reply::error(404, "model 'scripted' not found"),
            "config",
            ["not found", "providers.test.model"],
        ),
        (
            Reply::error(400, "x does not support tools"),
            "config",
            ["support tools", "providers.test.model"],
        ),
        (
            Reply::error(500, "Jinja: roles must alternate"),
            "provider",
            ["must alternate", "dumpRequests"],
        ),
        (html(404), "config", ["/v1/chat/completions", "providers.test.baseUrl"]),
        (html(200), "config", ["an HTML page", "providers.test.baseUrl"]),
        (
            Reply::http(307).header("location", &elsewhere.url),
            "config",
            ["redirects", "providers.test.baseUrl"],
        ),
        (endless_line.hang(), "provider", ["a line that is too long", "providers.test.baseUrl"]),
    ] {
        daemon.model.script([failure]);
        let session = daemon.session();

        assert_failed(&session.run("Hi."), kind, &parts);

        assert_eq!(session.events("step.retrying"), [] as [Value; 0]);
        daemon.model.last_request().until_closed();
        assert_usable(&session);
    }
    assert!(elsewhere.all_requests().is_empty());
}

#[test]
fn a_silent_server_times_out_before_or_after_its_headers() {
    let daemon = Daemon::start_with(instance(json!({"idleTimeoutMs": 1000})));
    daemon.model.script([say("Never.").after(&Gate::default()), say("Half").hang()]);
    let session = daemon.session();

    assert_failed(
        &session.run("Hi."),
        "provider",
        &["sent nothing", "providers.test.idleTimeoutMs"],
    );

    let requests = daemon.model.requests();
    assert_eq!(requests.len(), 2);
    for request in &requests {
        request.until_closed();
    }
    daemon.configure(instance(json!({"idleTimeoutMs": null})));
    assert_usable(&session);
}

#[test]
fn a_server_that_goes_quiet_after_its_stop_reason_has_answered() {
    let daemon = Daemon::start();
    let stop = json!({"choices": [{"delta": {"content": "All."}, "finish_reason": "stop"}]});
    daemon.model.script([Reply::sse([stop]).hang()]);
    assert_has(&daemon.session().run("Hi."), json!({"outcome": "completed", "text": "All."}));
}

#[test]
fn a_refused_connection_names_the_address() {
    let (_socket, address) = deaf_address();
    let daemon = Daemon::start_with(instance(json!({"baseUrl": format!("http://{address}")})));
    let session = daemon.session();

    assert_failed(&session.run("Hi."), "provider", &[&address, "Start the server"]);

    daemon.configure(instance(daemon.model.provider()));
    assert_usable(&session);
}

#[test]
fn a_prompt_that_the_server_finds_too_large_fails_after_few_requests() {
    let daemon = Daemon::start();
    let overflow =
        json!({"error": {"type": "exceed_context_size_error", "message": "9 > 8 tokens"}});
    daemon.model.respond(move |_| Reply::json(400, overflow.clone()));
    let session = daemon.session();

    assert_failed(&session.run("Hi."), "context", &[]);

    assert!(daemon.model.requests().len() <= 3);
    assert_usable(&session);
}

#[test]
fn reasoning_that_the_provider_no_longer_accepts_is_left_out() {
    let daemon = Daemon::start();
    let stale = Reply::error(400, "This thinking is bound to a different conversation");
    daemon.model.script([think("Old thought.").say("One."), stale, say("Two.")]);
    daemon.model.expect_rebuild();
    let session = daemon.session();
    session.run("Hi.");

    assert_eq!(session.run("More.")["text"], "Two.");

    assert_contains(daemon.model.request(1).body.to_string(), "Old thought.");
    assert_lacks(daemon.model.request(2).body.to_string(), "Old thought.");
}

#[test]
fn a_cancel_ends_the_wait_for_a_retry() {
    let daemon = Daemon::start();
    daemon.model.script([Reply::error(500, "hiccup").header("retry-after", "100")]);
    let session = daemon.session();
    let turn = session.prompt("Hi.");
    assert_eq!(session.watch().until("step.retrying")["delayMs"], 100_000);

    session.cancel();

    assert_eq!(session.wait(&turn)["outcome"], "cancelled");
    assert_usable(&session);
}
