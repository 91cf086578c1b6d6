//! The web tools, against servers that each test starts.

use super::*;

fn page(media_type: &str, body: impl Into<axum::body::Bytes>) -> Reply {
    Reply::http(200).header("content-type", media_type).chunk(body)
}

fn redirect(status: u16, location: &str) -> Reply {
    Reply::http(status).header("location", location)
}

/// Serves `reply`, and returns what the model is told of it.
#[track_caller]
fn fetch(session: &Session, reply: Reply) -> String {
    let site = Model::start();
    site.route("/", reply);
    output(session, "web_fetch", json!({"url": site.url}))
}

#[test]
fn a_page_is_shown_by_its_kind() {
    let daemon = Daemon::start();
    let session = daemon.session();
    for (reply, expected) in [
        (
            page("text/html", "<h1>Title</h1><script>f()</script><p>A <b>word"),
            "# Title\n\nA **word**",
        ),
        (page("Text/HTML; charset=\"ISO-8859-1\"", &b"<p>caf\xE9"[..]), "café"),
        (page("text/html", &b"<meta charset=windows-1251><p>\xE4\xE0"[..]), "да"),
        (
            page(
                "text/html",
                &b"<meta http-equiv=Content-Type content='text/html; charset=sjis'>\x93\xFA"[..],
            ),
            "日",
        ),
        (page("text/html; charset=utf-8", "<meta charset=latin1>café"), "café"),
        (page("text/html", "<!-- <meta charset=latin1> --><meta charset=utf-16>café"), "café"),
        (
            page("application/pdf", "%PDF-1.4\n1 0 obj"),
            "[The body is a binary file (application/pdf)",
        ),
        (page("text/plain", "\u{feff}<p> stays"), "<p> stays"),
        (page("text/html", "<script>f()</script>"), "[The page has no text."),
        (page("application/pdf", "%PDF-1.4\0"), "[The body is a binary file (application/pdf)"),
        (page("image/gif", "GIF89a\x01\0\x01\0\0\0\0;"), "[An image.]"),
        (page("text/plain", "half").cut(), "half\n[The body broke off"),
        (Reply::http(404).chunk("Gone."), "HTTP 404 Not Found\nGone."),
    ] {
        let text = fetch(&session, reply);
        assert!(text.starts_with(expected), "{text}");
    }
}

#[test]
fn an_endless_body_is_cut_and_its_long_line_is_wrapped() {
    let daemon = Daemon::start();

    let text = fetch(&daemon.session(), page("text/plain", "word ".repeat(2_000_000)).hang());

    assert!((40_000..=50_000).contains(&text.len()), "{}", text.len());
    assert!(text.ends_with("[Long lines were wrapped.]\n[Only the first 5 MiB were read.]"));
}

#[test]
fn a_page_that_breaks_the_converter_is_shown_as_it_is() {
    let daemon = Daemon::start();

    let text = fetch(&daemon.session(), page("text/html", "<span>".repeat(60_000) + "deep"));

    assert!(text.starts_with("[This is the page's HTML, since") && text.contains("deep\n"));
}

#[test]
fn a_request_is_sent_as_given_and_its_reply_is_raw() {
    let (daemon, site) = (Daemon::start(), Model::start());
    let reply = Reply::http(201).header("content-type", "text/html").header("set-cookie", "a=b");
    site.route("/items", reply.chunk("<b>made</b>"));
    let url = format!("{}/items", site.url.replace("127.0.0.1", "localhost"));
    let arguments = json!({"url": url, "method": "put", "headers": {"X-Key": "k"}, "body": "[1]"});

    let text = output(&daemon.session(), "http_request", arguments);

    assert_eq!(text, "HTTP 201 Created\ncontent-type: text/html\n\n<b>made</b>");
    let sent = &site.all_requests()[0];
    assert_eq!((&*sent.method, sent.header("x-key"), &sent.body), ("PUT", Some("k"), &json!([1])));
}

#[test]
fn a_redirect_to_another_origin_is_asked_about_again() {
    for decision in ["allow", "deny"] {
        let (daemon, first, second) = (Daemon::start(), Model::start(), Model::start());
        first.route("/", redirect(302, "/moved"));
        first.route("/moved", redirect(307, &second.url));
        second.route("/", page("text/plain", "arrived"));
        let arguments = json!({"url": first.url, "headers": {"x-key": "k"}});
        daemon.model.script([call("http_request", arguments), say("Done.")]);
        let session = daemon.session_with(json!({"trust": true}));
        let mut events = session.watch();
        session.prompt("Get it.");

        session.answer(&events.until("ask.opened"), "allow");
        let ask = events.until("ask.opened");
        assert_contains(ask["summary"].text(), &second.url);
        assert_eq!((first.all_requests().len(), second.all_requests().len()), (2, 0));
        session.answer(&ask, decision);
        events.until("turn.ended");

        let told = daemon.model.last_request().last_text();
        if decision == "allow" {
            assert!(told.ends_with("arrived"), "{told}");
            assert_eq!(second.all_requests()[0].header("x-key"), None);
        } else {
            assert_contains(told, "was not followed");
            assert!(second.all_requests().is_empty());
        }
    }
}

#[test]
fn a_redirect_loop_ends() {
    let daemon = Daemon::start();

    assert_contains(fetch(&daemon.session(), redirect(302, "/")), "Gave up after 10 redirects");
}

#[test]
fn a_cancel_hangs_up() {
    let (daemon, site) = (Daemon::start(), Model::start());
    site.route("/", page("text/plain", "start").hang());
    daemon.model.script([call("web_fetch", json!({"url": site.url}))]);
    let session = daemon.session();
    let turn = session.prompt("Get it.");
    eventually("the site is asked", || !site.all_requests().is_empty());

    session.cancel();

    session.wait(&turn);
    site.all_requests()[0].until_closed();
    assert_contains(session.events("tool.finished")[0]["output"].text(), "Cancelled");
}

#[test]
fn a_local_address_is_reached_without_the_proxy() {
    let proxy = Model::start();
    let daemon = Daemon::prepare().with_env("HTTP_PROXY", &proxy.url).started();

    assert_eq!(fetch(&daemon.session(), page("text/plain", "direct")), "direct");
    assert!(proxy.all_requests().is_empty());
}

#[test]
fn the_two_specs_cost_little() {
    let daemon = Daemon::start();
    daemon.model.script([say("Hello.")]);
    daemon.session().run("Hello.");

    let request = daemon.model.last_request();
    let specs = request.body["tools"].list().iter().map(|tool| &tool["function"]);
    let web = specs.filter(|spec| ["web_fetch", "http_request"].contains(&spec["name"].text()));
    let sizes: Vec<_> = web.map(|spec| spec.to_string().len()).collect();
    assert!(sizes.len() == 2 && sizes.iter().sum::<usize>() <= 650, "{sizes:?}");
}
