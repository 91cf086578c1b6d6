//! `/stats`.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{ClearStats, CommandOutput, GetStats};

use super::methods::{clear, get};
use crate::invocation::{Invocation, report, say};

pub async fn stats(invocation: Invocation) -> Result<CommandOutput> {
    let days = match invocation.argument.as_str() {
        "" => None,
        "all" => Some(0),
        "clear" => {
            clear(invocation.daemon, ClearStats::default()).await?;
            return say("The history of usage is empty.");
        }
        number => match number.parse() {
            Ok(days @ 1..) => Some(days),
            _ => return Err(Error::invalid("use /stats, /stats DAYS, /stats all or /stats clear")),
        },
    };
    let stats = get(invocation.daemon, GetStats { days }).await?;
    report(&stats.text, &stats)
}
