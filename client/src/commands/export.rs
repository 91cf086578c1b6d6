//! `cxagent export`.

use anyhow::Result;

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
        if let Err(error) = client.connection.events(&session.id, session.head).await
            && error.code() == Some(cxagent_protocol::code::STORAGE)
        {
            let written =
                super::salvage::export(&client, &session, format == Format::Jsonl).await?;
            if written < session.head {
                return Err(anyhow::Error::from(error).context("only what is whole was exported"));
            }
            return Ok(Exit::Success);
        }
        if format == Format::Markdown {
            output::text(&Markdown::heading(&session))?;
        }
        let mut markdown = Markdown::default();
        client
            .replay(&session.id, 0, session.head, async |client, mut event, json| {
                if format == Format::Jsonl {
                    return output::json_line(&with_session_id(json, &session.id));
                }
                whole_output::restore(&mut event, &session.id, async |read| {
                    client.call(read).await
                })
                .await?;
                output::text(&markdown.render(&event))
            })
            .await?;
        output::text(&markdown.finish())?;
        Ok(Exit::Success)
    }
}
