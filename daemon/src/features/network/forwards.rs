//! Ports on the machine's loopback that lead into a session's.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use anyhow::Result;
use cxagent_core::session::SessionHandle;
use cxagent_os::sandbox::PrivateNetwork;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::loopback::{self, Acceptor};

/// A server that listens on `localhost` may have taken either.
const LOCALHOST: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// The open forwards, by session and by the port inside it.
#[derive(Default)]
pub struct Forwards(Mutex<HashMap<(Arc<str>, u16), Forward>>);

struct Forward {
    local_port: u16,
    /// The closing of the session's network cancels this too.
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Forwards {
    /// Gives the port on the machine. A forward that is open stays, unless another port is asked for.
    pub async fn open(
        &self,
        session: Arc<SessionHandle>,
        network: Arc<PrivateNetwork>,
        port: u16,
        local_port: Option<u16>,
    ) -> Result<u16> {
        let key = (session.id.clone(), port);
        let mut forwards = self.0.lock().await;
        forwards.retain(|_, forward| !forward.stop.is_cancelled());
        if let Some(open) = forwards.get(&key)
            && local_port.is_none_or(|wanted| wanted == open.local_port)
        {
            return Ok(open.local_port);
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, local_port.unwrap_or(0))).await?;
        let local_port = listener.local_addr()?.port();
        let stop = network.closed().child_token();
        let serving = serve(Acceptor::new(listener), network, port, stop.clone());
        let task = tokio::spawn(async move {
            serving.await;
            // A session that is unloaded would lose its network.
            drop(session);
        });
        if let Some(replaced) = forwards.insert(key, Forward { local_port, stop, task }) {
            replaced.stop.cancel();
        }
        Ok(local_port)
    }

    /// Gives the session's forwarded ports, each with its port on the machine.
    pub async fn of(&self, session_id: &str) -> Vec<(u16, u16)> {
        let mut ports = Vec::new();
        for ((id, port), forward) in &*self.0.lock().await {
            if **id == *session_id && !forward.stop.is_cancelled() {
                ports.push((*port, forward.local_port));
            }
        }
        ports
    }

    /// Says whether there was such a forward. Its port is free once this returns.
    pub async fn close(&self, session_id: Arc<str>, port: u16) -> Result<bool> {
        let Some(forward) = self.0.lock().await.remove(&(session_id, port)) else {
            return Ok(false);
        };
        let was_open = !forward.stop.is_cancelled();
        forward.stop.cancel();
        forward.task.await?;
        Ok(was_open)
    }
}

pub async fn connect(network: &PrivateNetwork, port: u16) -> Result<TcpStream> {
    loopback::connect(network, &LOCALHOST, port).await
}

async fn serve(
    acceptor: Acceptor,
    network: Arc<PrivateNetwork>,
    port: u16,
    stop: CancellationToken,
) {
    while let Some((mut client, permit)) = stop.run_until_cancelled(acceptor.next()).await {
        let network = network.clone();
        // While nothing listens inside, the client sees its connection closed.
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            let mut server = connect(&network, port).await?;
            copy_bidirectional(&mut client, &mut server).await?;
            drop(permit);
            anyhow::Ok(())
        }));
    }
}
