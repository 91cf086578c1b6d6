//! `http` and secrets, against servers that each test starts.

use super::*;

const TOKEN: &str = "t0ken/with+signs";

#[test]
fn a_secret_reaches_the_server_and_nothing_else() {
    let (daemon, site) = (prepared().with_env("TOKEN", TOKEN).started(), Model::start());
    let session = daemon.session();
    site.route_with("/echo", |request| {
        let sent = request.header("x-key").unwrap();
        let body = format!("{sent} {} t0ken%2Fwith%2Bsigns", sent.replace('/', r"\/"));
        Reply::http(201).header("x-seen", sent).chunk(body)
    });
    let body = format!(
        r#"let key = secret("TOKEN");
        let reply = http(#{{ url: "{}/echo", method: "post", headers: #{{ "x-key": key }}, body: #{{ key: key }} }});
        for value in [key, reply.ok, reply.status, reply.body, reply.headers["x-seen"]] {{ log(value); }}
        http(#{{ url: "{0}/echo", method: "PUT", headers: #{{ "x-key": "none" }}, body: [reply.body.head(0) + key] }});"#,
        site.url
    );

    let fired =
        fire_once(&session, &format!(r#"network: [{:?}], secrets: ["TOKEN"]"#, site.url), &body);

    let hidden = "[hidden] [hidden] [hidden]";
    assert_eq!(logged(&fired), json!(["{{secret:TOKEN}}", "true", "201", hidden, "[hidden]"]));
    let requests = site.all_requests();
    assert_eq!(
        (requests[0].header("x-key"), &requests[0].body),
        (Some(TOKEN), &json!({"key": TOKEN}))
    );
    assert_eq!(requests[1].body, json!(["{{secret:TOKEN}}"]), "untrusted text can't name a secret");
    assert_lacks(format!("{fired} {:?} {}", session.log(), daemon.log()), "t0ken");
}

#[test]
fn each_automation_keeps_the_secret_of_the_client_that_armed_it() {
    let (daemon, site) = (start(), Model::start());
    let session = daemon.session();
    site.route("/", Reply::http(200).chunk("here"));
    let header = format!(r#"{EVERY_SECOND}, network: [{:?}], secrets: ["TOKEN"]"#, site.url);

    for name in ["first", "second"] {
        let headers = format!(r#"#{{ "x-name": {name:?}, "x-key": secret("TOKEN") }}"#);
        let body = format!("http(#{{ url: {:?}, headers: {headers} }});", site.url);
        write_personal(&daemon, name, &script(name, &header, &body));
        session.call("automation/arm", json!({"name": name, "env": {"TOKEN": name}}));
    }
    firing(&session, "first", 1);
    firing(&session, "second", 0);

    let requests = site.all_requests();
    assert!(requests.len() >= 3);
    for request in requests {
        assert_eq!(request.header("x-key"), request.header("x-name"));
    }
}

#[test]
fn only_listed_origins_are_reached_also_by_a_redirect() {
    let (daemon, site, other) = (start(), Model::start(), Model::start());
    let session = daemon.session();
    site.route("/away", Reply::http(302).header("location", &other.url));
    site.route("/", Reply::http(200).chunk("here"));
    let (listed, url) = (format!("network: [{:?}]", site.url), &site.url);

    for (options, reason) in [
        (format!("#{{ url: {:?} }}", other.url), "is not listed; add it to `network`"),
        (format!(r#"#{{ url: "{url}/" + text }}"#), "url can't hold untrusted text"),
        (
            format!(r#"#{{ url: "{url}", headers: #{{ a: text }} }}"#),
            "headers can't hold untrusted",
        ),
        (format!(r#"#{{ url: "{url}", headers: #{{ a: "1\r\nb: 2" }} }}"#), "is not valid"),
        (format!(r#"#{{ url: "{url}", timeout: 1 }}"#), "There is no argument `timeout`"),
        (format!("{url:?}"), "give it a map"),
    ] {
        let body = format!("let text = http(#{{ url: {url:?} }}).body; http({options});");
        assert_contains(fire_once(&session, &listed, &body)["reason"].text(), reason);
    }
    let body =
        format!(r#"let reply = http(#{{ url: "{url}/away" }}); log(reply.ok); log(reply.error);"#);
    let redirected = logged(&fire_once(&session, &listed, &body));

    assert_eq!(redirected[0], "false");
    assert_contains(redirected[1].text(), "is not listed");
    assert_eq!(other.all_requests().len(), 0);
}

#[test]
fn a_deny_rule_outweighs_the_list() {
    let (daemon, site) = (start(), Model::start());
    let session = daemon.session_with(json!({"deny": [format!("http_request({})", site.url)]}));

    let body = format!("http(#{{ url: {:?} }});", site.url);
    let fired = fire_once(&session, &format!("network: [{:?}]", site.url), &body);

    assert_contains(fired["reason"].text(), "The deny rule");
    assert_eq!(site.all_requests().len(), 0);
}

#[test]
fn a_server_that_is_down_gives_a_reply_that_says_so() {
    let (daemon, (_socket, address)) = (start(), deaf_address());
    let body = format!(
        r#"let reply = http(#{{ url: "http://{address}" }});
        log([reply.ok, reply.status, reply.error.contains("refused")]);"#
    );

    let fired = fire_once(&daemon.session(), &format!(r#"network: ["http://{address}"]"#), &body);

    assert_eq!(logged(&fired), json!(["[false,0,true]"]));
}
