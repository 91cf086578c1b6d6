//! JSON-RPC on the socket: what a client may send, and what bad input gets.

use std::io::Write;
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use cxagent_protocol::MAX_LINE_BYTES;

use crate::support::*;

fn status_request(id: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "daemon/status"})
}

#[test]
fn initialize_agrees_on_version_one_and_names_the_daemon() {
    let daemon = Daemon::start();
    let mut client = daemon.connect();

    let wrong = client.refused("initialize", json!({"protocolVersion": 99, "fromTheFuture": true}));
    let right = client.call("initialize", json!({"protocolVersion": 1, "fromTheFuture": true}));

    assert_eq!((wrong.code, wrong.data), (-32006, json!({"supported": [1]})));
    let about = json!({"version": env!("CARGO_PKG_VERSION"), "pid": daemon.pid()});
    assert_has(&right, json!({"protocolVersion": 1, "daemon": about}));
    let status = client.call("daemon/status", json!({"fromTheFuture": true}));
    assert_has(&status, about);
    assert_has(&status, json!({"socket": daemon.paths.socket, "warnings": []}));
}

#[test]
fn discover_gives_the_published_document_and_each_of_its_methods_is_served() {
    let daemon = Daemon::start();
    let published: Value =
        serde_json::from_str(include_str!("../../protocol/openrpc.json")).unwrap();
    let mut client = daemon.connect();

    assert!(
        client.call("rpc.discover", json!({})) == published,
        "rpc.discover differs from openrpc.json"
    );

    let mut methods: Vec<_> =
        published["methods"].list().iter().map(|method| method["name"].text()).collect();
    let initialized = client.call("initialize", json!({"protocolVersion": 1}));
    let mut capabilities: Vec<_> =
        initialized["capabilities"].list().iter().map(Json::text).collect();
    methods.sort_unstable();
    capabilities.sort_unstable();
    assert_eq!(capabilities, methods);
    for method in methods {
        // These parameters are wrong for every method that would do something.
        let reply = client.try_call(method, json!({"whenIdle": "wrong"}));
        assert!(!reply.is_err_and(|error| error.code == -32601), "{method} is not served");
    }
}

