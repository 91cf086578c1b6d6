//! `/merge`.

use clap::Parser;
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{CommandOutput, Merge, Until};

use super::method::merge_with;
use crate::invocation::{Invocation, report};

const USAGE: &str = "use /merge [--into BRANCH] [--squash] [--message TEXT] [--until COMMAND] [--resolve] [--remove]";

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Flags {
    #[arg(long)]
    into: Option<String>,
    #[arg(long)]
    squash: bool,
    #[arg(long, short, allow_hyphen_values = true)]
    message: Option<String>,
    #[arg(long)]
    until: Option<String>,
    #[arg(long)]
    resolve: bool,
    #[arg(long)]
    remove: bool,
}

pub async fn run(invocation: Invocation) -> Result<CommandOutput> {
    let words = shlex::split(&invocation.argument)
        .ok_or_else(|| Error::invalid(format!("a quote is not closed; {USAGE}")))?;
    let flags = Flags::try_parse_from(words).map_err(|error| {
        let text = error.to_string();
        let cause = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
        Error::invalid(format!("{cause}; {USAGE}"))
    })?;
    let session_id = invocation.session_id();
    let Invocation { daemon, turn, .. } = invocation;
    let request = Merge {
        session_id,
        into: flags.into,
        squash: Some(flags.squash),
        message: flags.message,
        until: flags.until.map(|command| Until { command, tries: None }).or(turn.until),
        resolve: Some(flags.resolve),
        remove: Some(flags.remove),
        env: None,
    };
    let merged = merge_with(daemon, request, turn.overrides.unwrap_or_default()).await?;
    report(merged.text.clone(), &merged)
}
