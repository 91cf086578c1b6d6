//! A client that speaks plain JSON lines, so that tests see the wire and not the protocol's types.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::{DEADLINE, Json, Value, json};

/// One connection. It reads only when asked to, so one that is left alone is a stalled client.
pub struct Client {
    stream: BufReader<UnixStream>,
    last_id: u64,
    /// Messages that arrived while another was awaited.
    passed: VecDeque<Value>,
}

#[derive(Debug, PartialEq)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Value,
}

impl Client {
    pub fn connect(socket: &Path) -> io::Result<Self> {
        Self::over(super::users::connect_as_owner(socket)?)
    }

    pub fn over(stream: UnixStream) -> io::Result<Self> {
        stream.set_read_timeout(Some(DEADLINE))?;
        stream.set_write_timeout(Some(DEADLINE))?;
        Ok(Self { stream: BufReader::new(stream), last_id: 0, passed: VecDeque::new() })
    }

    /// Calls a method that must succeed.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        match self.try_call(method, params) {
            Ok(result) => result,
            Err(error) => panic!("{method} failed: {error:?}"),
        }
    }

    /// Calls a method that must fail.
    #[track_caller]
    pub fn refused(&mut self, method: &str, params: Value) -> RpcError {
        match self.try_call(method, params) {
            Ok(result) => panic!("{method} should have failed, but gave {result}"),
            Err(error) => error,
        }
    }

    #[track_caller]
    pub fn try_call(&mut self, method: &str, params: Value) -> Result<Value, RpcError> {
        let id = self.send(method, params);
        self.reply(id)
    }

    /// Sends a request without waiting, and returns its id for [`Client::reply`].
    #[track_caller]
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.send_line(request.to_string());
        id
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Result<Value, RpcError> {
        let Some(mut reply) = self.find(|message| message["id"] == id) else {
            panic!("the daemon hung up without a reply to request {id}")
        };
        match reply.get("error") {
            None => Ok(reply["result"].take()),
            Some(error) => Err(RpcError {
                code: error["code"].as_i64().unwrap(),
                message: error["message"].text().into(),
                data: error["data"].clone(),
            }),
        }
    }

    /// Gives this connection over to one subscription.
    #[track_caller]
    pub fn subscribe(mut self, method: &str, params: Value) -> Subscription {
        let id = self.call(method, params);
        Subscription { client: self, id, seen: Vec::new() }
    }

    #[track_caller]
    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        self.socket().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    /// The next message of any kind.
    #[track_caller]
    pub fn receive(&mut self) -> Value {
        self.find(|_| true).expect("the daemon hung up")
    }

    /// The next line as it was sent, or `None` once the daemon has hung up.
    #[track_caller]
    pub fn receive_line(&mut self) -> Option<String> {
        let mut line = Vec::new();
        match self.stream.read_until(b'\n', &mut line) {
            // A daemon that is killed may leave half a line behind.
            Ok(_) => line.pop_if(|end| *end == b'\n').map(|_| String::from_utf8(line).unwrap()),
            Err(error) if error.kind() == ErrorKind::ConnectionReset => None,
            Err(error) => panic!("nothing came from the daemon: {error}"),
        }
    }

    pub fn socket(&self) -> &UnixStream {
        self.stream.get_ref()
    }

    #[track_caller]
    fn find(&mut self, wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        if let Some(index) = self.passed.iter().position(&wanted) {
            return self.passed.remove(index);
        }
        loop {
            let message = serde_json::from_str(&self.receive_line()?).unwrap();
            if wanted(&message) {
                return Some(message);
            }
            self.passed.push_back(message);
        }
    }
}

/// The events of a session or of the daemon. A gap in `seq` fails the test.
pub struct Subscription {
    pub client: Client,
    pub id: Value,
    /// Every event that was read so far.
    pub seen: Vec<Value>,
}

impl Subscription {
    /// Reads up to the next event of this type, and returns it.
    #[track_caller]
    pub fn until(&mut self, event_type: &str) -> Value {
        self.until_match(|event| event["type"] == event_type)
    }

    #[track_caller]
    pub fn until_match(&mut self, mut wanted: impl FnMut(&Value) -> bool) -> Value {
        while let Some(event) = self.read() {
            if wanted(&event) {
                return event;
            }
        }
        panic!("the daemon hung up after {:?}", self.seen.last())
    }

    /// Reads until the daemon hangs up, and returns all that was seen.
    #[track_caller]
    pub fn until_hangup(mut self) -> Vec<Value> {
        while self.read().is_some() {}
        self.seen
    }

    /// Reads up to the error that ends the subscription.
    #[track_caller]
    pub fn until_error(&mut self) -> Value {
        let ended = self.client.find(|message| message["params"].get("error").is_some());
        ended.expect("the daemon hung up")["params"]["error"].take()
    }

    #[track_caller]
    fn read(&mut self) -> Option<Value> {
        let mut message =
            self.client.find(|message| message["params"]["subscription"] == self.id)?;
        let event = message["params"]["result"].take();
        assert!(event.is_object(), "the subscription ended with {message}");
        if let Some(previous) = self.seen.last().and_then(|last| last["seq"].as_u64()) {
            assert_eq!(event["seq"], previous + 1, "seq must rise by one: {event}");
        }
        self.seen.push(event.clone());
        Some(event)
    }
}
