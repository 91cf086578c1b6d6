//! One client's connection: its lines in, its lines out, and the back-pressure between them.

use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use cxagent_core::session::Client;
use cxagent_os::{Env, descends_from_command};
use cxagent_protocol::{HANDED_OVER, MAX_LINE_BYTES};
use futures_util::FutureExt;
use jsonrpsee::core::server::{MethodResponse, MethodSink, Methods};
use serde_json::json;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::dispatch::{Dispatcher, Outcome, Pending};
use crate::capacity;
use crate::daemon::Daemon;
use crate::peer::Peer;

/// This many messages may wait for a client to read them. Past that, its requests and events wait.
const OUTBOX_MESSAGES: usize = 32;
/// This many requests of one connection may be unanswered before the next line waits.
const MAX_PENDING: usize = 10_000;
/// A long request counts as one more pending request for every this many bytes.
const BYTES_PER_PENDING: usize = 16 * 1024;
/// Short messages are written together, up to this size.
const WRITE_BYTES: usize = 256 * 1024;
/// A client over the connection limit stays connected this long, so that a reply can tell it so.
const REFUSAL_TIME: Duration = Duration::from_secs(2);

type Outbox = mpsc::Sender<Box<RawValue>>;

/// Serves one client. `closing` ends the reading of its requests.
pub async fn serve(
    daemon: Arc<Daemon>,
    methods: Methods,
    closing: CancellationToken,
    stream: UnixStream,
) {
    let credentials = match stream.peer_cred() {
        Ok(credentials) if credentials.uid() == nix::unistd::geteuid().as_raw() => credentials,
        other => return tracing::warn!("refused a connection from another user: {other:?}"),
    };
    let pid = credentials.pid().unwrap_or(0);
    let is_agent = descends_from_command(pid);
    let env = Env::of_process(pid);
    let admission = capacity::admit_client(&daemon);
    let gone = CancellationToken::new();
    let client = Client::new(gone.clone());
    let peer = Arc::new(Peer { client, is_agent, env, admission, gone });
    let (reader, mut writer) = stream.into_split();
    let (outbox, outgoing) = mpsc::channel(OUTBOX_MESSAGES);
    let dispatcher =
        Dispatcher::new(daemon.clone(), methods, MethodSink::new(outbox.clone()), peer.clone());

    // A client may close its write side and read on, so the end of input ends nothing by itself.
    let read = async {
        let mut reader = BufReader::new(reader);
        read_requests(&daemon, &mut reader, dispatcher, outbox, &closing).await;
        match reader.get_ref().as_ref().as_fd().try_clone_to_owned() {
            Ok(socket) => {
                peer.gone.run_until_cancelled(until_hangup(socket)).await;
            }
            Err(_) => peer.gone.cancelled().await,
        }
        peer.gone.cancel();
    };
    let write = async {
        let writing = async {
            write_messages(&mut writer, outgoing).await?;
            if daemon.sessions.pause().is_frozen() {
                announce_handover(&mut writer).await?;
            }
            drop(writer);
            if closing.is_cancelled() {
                // If this side hung up first, a write could fail before the client has read all.
                peer.gone.cancelled().await;
            }
            io::Result::Ok(())
        };
        if let Some(Err(error)) = peer.gone.run_until_cancelled(writing).await {
            tracing::debug!("a client stopped reading: {error}");
        }
        peer.gone.cancel();
    };
    tokio::select! {
        _ = async { tokio::join!(read, write) } => {}
        () = tokio::time::sleep(REFUSAL_TIME), if peer.admission.is_err() => {}
    }
}

