//! Stands between clients and the daemon, so that a restart can meet a request that is on its way.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::*;

pub struct Relay {
    pub socket: PathBuf,
    /// The method of each request so far.
    methods: Arc<Mutex<Vec<String>>>,
}

impl Relay {
    /// Passes on all but the first request for this method, which the daemon then has never read.
    pub fn withholding(daemon: &Daemon, withheld: &'static str) -> Self {
        let relay = Self { socket: daemon.root.join("relay.sock"), methods: Arc::default() };
        let listener = UnixListener::bind(&relay.socket).unwrap();
        let (target, methods) = (daemon.paths.live_socket(), relay.methods.clone());
        thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let Ok(server) = UnixStream::connect(&target) else { continue };
                let ends = (server.try_clone().unwrap(), client.try_clone().unwrap());
                // Both fail only when one side has left.
                thread::spawn(move || pass_replies(ends.0, ends.1));
                let methods = methods.clone();
                thread::spawn(move || pass_requests(client, server, withheld, &methods));
            }
        });
        relay
    }

    #[track_caller]
    pub fn until_sent(&self, method: &str) {
        eventually("the request is sent", || self.count(method) > 0);
    }

    pub fn count(&self, method: &str) -> usize {
        self.methods.lock().iter().filter(|sent| *sent == method).count()
    }
}

fn pass_replies(mut server: UnixStream, mut client: UnixStream) -> io::Result<()> {
    let copied = io::copy(&mut server, &mut client);
    client.shutdown(Shutdown::Write)?;
    copied.map(drop)
}

fn pass_requests(
    client: UnixStream,
    mut server: UnixStream,
    withheld: &str,
    methods: &Mutex<Vec<String>>,
) -> io::Result<()> {
    for line in BufReader::new(client).lines().map_while(Result::ok) {
        let method = serde_json::from_str::<Value>(&line)?["method"].text().to_owned();
        let mut methods = methods.lock();
        if method != withheld || methods.contains(&method) {
            server.write_all(format!("{line}\n").as_bytes())?;
        }
        methods.push(method);
    }
    server.shutdown(Shutdown::Both)
}
