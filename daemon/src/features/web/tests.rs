//! URLs, addresses, redirects and conversion. Nothing here connects to anything but its own listener.

use std::io;
use std::net::TcpListener;

use cxagent_core::tool::Arguments;
use cxagent_protocol::Variables;
use reqwest::StatusCode;
use serde_json::{Value, json};

use super::request::Request;
use super::tools::{FETCH, REQUEST};
use super::{address, exchange, markdown};
use crate::features::files::testing::{Fixture, call};

fn request(arguments: Value) -> Result<Request, String> {
    let arguments = Arguments::check("tool", REQUEST.parameters, arguments.as_object().unwrap())?;
    Ok(Request::new(&arguments)?)
}

#[test]
fn urls_as_models_write_them() {
    for (written, expected) in [
        (" HTTPS://Example.com/a b ", "https://example.com/a%20b"),
        ("example.com/page", "https://example.com/page"),
        ("example.com:80", "https://example.com:80/"),
        ("localhost:3000/api", "http://localhost:3000/api"),
        ("http://0x7f.1", "http://127.0.0.1/"),
        ("file:///notes", "Only http and https"),
        ("https://example.com@other.example", "can't hold a user name"),
        ("/notes", "`url` is not a URL"),
        ("", "`url` is not a URL"),
    ] {
        let found = match request(json!({"url": written})) {
            Ok(request) => request.url.to_string(),
            Err(error) => error,
        };
        assert!(found.contains(expected), "{written}: {found}");
    }
}

#[test]
fn a_request_is_completed_or_its_fault_is_named() {
    let headers = r#"{"X-Count": 2, "Content-Length": "99"}"#;
    let arguments =
        json!({"url": "a.test", "method": "post", "headers": headers, "body": {"a": 1}});
    let Request { method, headers, body, .. } = request(arguments).unwrap();
    let expected = r#"POST {"x-count": "2", "content-type": "application/json"} b"{\"a\":1}""#;
    assert_eq!(format!("{method} {headers:?} {body:?}"), expected);

    for (arguments, fault) in [
        (json!({"url": "a.test", "method": "CONNECT"}), "`method` must be"),
        (json!({"url": "a.test", "headers": {"a": "b\r\nc: d"}}), "a value is one line"),
        (json!({"url": "a.test", "headers": ["a: b"]}), "`headers` must be an object"),
    ] {
        assert!(request(arguments).err().unwrap().contains(fault), "{fault}");
    }
}

#[test]
fn a_redirect_keeps_the_body_where_it_must_and_keys_at_their_origin() {
    for (method, status, location, expected) in [
        ("POST", 302, "/b", "GET https://a.test/b x-key 0"),
        ("PUT", 301, "/b", "PUT https://a.test/b x-key,content-type 2"),
        ("PUT", 303, "/b", "GET https://a.test/b x-key 0"),
        ("POST", 307, "//b.test", "POST https://b.test/ content-type 2"),
        ("POST", 308, "http://a.test", "POST http://a.test/ content-type 2"),
        ("POST", 303, "https://a.test:8443", "GET https://a.test:8443/  0"),
        ("GET", 302, "file:///notes", "Only http and https URLs can be used."),
    ] {
        let first =
            json!({"url": "a.test", "method": method, "headers": {"x-key": "k"}, "body": "{}"});
        let next =
            request(first).unwrap().redirected(StatusCode::from_u16(status).unwrap(), location);
        let shown = |Request { method, url, headers, body, .. }| {
            let names: Vec<_> = headers.keys().map(|name| name.as_str()).collect();
            format!("{method} {url} {} {}", names.join(","), body.len())
        };
        assert_eq!(next.map_or_else(|error| error.to_string(), shown), expected);
    }
}

#[test]
fn tells_private_addresses_from_public_ones() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.0.1 224.0.0.1 \
        255.255.255.255 :: ::1 fd00::1 fe80::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:c0a8:1::";
    let public =
        "100.128.0.1 172.32.0.1 203.0.113.1 2001:db8::1 ::ffff:203.0.113.1 64:ff9b::cb00:7101";
    for (addresses, expected) in [(private, true), (public, false)] {
        for address in addresses.split(' ') {
            assert_eq!(address::is_private(address.parse().unwrap()), expected, "{address}");
        }
    }
    let mixed = ["203.0.113.1", "10.0.0.1"].map(|address| address.parse().unwrap());
    assert!(address::check_resolved("a.test", &mixed).is_err());
    assert!(address::check_resolved("a.test", &mixed[..1]).is_ok());
}

#[tokio::test]
async fn a_name_that_leads_home_or_nowhere_gets_no_connection() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let home = listener.local_addr().unwrap();
    let request = request(json!({"url": format!("http://a.test:{}", home.port())})).unwrap();
    for (answer, fault) in [
        (Ok(vec![home.ip()]), "a.test resolves to the private address 127.0.0.1"),
        (Err(io::Error::other("no such name")), "Cannot find the host a.test: no such name."),
    ] {
        let env = Variables::new().into();
        let error = exchange::send_once(&request, &env, None, async |_| answer).await.unwrap_err();
        assert!(error.to_string().starts_with(fault), "{error}");
    }
    assert_eq!(listener.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn a_proxy_of_the_session_gets_a_name_that_this_machine_does_not_know() {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    let proxy = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let env = Variables::from([("HTTP_PROXY".into(), url)]).into();
    let request = request(json!({"url": "http://a.test/page"})).unwrap();
    let serve = async {
        let mut stream = BufReader::new(proxy.accept().await.unwrap().0);
        let mut line = String::new();
        stream.read_line(&mut line).await.unwrap();
        stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
        line
    };
    let unknown = async |_: &str| Err(io::ErrorKind::NotFound.into());
    let (line, response) = tokio::join!(serve, exchange::send_once(&request, &env, None, unknown));
    assert_eq!(line, "GET http://a.test/page HTTP/1.1\r\n");
    assert_eq!(response.unwrap().status(), 204);
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_is_given_up_on() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = listener.local_addr().unwrap().to_string();
    let fixture = Fixture::new();
    let arguments = json!({"url": url});
    let prepared = FETCH.into_tool().prepare(arguments.as_object().unwrap(), &fixture.workspace);
    let output = prepared.unwrap().run(&fixture.workspace, call()).await;
    assert_eq!(output.text, format!("http://{url} did not answer within 30s."));
}

#[test]
fn a_page_keeps_its_structure_and_loses_its_machinery() {
    for (html, expected) in [
        ("<title>T</title><style>a{}</style><h1>Caf&eacute;</h1><script>f()</script>", "# Café"),
        ("<ul><li><a href='/x'>link</a></ul>", "* [link](/x)"),
        ("<pre><code class='language-c'>a  < b\n</code></pre>", "```c\na  < b\n```"),
        ("<img alt='dot' src='data:image/png;base64,AAAA'>", "dot"),
        ("<img alt='dot' src='dot.png'>", "![dot](dot.png)"),
        ("<body><noscript><p>Plain</p></noscript>", "Plain"),
    ] {
        assert_eq!(markdown::convert(html).unwrap(), expected);
    }
}