#[test]
fn bad_lines_get_an_error_and_the_connection_goes_on() {
    let daemon = Daemon::start();
    let mut client = daemon.connect();
    let deep = "[".repeat(100_000);
    let cases: [(&[u8], i64, Value); 12] = [
        (b"not json", -32700, Value::Null),
        (br#"{"jsonrpc":"2.0","id":1,"method":"daemon/st"#, -32700, Value::Null),
        (b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"\xff\"}", -32700, Value::Null),
        (deep.as_bytes(), -32700, Value::Null),
        (b"[]", -32600, Value::Null),
        (b"42", -32600, Value::Null),
        (br#"{"id":2,"method":"daemon/status"}"#, -32600, json!(2)),
        (br#"{"jsonrpc":"2.0","id":3}"#, -32600, json!(3)),
        (br#"{"jsonrpc":"2.0","id":4,"method":"session/nothing"}"#, -32601, json!(4)),
        (br#"{"jsonrpc":"2.0","id":5,"method":"session/get"}"#, -32602, json!(5)),
        (
            br#"{"jsonrpc":"2.0","id":6,"method":"session/get","params":{"sessionId":7}}"#,
            -32602,
            json!(6),
        ),
        (br#"{"jsonrpc":"2.0","id":7,"method":"session/get","params":"a"}"#, -32602, json!(7)),
    ];
    for (line, code, id) in cases {
        client.send_line(line);

        assert_has(&client.receive(), json!({"jsonrpc": "2.0", "id": id, "error": {"code": code}}));
    }
    assert_eq!(client.call("daemon/status", json!({}))["pid"], json!(daemon.pid()));
}

#[test]
fn every_id_gets_a_reply() {
    let daemon = Daemon::start();
    let mut client = daemon.connect();
    for id in [json!(0), json!(u64::MAX), json!("é\"\n"), json!(""), Value::Null] {
        client.send_line(status_request(id.clone()).to_string());

        assert_has(&client.receive(), json!({"id": id, "result": {"pid": daemon.pid()}}));
    }
    for odd in [json!(-1), json!(1.5), json!(true), json!({"a": 1}), json!([1])] {
        client.send_line(status_request(odd.clone()).to_string());

        let reply = client.receive();
        assert!(reply["id"] == odd || reply["error"]["code"] == -32600, "{reply}");
    }
}

#[test]
fn lines_may_come_as_people_and_shells_write_them() {
    let daemon = Daemon::start();
    let mut client = daemon.connect();
    let request = status_request(json!(1));
    let null_params = r#"{"jsonrpc":"2.0","id":1,"method":"session/list","params":null}"#;
    for line in [format!("\n \r\n{request}"), format!("  {request}\r"), null_params.into()] {
        for byte in line.bytes().chain([b'\n']) {
            client.socket().write_all(&[byte]).unwrap();
        }

        assert_has(&client.receive(), json!({"id": 1, "error": null}));
    }
}

#[test]
fn a_notification_takes_effect_and_gets_no_reply() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let mut client = daemon.connect();
    let rename = session.params(json!({"name": "quiet"}));

    client.send_line(json!({"jsonrpc": "2.0", "method": "session/nothing"}).to_string());
    client.send_line(
        json!({"jsonrpc": "2.0", "method": "session/configure", "params": rename}).to_string(),
    );

    eventually("it is renamed", || session.get()["name"] == "quiet");
    client.socket().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.receive_line(), None);
}

#[test]
fn a_batch_gets_one_list_of_replies_and_its_changes_keep_their_order() {
    let daemon = Daemon::start();
    daemon.model.script([say("Done.")]);
    let request = |id, method, params| json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
    let mut client = daemon.connect();
    let batch = json!([
        request(1, "session/create", json!({"cwd": daemon.workspace, "name": "batch"})),
        request(2, "session/prompt", json!({"sessionId": "batch", "text": "Go."})),
        request(3, "session/wait", json!({"sessionId": "batch"})),
        {"jsonrpc": "2.0", "method": "daemon/status"},
        request(4, "session/nothing", json!({})),
        "no request",
    ]);

    client.send_line(batch.to_string());

    assert_has(
        &client.receive(),
        json!([
            {"id": 1, "result": {"name": "batch"}},
            {"id": 2, "result": {"queued": false}},
            {"id": 3, "result": {"text": "Done."}},
            {"id": 4, "error": {"code": -32601}},
            {"id": null, "error": {"code": -32600}},
        ]),
    );
}

#[test]
fn an_oversized_line_is_refused_and_one_at_the_limit_is_not() {
    let daemon = Daemon::start();
    let mut client = daemon.connect();
    let request = status_request(json!(1)).to_string();
    let padded = |length: usize| request.clone() + &" ".repeat(length - request.len());

    client.send_line(padded(MAX_LINE_BYTES + 1));
    let refusal = client.receive();
    client.send_line(padded(MAX_LINE_BYTES));

    assert_eq!(refusal["error"]["code"], -32008);
    assert_contains(refusal["error"]["message"].text(), "32 MiB");
    assert_has(&client.receive(), json!({"id": 1, "error": null}));
}

#[test]
fn a_client_that_closes_its_write_side_still_gets_replies_and_events() {
    let daemon = Daemon::start();
    let (session, gate) = (daemon.session(), Gate::default());
    session.start_held("Go.", &gate);
    let (mut watch, mut waiter) = (session.watch(), daemon.connect());
    let wait = json!({"jsonrpc": "2.0", "id": 1, "method": "session/wait", "params": session.params(json!({}))});

    // As from `printf`, the last line has no line end.
    waiter.socket().write_all(wait.to_string().as_bytes()).unwrap();
    waiter.socket().shutdown(Shutdown::Write).unwrap();
    watch.client.socket().shutdown(Shutdown::Write).unwrap();
    session.get();
    gate.open();

    assert_eq!(waiter.reply(1).unwrap(), watch.until("turn.ended"));
    assert_eq!(waiter.receive_line(), None, "with nothing left to send, the daemon hangs up");
    drop(watch);
    eventually("the subscription is gone", || session.get()["clients"] == 0);
}

#[test]
fn pending_waits_block_no_other_call() {
    let daemon = Daemon::start();
    let session = daemon.session();
    session.start_hanging("Go.");
    let mut client = daemon.connect();

    let waits: Vec<_> =
        (0..300).map(|_| client.send("session/wait", session.params(json!({})))).collect();
    client.call("session/cancel", session.params(json!({})));

    for wait in waits {
        assert_eq!(client.reply(wait).unwrap()["outcome"], "cancelled");
    }
}

#[test]
fn a_flood_of_requests_meets_back_pressure_and_harms_nobody() {
    let daemon = Daemon::start();
    let mut flooder = daemon.connect();
    let line = format!("{}\n", status_request(json!(1)));
    flooder.socket().set_write_timeout(Some(std::time::Duration::from_millis(200))).unwrap();

    let limit = 200_000;
    let sent =
        (0..limit).take_while(|_| flooder.socket().write_all(line.as_bytes()).is_ok()).count();

    assert!(sent < limit, "the daemon reads on although none of its replies is read");
    daemon.model.script([say("Unharmed.")]);
    assert_eq!(daemon.session().run("Go.")["text"], "Unharmed.");
    for _ in 0..sent {
        assert_eq!(flooder.receive()["id"], 1);
    }
}

#[test]
fn unicode_line_separators_are_escaped() {
    let daemon = Daemon::start();
    let text = "one\u{2028}two\u{2029}three";
    daemon.model.script([say(text)]);
    let session = daemon.session();
    assert_eq!(session.run(text)["text"], text);

    for method in ["session/wait", "session/events", "session/subscribe"] {
        let mut client = daemon.connect();
        client.send(method, session.params(json!({})));

        let line = std::iter::from_fn(|| client.receive_line())
            .find(|line| line.contains("three"))
            .unwrap();
        assert!(line.is_ascii(), "{line}");
    }
}

#[test]
fn only_the_owner_can_reach_the_socket() {
    let daemon = Daemon::start();
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;

    assert_eq!(mode(&daemon.paths.socket), 0o600);
    assert_eq!(mode(daemon.paths.socket.parent().unwrap()), 0o700);
}

#[test]
fn a_client_past_the_limit_is_told_so_and_the_others_work_on() {
    let daemon = Daemon::start();
    daemon.set_limit("--nofile=64:");
    let served = || {
        let mut client = daemon.connect();
        client.try_call("daemon/status", json!({})).map(|_| client)
    };
    let mut clients: Vec<_> = std::iter::from_fn(|| served().ok()).take(64).collect();

    let mut surplus = daemon.connect();
    let refusal = surplus.refused("initialize", json!({"protocolVersion": 1}));

    assert_eq!(refusal.code, -32008);
    assert_contains(refusal.message, "at most 16 clients");
    assert_eq!(surplus.receive_line(), None);
    clients[0].call("session/create", json!({"cwd": daemon.workspace}));
}

#[test]
fn a_turn_past_the_limit_is_refused_until_another_ends() {
    let daemon = Daemon::start();
    daemon.set_limit("--nofile=64:");
    let running = [(); 4].map(|()| daemon.session());
    running.iter().for_each(|session| drop(session.start_hanging("Work.")));
    let surplus = daemon.session();

    let refusal = surplus.refused("session/prompt", json!({"text": "Me too."}));

    assert_eq!(refusal.code, -32008);
    assert_contains(refusal.message, "at most 4 running sessions");
    assert_eq!(running[0].call("session/prompt", json!({"text": "Next."}))["queued"], true);
    running[0].cancel();
    daemon.model.respond(|_| say("Done."));
    let accepted =
        || daemon.connect().try_call("session/prompt", surplus.params(json!({"text": "Me too."})));
    eventually("a turn is accepted", || accepted().is_ok());
}