/// A request that is begun here gets its reply, unless it only reads and the daemon hands over.
async fn read_requests(
    daemon: &Arc<Daemon>,
    reader: &mut BufReader<OwnedReadHalf>,
    dispatcher: Dispatcher,
    outbox: Outbox,
    closing: &CancellationToken,
) {
    let pending = Arc::new(Semaphore::new(MAX_PENDING));
    // A send fails only when the client is gone. What it sent before that still takes effect.
    while let Some(Ok(Some(line))) = closing.run_until_cancelled(read_line(reader)).await {
        let weight = match &line {
            Line::Whole(bytes) => 1 + bytes.len() / BYTES_PER_PENDING,
            Line::TooLong => 1,
        };
        let Ok(permit) = pending.clone().acquire_many_owned(weight as u32).await else { return };
        // A client that doesn't read its replies gets no further request started.
        _ = outbox.reserve().await;
        let outcome = match line {
            Line::Whole(bytes) => dispatcher.start_line(&bytes),
            Line::TooLong => dispatcher.refuse_long_line(),
        };
        if let Outcome::Done(reply) = outcome {
            send(&outbox, reply).await;
            continue;
        }
        let (daemon, outbox) = (daemon.clone(), outbox.clone());
        tokio::spawn(async move {
            match outcome {
                Outcome::Done(reply) => send(&outbox, reply).await,
                Outcome::Pending(reply) => send(&outbox, reply.await).await,
                Outcome::Large(reply) => {
                    daemon.sessions.pause().unless_frozen(send_large(&outbox, reply)).await;
                }
            }
            drop(permit);
        });
    }
}

async fn send(outbox: &Outbox, reply: Option<MethodResponse>) {
    if let Some(reply) = reply
        && let Ok(slot) = outbox.reserve().await
    {
        slot.send(reply.into_json());
    }
}

/// Polls a request only with a slot for its reply in hand, so that replies can't pile up.
async fn send_large(outbox: &Outbox, mut reply: Pending) {
    while let Ok(slot) = outbox.reserve().await {
        match poll_fn(|context| Poll::Ready(reply.poll_unpin(context))).await {
            Poll::Ready(Some(reply)) => return slot.send(reply.into_json()),
            Poll::Ready(None) => return,
            Poll::Pending => drop(slot),
        }
        until_woken().await;
    }
}

/// Waits for a wake-up that another future of this task has arranged.
async fn until_woken() {
    let mut has_waited = false;
    poll_fn(|_| {
        if has_waited {
            return Poll::Ready(());
        }
        has_waited = true;
        Poll::Pending
    })
    .await;
}

enum Line {
    Whole(Vec<u8>),
    TooLong,
}

/// Returns `None` at the end of the input.
async fn read_line(reader: &mut BufReader<OwnedReadHalf>) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    reader.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).await?;
    if line.is_empty() {
        return Ok(None);
    }
    if line.ends_with(b"\n") || line.len() <= MAX_LINE_BYTES {
        return Ok(Some(Line::Whole(line)));
    }
    drop(line);
    skip_rest_of_line(reader).await?;
    Ok(Some(Line::TooLong))
}

async fn skip_rest_of_line(reader: &mut BufReader<OwnedReadHalf>) -> io::Result<()> {
    loop {
        let mut piece = Vec::new();
        reader.take(64 * 1024).read_until(b'\n', &mut piece).await?;
        if piece.is_empty() || piece.ends_with(b"\n") {
            return Ok(());
        }
    }
}

/// Writes messages until nobody is left who could send a message.
async fn write_messages(
    writer: &mut OwnedWriteHalf,
    mut outgoing: mpsc::Receiver<Box<RawValue>>,
) -> io::Result<()> {
    while let Some(first) = outgoing.recv().await {
        let mut lines = [first.get(), "\n"].concat();
        drop(first);
        while lines.len() < WRITE_BYTES
            && let Ok(message) = outgoing.try_recv()
        {
            lines.extend([message.get(), "\n"]);
        }
        // Some line readers split on these two, and in JSON they occur only inside strings.
        for (separator, escaped) in [("\u{2028}", r"\u2028"), ("\u{2029}", r"\u2029")] {
            if lines.contains(separator) {
                lines = lines.replace(separator, escaped);
            }
        }
        writer.write_all(lines.as_bytes()).await?;
    }
    Ok(())
}

/// Tells the client that what has no reply by now was not carried out.
async fn announce_handover(writer: &mut OwnedWriteHalf) -> io::Result<()> {
    let message = json!({"jsonrpc": "2.0", "method": HANDED_OVER, "params": {}});
    writer.write_all(format!("{message}\n").as_bytes()).await
}

/// Resolves when the other end is closed for reading too. It watches a copy of the socket, whose
/// readiness it can clear without holding up the writer.
async fn until_hangup(socket: OwnedFd) -> io::Result<()> {
    let socket = UnixStream::from_std(socket.into())?;
    while !socket.ready(Interest::WRITABLE).await?.is_write_closed() {
        _ = socket.try_io(Interest::WRITABLE, || Err::<(), _>(io::ErrorKind::WouldBlock.into()));
    }
    Ok(())
}
