//! `cxagent asks`.

use anyhow::Result;
use cxagent_protocol::{ListAsks, OpenAsk, code};

use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::output::{self, Line, Table};
use crate::{input, render};

/// A shorter start of an ask's id could be a session's name, such as `add`.
const SHORTEST_PREFIX: usize = 6;

/// List the permission requests and questions that wait for a person
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent asks review && cxagent approve review")]
pub struct Asks {
    /// Show this ask, or those of this session, in full
    #[arg(value_parser = input::id)]
    id: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Asks {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let client = daemon.connect().await?;
        let asks = match &self.id {
            Some(id) => matching(&client, id).await?,
            None => client.call(ListAsks::default()).await?.asks,
        };
        if self.json {
            output::json(&asks)?;
        } else if self.id.is_some() && !asks.is_empty() {
            output::print(asks.iter().flat_map(|open| {
                let lines = render::ask_and_questions(&open.ask);
                lines.into_iter().chain([render::how_to_answer(&open.ask)])
            }))?;
        } else {
            let heading = ["ID", "SESSION", "KIND", "SUMMARY"];
            let rows = asks.iter().map(row).collect();
            Table { heading, rows, when_empty: "Nothing waits for an answer." }.print()?;
        }
        Ok(Exit::Success)
    }
}

/// The open asks that an id stands for: one ask, or those of a session or a sub-agent.
pub(super) async fn matching(client: &DaemonClient, id: &str) -> Result<Vec<OpenAsk>> {
    let mut asks = client.call(ListAsks::default()).await?.asks;
    let is_named = |open: &OpenAsk| {
        let start = open.ask.ask_id.get(..id.len().max(SHORTEST_PREFIX));
        start.is_some_and(|start| start.eq_ignore_ascii_case(id))
    };
    if asks.iter().any(is_named) {
        asks.retain(is_named);
        return Ok(asks);
    }
    let session = client.session(id).await.map_err(|error| match error.code() {
        Some(code::NOT_FOUND) => Exit::Usage
            .because(format!("`{id}` is neither an open ask nor a session; see `cxagent asks`")),
        _ => error.into(),
    })?;
    asks.retain(|open| {
        open.session_id == session.id || open.ask.child_id.as_ref() == Some(&session.id)
    });
    Ok(asks)
}

fn row(open: &OpenAsk) -> [Line; 4] {
    let ask = &open.ask;
    let kind = open.ask.kind.to_string();
    if !output::is_terminal() {
        return [&ask.ask_id, &open.session_id, &kind, &ask.summary].map(Line::from);
    }
    let session = open.session_name.as_deref().unwrap_or(render::short_id(&open.session_id));
    let child = ask.child_id.as_deref().map(|id| format!(" > {}", render::short_id(id)));
    let asker = format!("{session}{}", child.unwrap_or_default());
    [render::short_id(&ask.ask_id), &asker, &kind, &ask.summary].map(Line::from)
}
