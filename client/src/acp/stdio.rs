//! Lines from stdin and to stdout. The library's own transport ends at a byte that isn't UTF-8,
//! takes a line of any length, and queues without bound for an editor that has stopped reading.

use std::io::{self, BufRead, Read};

use agent_client_protocol::v1::schema as acp;
use agent_client_protocol::{Agent, ConnectTo, Lines};
use cxagent_protocol::MAX_LINE_BYTES;
use futures_util::{sink, stream};
use serde_json::json;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::output;

pub fn transport() -> impl ConnectTo<Agent> {
    let (sender, mut lines) = unbounded_channel();
    std::thread::spawn(move || {
        if let Err(error) = read_lines(&sender) {
            // It fails only if the bridge has ended already.
            let _ = sender.send(Err(error));
        }
    });
    // A write that blocks holds up the sessions' tasks too, and the daemon's log keeps what waits.
    let outgoing = sink::unfold((), async |(), line: String| {
        output::json_line(&line).map_err(io::Error::other)
    });
    Lines::new(outgoing, stream::poll_fn(move |context| lines.poll_recv(context)))
}

fn read_lines(sender: &UnboundedSender<io::Result<String>>) -> io::Result<()> {
    let mut stdin = io::stdin().lock();
    loop {
        let mut bytes = Vec::new();
        if (&mut stdin).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(());
        }
        if bytes.len() > MAX_LINE_BYTES && !bytes.ends_with(b"\n") {
            refuse_long_line()?;
            stdin.skip_until(b'\n')?;
            continue;
        }
        let line = encoding_rs::UTF_8.decode(&bytes).0;
        if !line.trim().is_empty() && sender.send(Ok(line.trim().into())).is_err() {
            return Ok(());
        }
    }
}

fn refuse_long_line() -> io::Result<()> {
    let message = format!("a message is over the limit of {} MiB; send less", MAX_LINE_BYTES >> 20);
    let error = acp::Error::new(acp::ErrorCode::InvalidRequest.into(), message);
    let reply = json!({"jsonrpc": "2.0", "id": null, "error": error});
    output::json_line(&reply.to_string()).map_err(io::Error::other)
}
