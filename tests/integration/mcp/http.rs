//! Servers over HTTP, and logins to them.

use std::io::{self, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use super::*;

const FETCH: &str = "import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read())";

/// A daemon whose server `s` is a running `web.py`. The daemon's proxy would refuse it.
struct Site {
    daemon: Daemon,
    origin: String,
    _server: Program,
    _proxy: tokio::net::TcpSocket,
}

impl Site {
    fn start(quirks: &[&str]) -> Self {
        let (daemon, (_proxy, proxy)) = (Daemon::prepare(), deaf_address());
        let mut command = daemon.command("python3");
        let server = Program::spawn(
            command.args(["-BS", &format!("{FOLDER}/web.py"), "s.log"]).args(quirks),
        );
        let origin = server.until_stdout("\n").trim().to_owned();
        let s = json!({"url": format!("{origin}/mcp"), "headers": {"X-Team": "${TEAM}"}});
        daemon.configure(json!({"mcp": {"s": s}}));
        let browser = daemon.write("browser.py", FETCH);
        let daemon = (daemon.with_env("TEAM", "blue"))
            .with_env(
                "BROWSER",
                format!("no-such-browser:env -u HTTP_PROXY python3 -IS {}", browser.display()),
            )
            .with_env("HTTP_PROXY", format!("http://{proxy}"));
        Self { daemon: daemon.started(), origin, _server: server, _proxy }
    }

    fn visit(&self, url: &str) -> Finished {
        let mut browser = self.daemon.command("python3");
        Program::spawn(browser.env_remove("HTTP_PROXY").args(["-ISc", FETCH, url])).finish()
    }

    /// Has the server forget its sessions and access tokens.
    fn forget(&self, query: &str) {
        let mut stream = TcpStream::connect(self.origin.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream.write_all(format!("GET /forget?{query} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        assert_contains(io::read_to_string(stream).unwrap(), " 200 OK");
    }

    fn mcp(&self, args: &[&str]) -> Finished {
        self.daemon.cxagent(&[&["mcp"], args].concat())
    }

    fn count(&self, method: &str) -> usize {
        noted(&self.daemon, "s", method).len()
    }
}

#[test]
fn both_eras_work_with_headers_and_outlast_a_lost_session() {
    let kinds = [("old", "2025-06-18"), ("sloppy", "2025-06-18"), ("modern", "2026-07-28")];
    for (quirk, revision) in kinds {
        let site = Site::start(&[quirk]);
        let session = site.daemon.session();

        let [first] = results(&session, [("s_echo", json!({}))]);
        site.forget("");
        // This one is answered by a stream of events.
        let [second] = results(&session, [("s_grow", json!({}))]);

        assert_eq!(each([&first, &second], "output"), json!(["{}", "{}"]));
        assert_eq!(info(&site.daemon, "s")["protocolVersion"], revision);
        assert_eq!(each(&noted(&site.daemon, "s", "tools/call"), "team"), json!(["blue", "blue"]));
    }
}

#[test]
fn broken_addresses_are_listed_with_their_reasons() {
    let site = Site::start(&[]);
    for (name, reason) in [
        ("page", "with text/html, not with MCP; check its url"),
        ("junk", "its answer can't be used"),
        ("moved", "HTTP 301 Moved Permanently; give its new address"),
        ("closed", "HTTP 403 Forbidden: Members only"),
        ("sse", "not for the older /sse"),
        ("down", "HTTP 503"),
        ("flood", "flooded"),
    ] {
        let server = json!({"url": format!("{}/{name}", site.origin), "timeoutMs": 60_000});
        site.daemon.configure(json!({"mcp": {name: server}}));
        assert_contains(info(&site.daemon, name)["reason"].text(), reason);
    }
    assert_eq!(info(&site.daemon, "s")["status"], "ready");
    // It is greeted once for each era.
    eventually("the floods are no longer read", || site.count("hung-up") == 2);
}

#[test]
fn a_flood_or_a_huge_answer_fails_only_its_call() {
    let site = Site::start(&[]);
    let big = ("s_big", json!({"line": "x", "times": 17 << 20}));
    let (flood, echo) = (("s_echo", json!({"flood": true})), ("s_echo", json!({})));

    let [huge, flooded, after] = results(&site.daemon.session(), [big, flood, echo]);

    assert_contains(huge["output"].text(), "its answer is over 16 MiB");
    assert_contains(flooded["output"].text(), "flooded");
    assert_eq!(after["output"], "{}");
    eventually("the flood is no longer read", || site.count("hung-up") == 1);
}

#[test]
fn a_login_is_stored_privately_refreshed_and_removed() {
    let site = Site::start(&["oauth"]);
    let daemon = &site.daemon;
    assert_contains(site.mcp(&[]).exits(0).stdout, "s\tneeds-login\t0\tit needs a login; run");

    let login = site.mcp(&["login", "s"]).exits(0);

    assert!(login.stdout.starts_with(&format!("{}/authorize?", site.origin)), "{}", login.stdout);
    assert_eq!(results(&daemon.session(), [("s_echo", json!({}))])[0]["output"], "{}");
    let files = || std::fs::read_dir(daemon.paths.state_dir.join("mcp-tokens")).unwrap().flatten();
    let modes = files().map(|file| file.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600]);

    // Each refresh needs the client's secret, and the token that the last one gave.
    for refreshes in 1..=2 {
        daemon.restart();
        site.forget("");
        site.mcp(&["call", "s", "echo"]).exits(0);
        assert_eq!(site.count("refresh_token"), refreshes);
    }
    assert_lacks(daemon.log(), "access-");

    site.forget("everything=1");
    assert_contains(site.mcp(&["call", "s", "echo"]).exits(1).stderr, "cxagent mcp login s");
    site.mcp(&["login", "s"]).exits(0);
    site.mcp(&["call", "s", "echo"]).exits(0);
    site.mcp(&["logout", "s"]).exits(0);
    assert_eq!((files().count(), info(daemon, "s")["status"].text()), (0, "needs-login"));
}

#[test]
fn a_further_scope_takes_a_login_that_keeps_the_others() {
    let site = Site::start(&["oauth", "modern"]);
    site.daemon.configure(json!({"mcp": {"s": {
        "oauth": {"clientId": "the-client", "clientSecret": "the-secret", "issuer": site.origin},
    }}}));
    site.mcp(&["login", "s"]).exits(0);

    assert_contains(site.mcp(&["call", "s", "grow"]).exits(1).stderr, "needs a login");
    site.mcp(&["call", "s", "echo"]).exits(0);
    site.mcp(&["login", "s"]).exits(0);

    site.mcp(&["call", "s", "grow"]).exits(0);
    assert_eq!(
        each(&noted(&site.daemon, "s", "authorize"), "scope"),
        json!(["read", "read write"])
    );
    assert_eq!(site.count("register"), 0);
}

#[test]
fn the_slash_command_logs_in_and_a_stray_request_does_not_end_that() {
    let site = Site::start(&["oauth"]);
    let session = site.daemon.session();
    assert!(offered(&session).is_empty());
    assert_contains(notices(&session), "MCP server s: it needs a login");

    let url = session.command("/mcp login s")["data"]["url"].text().to_owned();
    let port = url.split_once("redirect_uri=http%3A%2F%2F127.0.0.1%3A").unwrap().1;
    let port = port.split_once('%').unwrap().0;
    let stray = site.visit(&format!("http://127.0.0.1:{port}/callback?code=1&state=other"));
    assert_contains(stray.stderr, "404");
    assert_contains(site.visit(&url).stdout, "cxagent is logged in");

    session.watch().until_match(|event| event["text"] == "Logged in to s.");
    site.daemon.model.expect_rebuild();
    assert!(!offered(&session).is_empty());
}

#[test]
fn what_spoils_a_login_is_named() {
    let site = Site::start(&["oauth", "refusing"]);
    assert_contains(site.mcp(&["login", "s"]).exits(1).stderr, "the server answered access_denied");

    site.daemon.configure(json!({"mcp": {"s": {"headers": {"Authorization": "Bearer wrong"}}}}));
    assert_contains(site.mcp(&[]).stdout, "failed\t0\tit refused the Authorization header");
    assert_contains(site.mcp(&["login", "s"]).exits(2).stderr, "has an Authorization header");
}
