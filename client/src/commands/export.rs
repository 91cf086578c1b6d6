//! `cxagent export`.

use anyhow::{Context, Result};
use cxagent_protocol::Event;
use serde_json::value::RawValue;

use super::salvage;
use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::render::Markdown;
use crate::turn::with_session_id;
use crate::{input, output, whole_output};

/// Write a whole session to stdout, as Markdown or JSON Lines
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent export review > review.md")]
pub struct Export {
    /// A session's name, its id, or the start of its id
    #[arg(value_parser = input::id)]
    id: String,
    /// A document for people, or every event
    #[arg(long, default_value = "markdown")]
    format: Format,
    /// The same as --format jsonl
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Jsonl,
}

impl Export {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let mut client = daemon.connect().await?;
        let session = client.session(&self.id).await?;
        let format = if self.json { Format::Jsonl } else { self.format };
        if format == Format::Markdown {
            output::text(&Markdown::heading(&session))?;
        }
        let mut markdown = Markdown::default();
        let mut write = |event: &Event, json: &RawValue| match format {
            Format::Markdown => output::text(&markdown.render(event)),
            Format::Jsonl => output::json_line(&with_session_id(json, &session.id)),
        };
        let mut written = 0;
        let mut outcome = client
            .replay(&session.id, 0, session.head, async |client, mut event, json| {
                if format == Format::Markdown {
                    let read_output = async |read| client.call(read).await;
                    whole_output::restore(&mut event, &session.id, read_output).await?;
                }
                written = event.seq;
                write(&event, json)
            })
            .await;
        if let Err(error) = &outcome
            && error.downcast_ref().is_some_and(salvage::is_damage)
        {
            let salvaged = salvage::read(&client, &session, written, write).await?;
            if written + salvaged < session.head {
                outcome = outcome.context("only what is whole was exported");
            } else {
                outcome = Ok(());
            }
        }
        output::text(&markdown.finish())?;
        outcome?;
        Ok(Exit::Success)
    }
}
