//! `cxagent stats`.

use anyhow::Result;
use cxagent_protocol::{ClearStats, GetStats};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::output;

/// Show the tokens, cost and tool calls of all sessions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent stats 30 --json | jq '.models[].name'")]
pub struct Stats {
    /// How many days to cover, today included [default: 7]. `clear` deletes the history
    #[arg(value_name = "DAYS|all|clear", value_parser = period)]
    period: Option<Period>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy)]
enum Period {
    /// Zero days stands for the whole history.
    Days(u32),
    Clear,
}

impl Stats {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let client = daemon.connect().await?;
        let days = match self.period {
            None => None,
            Some(Period::Days(days)) => Some(days),
            Some(Period::Clear) => {
                client.call(ClearStats::default()).await?;
                output::note("The history of usage is empty.");
                return Ok(Exit::Success);
            }
        };
        let stats = client.call(GetStats { days }).await?;
        if self.json {
            output::json(&stats)?;
        } else {
            output::text(&stats.text)?;
        }
        Ok(Exit::Success)
    }
}

fn period(text: &str) -> Result<Period, &'static str> {
    match (text, text.parse()) {
        ("all", _) => Ok(Period::Days(0)),
        ("clear", _) => Ok(Period::Clear),
        (_, Ok(days @ 1..)) => Ok(Period::Days(days)),
        _ => Err("give a number of days from 1, `all` or `clear`"),
    }
}
