//! Whose `localhost` a command and the web tools get.

use super::*;

fn web_fetch(session: &Session, url: &str) -> String {
    turn(session, call("web_fetch", json!({"url": url}))).0
}

#[test]
fn each_session_has_its_own_port_3000_for_commands_and_web_tools() {
    if !can_contain() {
        return;
    }
    for_each_user(|daemon| {
        let daemon = daemon.started();
        let sessions = [("127.0.0.1", "first"), ("0.0.0.0", "second")].map(|(address, text)| {
            let session = contained(&daemon, None, json!({"onAsk": "deny"}));
            start_dev_server(&session, address, text);
            (session, text)
        });
        for (session, text) in &sessions {
            let output = fetch(session, "http://localhost:3000 http://0.0.0.0:3000");
            assert_eq!(output.trim(), format!("200 {text}\n200 {text}"));
            assert_eq!(web_fetch(session, "http://localhost:3000").trim(), *text);
        }
    });
}

#[test]
fn the_machines_loopback_is_reached_only_where_it_is_listed() {
    if !can_contain() {
        return;
    }
    for_each_user(|daemon| {
        let (daemon, listed, other) = (daemon.started(), Server::start(), Server::start());
        let domains = [format!("localhost:{}", listed.port)];
        let allow = [format!("web_fetch({})", other.url())];
        let settings = json!({"onAsk": "allow", "allow": allow, "sandbox": {"domains": domains}});
        let session = contained(&daemon, None, settings);
        let hosts = ["127.0.0.1", "a.localhost", "0.0.0.0", "[::ffff:127.0.0.1]", "2130706433"];
        let urls = hosts.map(|host| format!("http://{host}:{}", other.port));
        for url in &urls {
            assert_contains(web_fetch(&session, url), "a loopback of its own");
        }
        let tunnel = format!("tunnel://localhost:{}", other.port);
        fetch(&session, &format!("'{}' {tunnel}", urls.join("' '")));
        assert!(other.seen().is_empty());

        assert_contains(fetch(&session, &listed.url()), "200 from outside");
        assert_contains(web_fetch(&session, &listed.url()), "from outside");
        start_dev_server(&session, "127.0.0.1", "own");
        assert_contains(fetch(&session, "http://localhost:3000"), "200 own");
    });
}

#[test]
fn a_redirect_to_the_loopback_stays_in_the_session() {
    if !can_contain() {
        return;
    }
    let (daemon, server) = (Daemon::start(), Server::start());
    let site = Model::start();
    site.route("/away", Reply::http(302).header("location", &server.url()));
    let session = contained(&daemon, None, json!({"sandbox": {"domains": [site.url]}}));
    assert_contains(web_fetch(&session, &format!("{}/away", site.url)), "a loopback of its own");
    assert!(server.seen().is_empty());
}

#[test]
fn with_the_whole_network_localhost_is_the_machines_and_the_web_tools_ask() {
    if !can_contain() {
        return;
    }
    let (daemon, server) = (Daemon::start(), Server::start());
    let session = contained(&daemon, None, json!({"onAsk": "deny", "sandbox": {"network": true}}));
    assert_contains(fetch(&session, &server.url()), "200 from outside");
    assert_contains(web_fetch(&session, &server.url()), "nobody can be asked");
}

#[test]
fn a_sub_agent_has_the_loopback_and_the_hosts_of_its_parent() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let settings = json!({"onAsk": "deny", "sandbox": {"domains": ["a.test"]}});
    let session = contained(&daemon, Some(&upstream), settings);
    start_dev_server(&session, "127.0.0.1", "parent");
    daemon.model.script([
        call("agent", json!({"description": "Fetch", "prompt": "Fetch."})),
        shell("python3 fetch.py http://localhost:3000 http://a.test http://b.test > got"),
        say("Fetched."),
        say("Done."),
    ]);
    assert_eq!(session.run("Go.")["denials"], json!(["Connect to b.test:80"]));
    assert!(daemon.read("got").starts_with("200 parent\n200 from outside\n403"));
}
