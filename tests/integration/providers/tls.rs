//! Proxies and certificates, over real TLS.

use super::front::{Front, Signer};
use super::*;

fn run(daemon: &Daemon, base_url: &str, env: Value) -> Value {
    daemon.configure(instance(json!({"baseUrl": base_url})));
    daemon.model.respond(|_| say("Hello."));
    daemon.session_with(json!({"env": env})).run("Hi.")
}

#[test]
fn a_trusted_certificate_works_whether_a_ca_signed_it_or_it_signs_itself() {
    let daemon = Daemon::start();
    for signer in [Signer::Ca, Signer::Itself] {
        let front = Front::start(&daemon.model, "IP:127.0.0.1", signer);
        let url = format!("https://{}", front.address);
        assert_eq!(run(&daemon, &url, json!({"SSL_CERT_FILE": front.trusted}))["text"], "Hello.");
    }
}

#[test]
fn a_ca_file_may_have_a_byte_order_mark() {
    let daemon = Daemon::start();
    let front = Front::start(&daemon.model, "IP:127.0.0.1", Signer::Ca);
    let url = format!("https://{}", front.address);
    let marked = format!("\u{feff}{}", std::fs::read_to_string(&front.trusted).unwrap());
    let file = daemon.write("certs/ca.pem", marked.replace('\n', "\r\n"));
    let bundle = daemon.write("bundle.pem", format!("# Ours\n{marked}"));
    for env in [
        json!({"SSL_CERT_FILE": file}),
        json!({"SSL_CERT_FILE": bundle}),
        json!({"SSL_CERT_DIR": file.parent()}),
    ] {
        assert_eq!(run(&daemon, &url, env.clone())["text"], "Hello.", "{env}");
    }
}

#[test]
fn a_certificate_that_is_not_trusted_or_is_for_another_host_gets_no_request() {
    std::thread::scope(|scope| {
        for (signer, names, is_trusted, advice) in [
            (Signer::Ca, "IP:127.0.0.1", false, "SSL_CERT_FILE"),
            (Signer::Itself, "IP:127.0.0.1", false, "SSL_CERT_FILE"),
            (Signer::Itself, "DNS:other.test", true, "subjectAltName"),
        ] {
            scope.spawn(move || {
                let daemon = Daemon::start();
                let front = Front::start(&daemon.model, names, signer);
                let other = Front::start(&daemon.model, names, Signer::Itself);
                let file = if is_trusted { &front.trusted } else { &other.trusted };
                let url = format!("https://{}", front.address);

                let ended = run(&daemon, &url, json!({"SSL_CERT_FILE": file}));

                assert_contains(ended["error"]["message"].text(), advice);
                assert!(daemon.model.all_requests().is_empty());
            });
        }
    });
}

#[test]
fn requests_go_through_a_socks_proxy() {
    let daemon = Daemon::start();
    let front = Front::start(&daemon.model, "DNS:model.test", Signer::Ca);
    for scheme in ["socks5h", "socks"] {
        let proxy = format!("{scheme}://{}", front.address);
        let env = json!({"ALL_PROXY": proxy, "SSL_CERT_FILE": front.trusted});
        assert_eq!(run(&daemon, "https://model.test", env)["text"], "Hello.");
    }
}

#[test]
fn a_proxy_that_is_down_is_not_taken_for_a_stopped_server() {
    let (_socket, address) = deaf_address();
    let env = json!({"ALL_PROXY": format!("socks5h://{address}")});
    let ended = run(&Daemon::start(), "http://model.test", env);
    assert_contains(ended["error"]["message"].text(), "Check the proxy");
}
