//! `cxagent login chatgpt`, against a stand-in whose refresh tokens work only once.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::clouds::entries;
use super::front::{Front, daemon_behind_front};
use super::{kinds, *};

const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
const TOKEN_PATH: &str = "/api/accounts/oauth/token";

type Form = HashMap<String, String>;

struct Site {
    daemon: Daemon,
    account: Arc<Mutex<Account>>,
    _front: Front,
}

struct Account {
    /// How many pairs of tokens were given out. Only the last pair works.
    grants: u32,
    lifetime: u32,
    scope: &'static str,
    is_access_revoked: bool,
    /// The status with which the next request for tokens fails.
    next_failure: Option<u16>,
}

fn form(bytes: &[u8]) -> Form {
    form_urlencoded::parse(bytes).into_owned().collect()
}

impl Account {
    fn grant(&mut self, form: &Form) -> Reply {
        let is_valid = match form["grant_type"].as_str() {
            "refresh_token" => form["refresh_token"] == format!("refresh-{}", self.grants),
            _ => form["code"] == "the-code" && form["code_verifier"].len() >= 43,
        };
        let is_ours =
            form["client_id"] == "issued" && form["resource"] == "https://api.openai.com/v1";
        if self.next_failure.is_some() || !is_valid || !is_ours {
            return Reply::json(
                self.next_failure.take().unwrap_or(400),
                json!({"error": "not_granted"}),
            );
        }
        self.grants += 1;
        self.is_access_revoked = false;
        let tokens = json!({
            "access_token": format!("access-{}", self.grants), "refresh_token": format!("refresh-{}", self.grants),
            "expires_in": std::mem::replace(&mut self.lifetime, 3600), "scope": self.scope,
        });
        Reply::json(200, tokens)
    }

    fn respond(&self, request: &Request) -> Reply {
        let bearer = format!("Bearer access-{}", self.grants);
        if self.is_access_revoked || request.header("authorization") != Some(bearer.as_str()) {
            return Reply::error(401, "Sign in again.");
        }
        if request.body.get("max_output_tokens").is_some()
            || request.body["tools"][0]["type"] != "namespace"
        {
            return Reply::error(400, "A plan doesn't take this.");
        }
        match request.messages() {
            [_] => kinds::reply("openai", "Reading.", Some("a.txt")),
            _ => kinds::reply("openai", "Done.", None),
        }
    }
}

impl Site {
    fn start() -> Self {
        let (daemon, front) = daemon_behind_front(&["auth.openai.com", "api.openai.com"]);
        daemon.configure(
            json!({"providers": {"chatgpt": entries()["chatgpt"]}, "defaultProvider": "chatgpt"}),
        );
        daemon.write("a.txt", "alpha\n");
        let account = Account {
            grants: 0,
            lifetime: 3600,
            scope: PLAN_SCOPE,
            is_access_revoked: false,
            next_failure: None,
        };
        let account = Arc::new(Mutex::new(account));
        let (granting, responding) = (account.clone(), account.clone());
        daemon
            .model
            .route_with(TOKEN_PATH, move |request| granting.lock().grant(&form(&request.bytes)));
        daemon.model.route_with("/v1/responses", move |request| responding.lock().respond(request));
        // A request that is sent again after a 401 may come after its twin from another session.
        daemon.model.expect_rebuilds(100);
        Self { daemon: daemon.started(), account, _front: front }
    }

    /// Plays the browser, and returns what the login page was asked and how the command ended.
    fn log_in(&self) -> (Form, Finished) {
        let mut command = self.daemon.spawn_cxagent(&["login", "chatgpt"]);
        let url = command.until_stdout("\n");
        let query =
            url.trim().strip_prefix("https://auth.openai.com/api/accounts/authorize?").unwrap();
        let asked = form(query.as_bytes());
        let (address, path) =
            asked["redirect_uri"].strip_prefix("http://").unwrap().split_once('/').unwrap();
        for (state, page) in [("forged", "No such login"), (asked["state"].as_str(), "cxagent")] {
            let mut browser = TcpStream::connect(address).unwrap();
            write!(
                browser,
                "GET /{path}?code=the-code&client_id=issued&state={state} HTTP/1.1\r\n\r\n"
            )
            .unwrap();
            let mut answer = String::new();
            browser.read_to_string(&mut answer).unwrap();
            assert_contains(answer, page);
        }
        (asked, command.finish())
    }

    fn file(&self) -> PathBuf {
        self.daemon.paths.state_dir.join("logins/chatgpt.json")
    }

    fn run(&self) -> Value {
        self.daemon.session().run("Read.")
    }

