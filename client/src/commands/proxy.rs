//! `cxagent proxy`.

use anyhow::{Context, Result, bail};
use cxagent_protocol::client::open_socket;
use tokio::io::{AsyncWriteExt, copy, stdin, stdout};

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
        let (mut replies, mut requests) = open_socket(socket).await?.into_split();
        output::exit_when_stdout_closes();

        let send = async {
            copy(&mut stdin(), &mut requests).await?;
            // The daemon answers what it has read before it hangs up.
            requests.shutdown().await
        };
        let receive =
            async { output::unless_closed(copy(&mut replies, &mut stdout()).await.map(drop)) };
        tokio::pin!(receive);
        tokio::select! {
            biased;
            sent = send => {
                receive.await?;
                sent.context("can't pass stdin on to the daemon")?;
                Ok(Exit::Success)
            }
            received = &mut receive => {
                received?;
                if daemon.was_stopped(pid).await? {
                    return Err(Exit::NoDaemon.because("the daemon was stopped"));
                }
                bail!("the daemon closed the connection")
            }
        }
    }
}
