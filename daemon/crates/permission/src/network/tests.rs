//! Nothing here resolves a name or connects.

use cxagent_protocol::OnAsk;

use super::*;
use crate::{Access, Policy, Verdict, judge};

fn endpoint(text: &str) -> Endpoint {
    let (host, port) = text.rsplit_once(':').unwrap();
    Endpoint { host: host.parse().unwrap(), port: port.parse().unwrap() }
}

#[test]
fn domains_as_people_write_them() {
    for (written, expected) in [
        (" Example.COM. ", "example.com"),
        ("*.example.com:8443", "*.example.com:8443"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("https://example.com/", "example.com"),
        ("http://me:secret@example.com:8081", "example.com:8081"),
        ("https://*.example.com", "*.example.com"),
        ("::1", "[::1]"),
        ("[::1]", "[::1]"),
        ("[::ffff:10.0.0.1]:80", "10.0.0.1:80"),
        ("0x7f.1", "127.0.0.1"),
        ("https://me:secret@example.com/simple", "only a whole host can be named, as example.com"),
        ("example.com/simple", "only a whole host can be named, without a path"),
        ("*", "the setting for all hosts is sandbox.network, or --network"),
        ("*.10.0.0.1", "an address has no names below it"),
        ("example.com:0", "its port is no number from 1 to 65535"),
        ("example.com:65536", "its port is no number from 1 to 65535"),
        ("a.com,b.com", "it is no host name or address"),
        ("a*.example.com", "it is no host name or address"),
        (".example.com", "it is no host name or address"),
        ("", "it is no host name or address"),
    ] {
        let found = match written.parse::<Domain>() {
            Ok(domain) => {
                assert_eq!(domain.to_string().parse::<Domain>().unwrap(), domain);
                domain.to_string()
            }
            Err(error) => error.to_string(),
        };
        assert_eq!(found, expected, "{written}");
    }
}

#[test]
fn a_domain_matches_no_look_alike() {
    for (domain, target, expected) in [
        ("a.test", "A.test.:22", true),
        ("a.test", "b.a.test:443", false),
        ("a.test", "a.test.b.test:443", false),
        ("a.test:8080", "a.test:443", false),
        ("*.a.test", "c.b.a.test:443", true),
        ("*.a.test", "a.test:443", false),
        ("*.a.test", "ba.test:443", false),
        ("localhost:80", "127.0.0.1:80", true),
        ("127.0.0.1", "[::1]:80", true),
        ("localhost", "127.0.0.53:53", false),
        ("10.0.0.1", "[::ffff:a00:1]:80", true),
    ] {
        let matches = domain.parse::<Domain>().unwrap().matches(&endpoint(target));
        assert_eq!(matches, expected, "{domain} {target}");
    }
}

#[test]
fn addresses_are_sorted_by_where_they_lead() {
    let public =
        "100.128.0.1 172.32.0.1 203.0.113.1 2001:db8::1 ::ffff:203.0.113.1 64:ff9b::cb00:7101";
    let private =
        "10.1.2.3 100.64.0.1 172.31.0.1 192.168.0.1 fd00::1 ::ffff:10.0.0.1 2002:c0a8:1::";
    let special = "0.0.0.0 127.9.9.9 169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192 \
        224.0.0.1 255.255.255.255 :: ::1 fe80::1 ff02::1 fd00:ec2::254 fd20:ce::254 64:ff9b::7f00:1";
    for (addresses, expected) in
        [(public, Reach::Public), (private, Reach::Private), (special, Reach::Special)]
    {
        for address in addresses.split(' ') {
            assert_eq!(Reach::of(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[test]
fn only_a_name_that_is_written_out_stands_for_a_private_network() {
    for (domain, address, expected) in [
        ("m.a.test", "10.0.0.1", true),
        ("m.a.test:80", "10.0.0.1", false),
        ("other.test", "10.0.0.1", false),
        ("*.a.test", "10.0.0.1", false),
        ("m.a.test", "127.0.0.1", false),
        ("m.a.test", "169.254.169.254", false),
        ("m.a.test", "fd00:ec2::254", false),
        ("127.0.0.1:443", "127.0.0.1", true),
        ("127.0.0.1:80", "127.0.0.1", false),
    ] {
        let entry: Domain = domain.parse().unwrap();
        let found = entry.vouches_for(&endpoint("m.a.test:443"), address.parse().unwrap());
        assert_eq!(found, expected, "{domain} {address}");
    }
}

#[tokio::test]
async fn the_gate_decides_on_a_connection() {
    for (settings, target, expected) in [
        ("", "a.test:443", "asks domain(a.test)"),
        ("", "a.test:22", "asks domain(a.test:22)"),
        ("", "10.0.0.1:443", "asks domain(10.0.0.1:443)"),
        ("", "169.254.169.254:80", "refused"),
        ("", "localhost:80", "refused"),
        ("list a.test", "a.test:443", "rule"),
        ("list 169.254.169.254", "169.254.169.254:80", "rule"),
        ("allow domain(*.test)", "a.test:443", "rule"),
        ("allow domain", "a.test:443", "rule"),
        ("allow domain", "10.0.0.1:443", "asks domain(10.0.0.1:443)"),
        ("allow run_shell; allow web_fetch(https://a.test)", "a.test:443", "asks domain(a.test)"),
        ("yes", "a.test:443", "unattended"),
        ("yes", "10.0.0.1:443", "unattended"),
        ("yes", "169.254.169.254:80", "refused"),
        ("nobody", "a.test:443", "unattended"),
        ("list a.test; deny domain", "a.test:443", "refused"),
        ("list a.test; deny domain(a.test)", "a.test:22", "refused"),
        ("list a.test; deny web_fetch(https://a.test)", "a.test:80", "refused"),
        ("yes; deny http_request(http://a.test:81)", "a.test:81", "refused"),
        ("list a.test; deny web_fetch(https://a.test:81)", "a.test:443", "rule"),
        ("list a.test; deny web_fetch", "a.test:443", "rule"),
        ("list a.test; read-only", "a.test:443", "refused"),
    ] {
        let mut policy = Policy::default();
        for setting in settings.split_terminator("; ") {
            match setting.split_once(' ').unwrap_or((setting, "")) {
                ("list", domain) => policy.domains.push(domain.parse().unwrap()),
                ("allow", rule) => policy.allow.push(rule.parse().unwrap()),
                ("deny", rule) => policy.deny.push(rule.parse().unwrap()),
                ("yes", _) => policy.on_ask = OnAsk::Allow,
                ("nobody", _) => policy.on_ask = OnAsk::Deny,
                _ => policy.read_only = true,
            }
        }
        let access = Access::Connect(endpoint(target));
        let env = cxagent_protocol::Variables::new().into();
        let found = match judge(policy, "run_shell", &access, &env).await {
            Verdict::Allowed(grant) => grant.by.to_string(),
            Verdict::Ask(request) => format!("asks {}", request.rules[0]),
            Verdict::Refused(_) => "refused".into(),
            Verdict::Unattended(_) => "unattended".into(),
            Verdict::Review { .. } => "review".into(),
        };
        assert_eq!(found, expected, "{settings}: {target}");
    }
}
