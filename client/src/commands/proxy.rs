//! `cxagent proxy`.

use std::io;

use anyhow::{Context, Result, bail};
use cxagent_protocol::HANDED_OVER;
use cxagent_protocol::client::open_socket;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, BufWriter, copy, stdin, stdout};
use tokio::net::unix::OwnedReadHalf;

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::output;

const EXAMPLE: &str = r#"Example:
  echo '{"jsonrpc":"2.0","id":1,"method":"daemon/status"}' | cxagent proxy"#;

/// Speak the protocol on stdin and stdout, for programs that can't open a socket
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Proxy {
    /// Exit with 5 if no daemon runs, instead of starting one
    #[arg(long)]
    no_start: bool,
}

impl Proxy {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        if let Some(host) = &daemon.host {
            return host.hand_over().await;
        }
        let client = if self.no_start {
            daemon.connect_if_running().await?
        } else {
            Some(daemon.connect().await?)
        };
        let client = client.ok_or_else(|| Exit::NoDaemon.because("the daemon is not running"))?;
        let socket = client.socket.clone();
        let pid = client.info.pid;
        drop(client);
        let (replies, mut requests) = open_socket(socket).await?.into_split();
        output::exit_when_stdout_closes();

        // Dropping this hangs up, which a daemon that stops waits for.
        let send = async move {
            copy(&mut stdin(), &mut requests).await?;
            // The daemon answers what it has read before it hangs up.
            requests.shutdown().await
        };
        let receive = async {
            let mut last_line = Vec::new();
            output::unless_closed(pass_on(replies, &mut last_line).await).map(|()| last_line)
        };
        tokio::pin!(receive);
        tokio::select! {
            biased;
            sent = send => {
                receive.await?;
                sent.context("can't pass stdin on to the daemon")?;
                Ok(Exit::Success)
            }
            received = &mut receive => {
                // The client has been told, and under `--host` a message would reach its user.
                if announces_handover(&received?) {
                    return Ok(Exit::Failed);
                }
                if daemon.was_stopped(pid).await? {
                    return Err(Exit::NoDaemon.because("the daemon was stopped"));
                }
                bail!("the daemon closed the connection")
            }
        }
    }
}

/// Copies the daemon's lines to stdout, and keeps the last one.
async fn pass_on(replies: OwnedReadHalf, last_line: &mut Vec<u8>) -> io::Result<()> {
    let (mut replies, mut stdout) = (BufReader::new(replies), BufWriter::new(stdout()));
    while !replies.fill_buf().await?.is_empty() {
        last_line.clear();
        replies.read_until(b'\n', last_line).await?;
        stdout.write_all(last_line).await?;
        if !replies.buffer().contains(&b'\n') {
            stdout.flush().await?;
        }
    }
    Ok(())
}

fn announces_handover(line: &[u8]) -> bool {
    serde_json::from_slice::<Value>(line).is_ok_and(|message| message["method"] == HANDED_OVER)
}
