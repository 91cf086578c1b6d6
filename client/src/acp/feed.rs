//! One session's connection to the daemon and its place in the log, across crashes and stops.

use std::collections::VecDeque;

use anyhow::Result;
use cxagent_protocol::client::{Error, Events};
use cxagent_protocol::{ConfigureSession, Event, EventBody, McpServers, ReadEvents};

use crate::daemon::{Daemon, DaemonClient};

pub struct Feed {
    pub link: DaemonClient,
    daemon: Daemon,
    session_id: String,
    servers: McpServers,
    /// None until the session is opened, and while the daemon is away.
    events: Option<Events>,
    /// What has waited for the reply to a command.
    held: VecDeque<Event>,
    /// The last event that was received.
    position: u64,
}

impl Feed {
    pub fn new(daemon: Daemon, link: DaemonClient, session_id: String, position: u64) -> Self {
        let servers = McpServers::new();
        let held = VecDeque::new();
        Self { link, daemon, session_id, servers, events: None, held, position }
    }

    /// Starts the daemon if it was stopped, which only a request from the editor may do.
    pub async fn connect(&mut self) -> Result<()> {
        if let Err(Error::Disconnected) = self.link.session(&self.session_id).await {
            self.events = None;
            self.link = self.daemon.connect().await?;
        }
        Ok(())
    }

    /// Makes sure that the log is followed, and that a new daemon has the servers before a prompt.
    pub async fn wake(&mut self) -> Result<()> {
        self.connect().await?;
        if self.events.is_none() {
            self.follow().await?;
        }
        Ok(())
    }

    /// Whether it is worth looking for a daemon that another client has started.
    pub fn awaits_daemon(&self) -> bool {
        self.events.is_none() && !self.daemon.is_remote()
    }

    pub async fn wake_if_running(&mut self) -> Result<()> {
        let Some(link) = self.daemon.connect_if_running().await? else { return Ok(()) };
        self.link = link;
        self.follow().await
    }

    pub fn rewind(&mut self) {
        self.position = 0;
        self.events = None;
        self.held.clear();
    }

    /// The next page of the history, and whether it is the last.
    pub async fn page(&mut self) -> Result<(Vec<Event>, bool)> {
        let session_id = self.session_id.clone();
        let after = Some(self.position);
        let page = self.link.call(ReadEvents {
            session_id,
            after,
            skip_deltas: Some(true),
            before: None,
            limit: None,
        });
        let page = page.await?;
        self.position = page.events.last().map_or(self.position, |last| last.seq);
        let is_last = page.events.is_empty() || self.position >= page.head;
        Ok((page.events, is_last))
    }

    /// Subscribes, and starts the daemon again first if it has crashed.
    pub async fn follow(&mut self) -> Result<()> {
        self.events = None;
        let events = self.link.events(&self.session_id, self.position).await?;
        // The daemon forgets a session's own servers when it ends, as they hold secrets.
        self.set_servers(self.servers.clone()).await?;
        self.events = Some(events);
        Ok(())
    }

    /// An editor without servers leaves those of another alone.
    pub async fn set_servers(&mut self, servers: McpServers) -> Result<()> {
        if !servers.is_empty() || !self.servers.is_empty() {
            let session_id = self.session_id.clone();
            let mcp = Some(servers.clone());
            self.link.call(ConfigureSession { session_id, mcp, ..Default::default() }).await?;
        }
        self.servers = servers;
        Ok(())
    }

    /// Gives `None` while the log isn't followed, as after an error. It is safe in `select!`.
    ///
    /// While a command runs, all but its asks and notices waits, since only the command's reply
    /// tells which turn is the editor's own.
    pub async fn next(&mut self, is_command_running: bool) -> Option<Result<Event, Error>> {
        if !is_command_running && let Some(event) = self.held.pop_front() {
            return Some(Ok(event));
        }
        loop {
            match self.receive().await? {
                Ok(event) if is_command_running && !is_urgent(&event) => self.held.push_back(event),
                received => return Some(received),
            }
        }
    }

    async fn receive(&mut self) -> Option<Result<Event, Error>> {
        let received = self.events.as_mut()?.next().await;
        match &received {
            Ok(event) => self.position = event.seq,
            Err(_) => self.events = None,
        }
        Some(received)
    }
}

fn is_urgent(event: &Event) -> bool {
    event.turn_id.is_none()
        && matches!(event.body, EventBody::Ask(_) | EventBody::AskClosed(_) | EventBody::Notice(_))
}
