//! What the proxy lets through, and what it keeps from a command.

use super::*;

#[test]
fn a_command_reaches_the_listed_hosts_and_no_other() {
    if !can_contain() {
        return;
    }
    for_each_user(|daemon| {
        let (daemon, upstream) = (daemon.started(), Server::start());
        daemon.configure(json!({"sandbox": {"domains": ["a.test"]}}));
        let settings = json!({"onAsk": "allow", "sandbox": {"domains": ["*.b.test:81"]}});
        let session = contained(&daemon, Some(&upstream), settings);

        assert_contains(fetch(&session, "http://A.test./x?y"), "200 from outside");
        assert_contains(fetch(&session, "tunnel://c.b.test:81"), "200 from outside");
        assert_contains(fetch(&session, "http://a.test:99999"), "400 The sandbox's proxy can't");
        let reached = ["GET http://a.test/x?y", "CONNECT c.b.test:81", "GET /inner"];
        assert_eq!(upstream.seen(), reached);

        let direct = format!("direct://127.0.0.1:{}", upstream.port);
        let line = format!("python3 fetch.py http://xa.test tunnel://c.b.test:82 {direct}");
        let (output, ended) = turn(&session, shell(&line));
        assert_lacks(&output, "from outside");
        assert_contains(&output, "[The sandbox refused a connection to c.b.test:82.");
        assert_contains(&output, "--domain xa.test.");
        let mut denials: Vec<_> =
            ended["denials"].as_array().unwrap().iter().map(|denial| denial.text()).collect();
        denials.sort_unstable();
        assert_eq!(denials, ["Connect to c.b.test:82", "Connect to xa.test:80"]);
        assert_eq!(upstream.seen(), reached);
    });
}

#[test]
fn the_password_of_the_sessions_proxy_reaches_that_proxy_alone() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let settings = json!({
        "onAsk": "deny",
        "sandbox": {"domains": ["*.test"]},
        "env": {"npm_config_https_proxy": "http://me:hunter2@p.test", "FTP_PROXY": "hunter2"},
    });
    let session = contained(&daemon, Some(&upstream), settings);
    let script =
        "import urllib.request as u; u.urlopen(u.Request('http://a.test', method='TRACE'))";
    daemon.write("trace.py", script);
    daemon.write("look.sh", "env; cat /proc/$PPID/environ");
    let line = ". ./look.sh; python3 trace.py; \
        python3 fetch.py http://locked.test tunnel://locked.test:443 tunnel://a.test:443";
    let (output, _) = turn(&session, shell(line));
    let (read_only, _) = turn(&session, shell("printenv"));

    let encoded = "bWU6aHVudGVyMg==";
    for secret in ["hunter2", encoded] {
        assert_lacks(&output, secret);
        assert_lacks(&read_only, secret);
    }
    assert_contains(&output, "Error 400");
    assert_contains(&output, "locked.test:443 failed: the session's proxy answered 407");
    let requests = upstream.requests.lock();
    assert_eq!(requests.len(), 4);
    for request in requests.iter() {
        assert_eq!(request.contains(encoded), !request.starts_with("GET /inner"), "{request}");
    }
}

#[test]
fn no_proxy_is_honoured_and_a_proxy_that_cannot_be_used_is_not_bypassed() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let settings = |env| json!({"sandbox": {"domains": ["*.test"]}, "env": env});
    let session = contained(&daemon, Some(&upstream), settings(json!({"NO_PROXY": ".a.test"})));
    let output = fetch(&session, "http://x.a.test http://b.test");
    assert_contains(output, "x.a.test:80 failed: the host can't be found");
    assert_eq!(upstream.seen(), ["GET http://b.test/"]);

    let session = contained(&daemon, None, settings(json!({"all_proxy": "not a url"})));
    assert_contains(fetch(&session, "http://b.test"), "proxy variable is no URL");
}

#[test]
fn a_plain_request_keeps_its_body_and_cannot_name_another_host() {
    if !can_contain() {
        return;
    }
    let (daemon, server) = (Daemon::start(), Server::start());
    let host = format!("127.0.0.1:{}", server.port);
    let session = contained(&daemon, None, json!({"sandbox": {"domains": [server.url()]}}));
    let script = format!(
        "import urllib.request as u\n\
         headers = {{'Host': 'other.test', 'Proxy-Authorization': 'mine', 'X-Kept': 'yes'}}\n\
         print(u.urlopen(u.Request('http://{host}/up', b'payload', headers)).status)"
    );
    daemon.write("post.py", script);
    assert_contains(turn(&session, shell("python3 post.py")).0, "200");

    let request = server.requests.lock()[0].clone();
    assert!(request.starts_with("POST /up ") && request.ends_with("\r\n\r\npayload"), "{request}");
    assert_contains(&request, &format!("Host: {host}\r\n"));
    assert_contains(&request, "X-Kept: yes");
    assert_lacks(&request, "other.test");
    assert_lacks(&request, "mine");
}

#[test]
fn deny_rules_win_over_the_list() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let deny = ["web_fetch(https://a.test)", "domain(*.b.test)"];
    let settings = json!({"deny": deny, "sandbox": {"domains": ["*.test"]}});
    let session = contained(&daemon, Some(&upstream), settings);
    let output = fetch(&session, "http://a.test tunnel://x.b.test:22");
    for rule in deny {
        assert_contains(&output, &format!("The deny rule {rule} refuses this."));
    }
    let (output, _) = turn(&session, call("web_fetch", json!({"url": "http://x.b.test"})));
    assert_contains(output, "The deny rule domain(*.b.test)");
    assert!(upstream.seen().is_empty());
    assert!(session.events("notice").is_empty());

    let (output, _) = turn(&session, call("web_fetch", json!({"url": "http://c.test"})));
    assert_contains(output, "from outside");
}

#[test]
fn outside_the_mode_only_a_listed_domain_brings_the_proxy() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let settings =
        json!({"edits": "accept-edits", "onAsk": "allow", "sandbox": {"mode": "always"}});
    let session = contained(&daemon, Some(&upstream), settings);
    assert_lacks(turn(&session, shell("env; true > f")).0, "_proxy");

    session.call("session/configure", json!({"sandbox": {"domains": ["a.test"]}}));
    fetch(&session, "http://a.test http://b.test");
    assert_eq!(upstream.seen(), ["GET http://a.test/"]);
}

#[test]
fn the_flag_is_checked_and_a_refusal_names_it() {
    if !can_contain() {
        return;
    }
    let (daemon, upstream) = (Daemon::start(), Server::start());
    let session = contained(&daemon, Some(&upstream), json!({}));
    let bad = daemon.cxagent(&["run", "--domain", "https://me:pw@a.test/simple", "Go."]).exits(2);
    assert_contains(&bad.stderr, "only a whole host can be named, as a.test");
    assert_lacks(&bad.stderr, "pw");

    daemon.model.script([shell("python3 fetch.py http://a.test http://b.test"), say("Done.")]);
    let mut command = daemon.command(env!("CARGO_BIN_EXE_cxagent"));
    command.args(["run", "--resume", &session.id, "--domain", "a.test", "Go."]);
    let finished = Program::spawn(command.env("http_proxy", upstream.url())).finish();
    assert_contains(&finished.stderr, "pass --domain HOST");
    assert_eq!(upstream.seen(), ["GET http://a.test/"]);
}