    fn run_ten_at_once(&self) {
        let sessions: Vec<_> = (0..10).map(|_| self.daemon.session()).collect();
        let turns: Vec<_> = sessions.iter().map(|session| session.prompt("Read.")).collect();
        for (session, turn) in sessions.iter().zip(turns) {
            assert_has(&session.wait(&turn), json!({"outcome": "completed", "text": "Done."}));
        }
    }
}

#[test]
fn a_login_is_stored_privately_used_hidden_and_revoked() {
    let site = Site::start();
    let daemon = &site.daemon;
    assert_failed(&site.run(), "auth", &["not logged in", "cxagent login chatgpt"]);

    let (asked, finished) = site.log_in();

    assert_contains(finished.exits(0).stderr, "untried");
    assert_eq!(
        [&asked["client_id"], &asked["agent_name_hint"]],
        ["dynamic_agent_client", "cxagent"]
    );
    assert_contains(&asked["scope"], PLAN_SCOPE);
    assert_eq!(site.file().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    daemon.write("a.txt", "access-1 refresh-1\n");
    assert_eq!(site.run()["text"], "Done.");
    let request = daemon.model.last_request();
    let [.., call, result] = request.messages() else { panic!("no call and result") };
    assert_eq!(call["namespace"], request.body["tools"][0]["name"].text());
    assert_contains(result["output"].text(), "[hidden] [hidden]");

    let (again, _) = site.log_in();
    assert_eq!(
        [&again["client_id"], &again["ext_agent_host_id"]],
        ["issued", asked["ext_agent_host_id"].as_str()]
    );
    assert!(!again.contains_key("agent_name_hint"));

    daemon.model.route("/api/accounts/oauth/revoke", Reply::json(200, json!({})));
    assert_lacks(daemon.cxagent(&["logout"]).exits(0).stderr, "not revoked");
    let requests = daemon.model.all_requests();
    let revocation = requests.iter().find(|request| request.path.ends_with("/revoke")).unwrap();
    assert_eq!(form(&revocation.bytes)["token"], "refresh-2");
    assert_lacks(daemon.read(site.file()) + &daemon.log(), "refresh-");
    assert_failed(&site.run(), "auth", &["not logged in"]);
}

#[test]
fn ten_sessions_share_one_renewal() {
    let site = Site::start();
    site.account.lock().lifetime = 1;
    site.log_in().1.exits(0);

    site.run_ten_at_once();
    assert_eq!(site.account.lock().grants, 2);

    site.account.lock().is_access_revoked = true;
    site.run_ten_at_once();
    assert_eq!(site.account.lock().grants, 3);
}

#[test]
fn a_renewal_is_tried_again_unless_it_is_refused() {
    let site = Site::start();
    site.log_in().1.exits(0);
    let fail_renewal = |status| {
        let mut account = site.account.lock();
        account.is_access_revoked = true;
        account.next_failure = Some(status);
    };

    fail_renewal(500);
    assert_eq!(site.run()["text"], "Done.");
    fail_renewal(400);
    assert_failed(&site.run(), "auth", &["has ended", "cxagent login chatgpt"]);
    assert_contains(site.daemon.cxagent(&["logout", "chatgpt"]).exits(0).stderr, "not revoked");
}

#[test]
fn a_login_that_may_not_use_the_plan_is_not_stored() {
    let site = Site::start();
    site.account.lock().scope = "openid email";
    let (_, finished) = site.log_in();
    assert_ne!(finished.code, Some(0));
    assert_contains(finished.stderr, "did not let cxagent use its plan");
    assert_lacks(site.daemon.read(site.file()), "access-");
}

#[test]
fn the_tokens_go_to_no_other_server() {
    let daemon = Daemon::start();
    daemon.configure(instance(json!({"kind": "openai", "auth": "chatgpt"})));
    assert_contains(daemon.call("config/reload", json!({})).to_string(), "only to OpenAI");
}

#[test]
fn a_login_adds_one_instance_to_the_config_and_keeps_the_default() {
    let site = Site::start();
    let daemon = &site.daemon;
    let config = json!({"providers": {"own": {"kind": "mock"}}});
    daemon.write(daemon.paths.config_file(), config.to_string());

    assert_contains(site.log_in().1.exits(0).stderr, "--model chatgpt");
    assert_lacks(site.log_in().1.exits(0).stderr, "Added");

    let config = daemon.call("config/get", json!({}));
    assert_eq!(each(config["providers"].list(), "name"), json!(["chatgpt", "own"]));
    assert_eq!(config["defaultProvider"], "own");
    assert_eq!(daemon.cxagent(&["run", "--model", "chatgpt", "Read."]).exits(0).stdout, "Done.\n");
}
