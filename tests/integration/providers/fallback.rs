use super::*;

fn limited() -> Reply {
    Reply::error(429, "Slow down").header("retry-after-ms", "1")
}

fn out_of_quota() -> Reply {
    Reply::json(429, json!({"error": {"type": "insufficient_quota", "message": "Pay up"}}))
}

/// Starts a daemon whose instance `test` falls back on `spare`, which lists it in turn.
fn with_spare(own: Value, spare_patch: Value) -> (Daemon, Model) {
    let spare = Model::start();
    let provider = patched(patched(spare.provider(), json!({"fallback": ["test"]})), spare_patch);
    let own = patched(json!({"fallback": ["spare"]}), own);
    let config = json!({"defaultProvider": "test", "providers": {"test": own, "spare": provider}});
    (Daemon::start_with(config), spare)
}

fn switches(session: &Session) -> Vec<String> {
    let notices = session.events("notice");
    let texts = notices.iter().map(|notice| notice["text"].text().to_owned());
    texts.filter(|text| text.contains("goes on with")).collect()
}

#[test]
fn the_same_turn_goes_on_with_the_fallback_and_a_later_one_goes_back() {
    for (failures, cause) in [
        (vec![out_of_quota()], "Pay up"),
        (vec![Reply::error(404, "model 'scripted' not found")], "not found"),
        (vec![limited(); 3], "Slow down"),
        (vec![Reply::error(502, "Gone").header("retry-after", "60")], "Gone"),
    ] {
        let (daemon, spare) = with_spare(json!({}), json!({}));
        daemon.model.script([shell("echo ran >> count")]);
        daemon.model.script(failures);
        spare.script([shell("true"), say("Spared.")]);
        spare.expect_rebuild();
        let session = daemon.session_with(json!({"onAsk": "allow"}));

        assert_has(&session.run("Hi."), json!({"outcome": "completed", "text": "Spared."}));

        assert_eq!(daemon.read("count"), "ran\n");
        let [notice] = &switches(&session)[..] else { panic!("{cause}") };
        assert_contains(notice, cause);
        assert_usable(&session);
    }
}

#[test]
fn a_server_that_is_not_there_or_does_not_start_is_left_for_the_fallback() {
    let (_socket, address) = deaf_address();
    for command in [Value::Null, json!(["false"])] {
        let own = json!({"baseUrl": format!("http://{address}"), "command": command});
        let (daemon, spare) = with_spare(own, json!({}));
        spare.script([say("Spared.")]);
        assert_eq!(daemon.session().run("Hi.")["text"], "Spared.");
    }
}

#[test]
fn one_rate_limit_is_retried_and_a_wrong_key_is_not_covered_up() {
    let (daemon, spare) = with_spare(json!({}), json!({}));
    daemon.model.script([limited(), say("Own."), Reply::error(401, "Who are you?")]);
    let session = daemon.session();

    assert_eq!(session.run("Hi.")["text"], "Own.");
    assert_failed(&session.run("More."), "auth", &["Who are you?"]);

    assert!(spare.requests().is_empty());
}

#[test]
fn each_model_is_tried_once_even_if_a_list_names_itself() {
    let (daemon, spare) = with_spare(json!({"fallback": ["test", "spare", "spare"]}), json!({}));
    daemon.model.script(vec![limited(); 3]);
    spare.respond(|_| limited());
    let session = daemon.session();

    assert_failed(&session.run("Hi."), "provider", &["spare", "Slow down"]);

    assert_eq!(switches(&session).len(), 1);
}

#[test]
fn if_no_fallback_serves_the_turn_waits_for_its_own_model() {
    let (daemon, spare) = with_spare(json!({}), json!({}));
    let session = daemon.session();
    assert_usable(&session);
    daemon.model.script(vec![limited(); 5]);
    daemon.model.script([say("Own.")]);
    spare.script([out_of_quota()]);
    spare.expect_rebuild();

    assert_eq!(session.run("Hi.")["text"], "Own.");

    assert_eq!(spare.requests().len(), 1);
}

#[test]
fn a_long_conversation_is_summarised_in_pieces_that_fit_a_smaller_model() {
    let (daemon, spare) = with_spare(json!({}), json!({"contextWindow": 32_000}));
    let session = daemon.session();
    for number in 0..10 {
        let filler = "word ".repeat(4000);
        daemon.model.script([say(&format!("{filler} fact-{number} {filler}"))]);
        session.run("Tell me more.");
    }
    daemon.model.script([out_of_quota()]);
    spare.expect_rebuilds(10);
    let mut replies = 0;
    spare.respond(move |_| {
        replies += 1;
        say(&format!("reply-{replies}"))
    });

    assert_eq!(session.run("Go on.")["outcome"], "completed");

    let requests = spare.requests();
    assert!(requests.iter().all(|request| request.tokens() < 32_000));
    for number in 0..10 {
        let fact = format!("fact-{number}");
        assert!(requests.iter().any(|request| request.all_text().contains(&fact)), "{fact}");
    }
    for (number, request) in requests.iter().enumerate().skip(1) {
        assert_contains(request.all_text(), &format!("reply-{number}"));
    }
}

#[test]
fn a_fallback_that_does_not_exist_is_an_error_in_the_config() {
    let daemon = Daemon::start();
    daemon.configure(instance(json!({"fallback": ["nowhere"]})));
    assert_contains(daemon.call("config/get", json!({}))["errors"].to_string(), "test.fallback");
}

#[test]
fn advice_names_no_key_that_another_model_of_an_instance_lacks() {
    let daemon = Daemon::start();
    daemon.model.script([think("Hm.").finish("length")]);

    let ended = daemon.session_with(json!({"provider": "test/other"})).run("Hi.");

    assert_failed(&ended, "provider", &["maxOutputTokens in an instance of this model's own"]);
}
