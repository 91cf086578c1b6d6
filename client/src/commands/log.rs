//! `cxagent log`.

use anyhow::Result;

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::render::{Detail, Transcript};
use crate::turn::with_session_id;
use crate::{input, output, whole_output};

/// Show a session's conversation
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent log review --follow")]
pub struct Log {
    /// A session's name, its id, or the start of its id
    #[arg(value_parser = input::id)]
    id: String,
    /// Keep showing what happens
    #[arg(long, short)]
    follow: bool,
    /// Show the reasoning too, and all tool output, uncut
    #[arg(long, conflicts_with = "json")]
    full: bool,
    /// Start after the event with this number
    #[arg(long, value_name = "SEQ", default_value_t = 0, hide_default_value = true)]
    after: u64,
    /// Print the events, one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Log {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let mut client = daemon.connect().await?;
        let session = client.session(&self.id).await?;
        let detail = if self.full { Detail::Full } else { Detail::Conversation };
        let mut transcript = Transcript::new(&session, detail);
        output::exit_when_stdout_closes();
        let last = if self.follow { u64::MAX } else { session.head };
        client
            .replay(&session.id, self.after, last, async |client, mut event, json| {
                if self.full {
                    whole_output::restore(&mut event, &session.id, async |read| {
                        client.call(read).await
                    })
                    .await?;
                }
                if self.json {
                    output::json_line(&with_session_id(json, &session.id))
                } else {
                    output::print(transcript.render(&event))
                }
            })
            .await?;
        output::print(transcript.finish())?;
        Ok(Exit::Success)
    }
}
