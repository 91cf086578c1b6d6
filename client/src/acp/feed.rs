//! One session's place in its log, across crashes and stops of the daemon.

use std::collections::VecDeque;

use anyhow::{Result, anyhow};
use cxagent_protocol::client::{Error, Events};
use cxagent_protocol::{
    ConfigureSession, Event, EventBody, GetSession, McpServers, ReadEvents, Session,
};

use crate::daemon::ReconnectingClient;

pub struct Feed {
    client: ReconnectingClient,
    session_id: String,
    servers: McpServers,
    /// This is `None` until the session is opened, and while the daemon is away.
    events: Option<Events>,
    /// The connection that `events` is on.
    connection_number: Option<u64>,
    /// The events that wait for the reply to a command.
    held: VecDeque<Event>,
    /// The `seq` of the last event that was received.
    position: u64,
}

impl Feed {
    pub fn new(client: ReconnectingClient, session: &Session) -> Self {
        Self {
            client,
            session_id: session.id.clone(),
            servers: McpServers::new(),
            events: None,
            connection_number: None,
            held: VecDeque::new(),
            position: session.head,
        }
    }

    /// Starts the daemon if it was stopped, which only a request from the editor may do.
    pub async fn connect(&self) -> Result<()> {
        let probe = GetSession { session_id: self.session_id.clone() };
        if let Err(Error::Disconnected) = self.client.call_with_retry(probe).await {
            self.client.start().await?;
        }
        Ok(())
    }

    /// Makes sure that the log is followed, and that a new daemon has the servers before a prompt.
    pub async fn wake(&mut self) -> Result<()> {
        self.connect().await?;
        if !self.is_following() || self.connection_number != self.client.connection_number() {
            self.follow().await?;
        }
        Ok(())
    }

    pub fn is_following(&self) -> bool {
        self.events.is_some()
    }

    pub fn rewind(&mut self) {
        self.position = 0;
        self.events = None;
        self.held.clear();
    }

    /// Gives the next page of the history, and whether it is the last.
    pub async fn page(&mut self) -> Result<(Vec<Event>, bool)> {
        let request = ReadEvents {
            session_id: self.session_id.clone(),
            after: Some(self.position),
            skip_deltas: Some(true),
            before: None,
            limit: None,
        };
        let page = self.client.call(request).await?;
        if let Some(last) = page.events.last() {
            self.position = last.seq;
        }
        let is_last = page.events.is_empty() || self.position >= page.head;
        Ok((page.events, is_last))
    }

    /// Subscribes, once a crashed daemon has been started again.
    pub async fn follow(&mut self) -> Result<()> {
        self.events = None;
        let events = match self.client.subscribe(&self.session_id, self.position).await {
            Err(Error::Disconnected) if let Some(reason) = self.client.outage() => {
                return Err(anyhow!(reason));
            }
            subscribed => subscribed?,
        };
        self.connection_number = self.client.connection_number();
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
            self.client.call(ConfigureSession { session_id, mcp, ..Default::default() }).await?;
        }
        self.servers = servers;
        Ok(())
    }

    /// Gives `None` while the log isn't followed, as after an error. It is safe in `select!`.
    ///
    /// While a command runs, all but its asks and notices waits, since only the command's reply
    /// tells which turn is the editor's own. `session` gets each event at once, and so in order.
    pub async fn next(
        &mut self,
        session: &mut Session,
        is_command_running: bool,
    ) -> Option<Result<Event, Error>> {
        if !is_command_running && let Some(event) = self.held.pop_front() {
            return Some(Ok(event));
        }
        loop {
            match self.receive(session).await? {
                Ok(event) if is_command_running && !is_urgent(&event) => self.held.push_back(event),
                received => return Some(received),
            }
        }
    }

    async fn receive(&mut self, session: &mut Session) -> Option<Result<Event, Error>> {
        let received = self.events.as_mut()?.next().await;
        match &received {
            Ok(event) => {
                self.position = event.seq;
                session.apply(event);
            }
            Err(_) => self.events = None,
        }
        Some(received)
    }
}

fn is_urgent(event: &Event) -> bool {
    event.turn_id.is_none()
        && matches!(event.body, EventBody::Ask(_) | EventBody::AskClosed(_) | EventBody::Notice(_))
}
