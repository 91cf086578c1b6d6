//! The network of a contained session. Every server here is the test's own, on the loopback.
//! A name under `.test` never resolves, and only the test's stand-in for a company's proxy knows it.

mod asks;
mod forward;
mod loopback;
mod proxy;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::support::*;

/// A server outside the sandbox. It also acts as a proxy, for which it is every host.
struct Server {
    port: u16,
    /// The head and the body of each request.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let requests = requests.clone();
                std::thread::spawn(move || serve(&stream?, &requests));
            }
        });
        server
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The first line of each request, without the version.
    fn seen(&self) -> Vec<String> {
        let requests = self.requests.lock();
        requests.iter().map(|request| request.split(" HTTP/").next().unwrap().into()).collect()
    }
}

fn serve(mut stream: &TcpStream, requests: &Mutex<Vec<String>>) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") {
        if reader.read_line(&mut request)? == 0 {
            return Ok(());
        }
    }
    let length = request.lines().find_map(|line| line.strip_prefix("Content-Length: "));
    reader.take(length.map_or(0, |length| length.parse().unwrap())).read_to_string(&mut request)?;
    requests.lock().push(request.clone());
    let (status, body) = if request.contains("locked.test") {
        ("407 Log in", request.as_str())
    } else if request.starts_with("CONNECT") {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return serve(stream, requests);
    } else {
        ("200 OK", "from outside\n")
    };
    write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

/// Starts a contained session. `upstream` is the proxy that its environment names.
fn contained<'a>(daemon: &'a Daemon, upstream: Option<&Server>, more: Value) -> Session<'a> {
    let mut env = json!({"PATH": "/usr/local/bin:/usr/bin:/bin", "all_proxy": ""});
    if let Some(upstream) = upstream {
        env["all_proxy"] = format!("http://me:hunter2@127.0.0.1:{}", upstream.port).into();
    }
    daemon.write("fetch.py", include_str!("fetch.py"));
    daemon.write("serve.py", include_str!("serve.py"));
    daemon.session_with(patched(json!({"trust": true, "edits": "contained", "env": env}), more))
}

/// Runs a turn with one call, and gives the call's output and the turn's end.
#[track_caller]
fn turn(session: &Session, reply: Reply) -> (String, Value) {
    session.daemon.model.script([reply, say("Done.")]);
    let ended = session.run("Go.");
    (last_output(session), ended)
}

fn last_output(session: &Session) -> String {
    session.events("tool.finished").last().unwrap()["output"].text().into()
}

/// Runs `fetch.py`, which prints a line for each URL.
#[track_caller]
fn fetch(session: &Session, arguments: &str) -> String {
    turn(session, shell(&format!("python3 fetch.py {arguments}"))).0
}

/// Leaves a job that answers with `text` on port 3000 of this address.
#[track_caller]
fn start_dev_server(session: &Session, address: &str, text: &str) {
    let (output, _) = turn(session, shell(&format!("python3 serve.py {address} {text}")));
    assert_contains(output, "is now job");
}
