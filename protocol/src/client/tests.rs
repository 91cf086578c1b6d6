//! The connection against a peer that each test plays by hand.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::transport::BACKLOG;
use super::*;
use crate::{GetStatus, MAX_LINE_BYTES, Prompt, Session, SubscribeDaemon, code};

struct Peer(BufReader<UnixStream>);

impl Peer {
    fn connected() -> (Self, Connection) {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let (reader, writer) = theirs.into_split();
        (Self(BufReader::new(ours)), Connection::over(reader, writer))
    }

    async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.0.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn expect(&mut self, method: &str) -> Value {
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        let request: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(request["method"], method);
        request
    }

    /// Returns the parameters of the request.
    async fn answer(&mut self, method: &str, result: Value) -> Value {
        let request = self.expect(method).await;
        self.send(json!({"id": request["id"], "result": result})).await;
        request["params"].clone()
    }

    async fn send_events(&mut self, subscription: u64, numbers: impl IntoIterator<Item = u64>) {
        for seq in numbers {
            let event = json!({"seq": seq, "time": "2026-01-01T00:00:00Z", "type": "from.later"});
            let params = json!({"subscription": subscription, "result": event});
            self.send(json!({"method": "session/event", "params": params})).await;
        }
    }

    async fn followed_by(&mut self, connection: &Connection) -> Events {
        let accept = async {
            let session = Session { id: "whole-id".into(), ..Session::default() };
            self.answer("session/get", json!(session)).await;
            self.answer("session/subscribe", json!(1)).await
        };
        tokio::join!(connection.events("name", 0), accept).0.unwrap()
    }
}

#[tokio::test]
async fn a_refusal_has_its_code_and_cause() {
    let (mut peer, connection) = Peer::connected();
    let refuse = async {
        let request = peer.expect("daemon/status").await;
        let error = json!({"code": code::INVALID_PARAMS, "message": "Invalid", "data": "why"});
        peer.send(json!({"id": request["id"], "error": error})).await;
    };
    let error = tokio::join!(connection.call(GetStatus {}), refuse).0.unwrap_err();
    assert_eq!(error.code(), Some(code::INVALID_PARAMS));
    assert_eq!(error.to_string(), "Invalid: why");
}

#[tokio::test]
async fn an_oversized_request_is_not_sent() {
    let (mut peer, connection) = Peer::connected();
    let prompt = Prompt { text: "x".repeat(MAX_LINE_BYTES), ..Prompt::default() };
    assert!(matches!(connection.call(prompt).await, Err(Error::TooLarge { .. })));
    let params = json!({});
    let (reply, _) =
        tokio::join!(connection.call_json("next", &params), peer.answer("next", json!(7)));
    assert_eq!(reply.unwrap(), 7);
}

#[tokio::test]
async fn a_connection_cut_inside_a_line_is_a_lost_one() {
    let (mut peer, connection) = Peer::connected();
    let mut events = peer.followed_by(&connection).await;
    peer.send_events(1, [1]).await;
    peer.0.write_all(br#"{"jsonrpc":"#).await.unwrap();
    drop(peer);
    assert_eq!(events.next().await.unwrap().seq, 1);
    assert!(matches!(events.next().await, Err(Error::Disconnected)));
    assert!(matches!(connection.call(GetStatus {}).await, Err(Error::Disconnected)));
}

#[tokio::test]
async fn a_slow_reader_gets_every_event_once() {
    let (mut peer, connection) = Peer::connected();
    let mut events = peer.followed_by(&connection).await;
    let last = BACKLOG as u64 + 10;
    peer.send_events(1, 1..=last).await;
    peer.answer("session/unsubscribe", json!(true)).await;
    let serve_again = async {
        let params = peer.answer("session/subscribe", json!(2)).await;
        assert_eq!(params, json!({"sessionId": "whole-id", "after": BACKLOG}));
        peer.send_events(2, BACKLOG as u64 + 1..=last).await;
    };
    let read = async {
        for seq in 1..=last {
            let (event, json) = events.next_with_json().await.unwrap();
            assert_eq!(event.seq, seq);
            assert!(json.get().contains("from.later"));
        }
    };
    tokio::join!(serve_again, read);
}

#[tokio::test]
async fn a_plain_subscription_says_that_it_lagged() {
    let (mut peer, connection) = Peer::connected();
    let subscribe = connection.subscribe(SubscribeDaemon {});
    let mut changes = tokio::join!(subscribe, peer.answer("daemon/subscribe", json!(1))).0.unwrap();
    peer.send_events(1, 0..=BACKLOG as u64).await;
    peer.expect("daemon/unsubscribe").await;
    assert!(matches!(changes.next().await, Err(Error::Lagged)));
}

#[tokio::test]
async fn a_gap_that_the_daemon_made_is_an_error() {
    let (mut peer, connection) = Peer::connected();
    let mut events = peer.followed_by(&connection).await;
    peer.send_events(1, [2]).await;
    assert!(matches!(events.next().await, Err(Error::Malformed(_))));
}

#[tokio::test]
async fn a_subscription_ends_with_the_error_of_the_daemon() {
    let (mut peer, connection) = Peer::connected();
    let mut events = peer.followed_by(&connection).await;
    let error = json!({"code": code::STORAGE, "message": "the disk is full"});
    let params = json!({"subscription": 1, "error": error});
    peer.send(json!({"method": "session/event", "params": params})).await;
    assert_eq!(events.next().await.unwrap_err().code(), Some(code::STORAGE));
}
