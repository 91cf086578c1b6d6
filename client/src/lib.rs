//! The `cxagent` program. It holds no agent logic: all that it does goes through the protocol.

mod acp;
mod browser;
mod commands;
mod daemon;
mod exit;
mod flags;
mod input;
mod output;
mod render;
mod shorthand;
mod terminal;
mod turn;
mod whole_output;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};

use crate::commands::{Command, Start};
use crate::daemon::{Daemon, Host};
use crate::exit::Exit;

const EXAMPLES: &str = "\
Examples:
  cxagent                                  Work in this folder; the first run sets up a model
  cxagent 'fix the bug'                    Start with a prompt
  cxagent -c                               Go on in this folder's last session
  cxagent attach                           Come back, or join from a second terminal
  cxagent run 'fix the failing test'       Run one turn in this folder
  git diff | cxagent run --file - review   Attach a diff to the prompt

The daemon starts by itself when a command needs it.";

/// A coding agent whose sessions live in a daemon, so that they outlast terminals and scripts
#[derive(Parser)]
#[command(name = "cxagent", version, after_help = EXAMPLES)]
struct Arguments {
    /// Use this config directory, which has a daemon of its own
    #[arg(long, global = true, env = "CXAGENT_CONFIG_DIR", value_name = "DIR")]
    #[arg(help_heading = "Daemon", hide_env_values = true)]
    config_dir: Option<OsString>,
    /// Keep the sessions and all other state here, so that the config can be read-only
    #[arg(long, global = true, env = "CXAGENT_STATE_DIR", value_name = "DIR")]
    #[arg(help_heading = "Daemon", hide_env_values = true)]
    state_dir: Option<OsString>,
    /// Use this path for the daemon's socket
    #[arg(long, global = true, env = "CXAGENT_SOCKET", value_name = "PATH")]
    #[arg(help_heading = "Daemon", hide_env_values = true)]
    socket: Option<OsString>,
    /// Use that machine's daemon, through ssh
    #[arg(long, global = true, value_name = "USER@HOST", value_parser = Host::parse_name)]
    #[arg(help_heading = "Daemon")]
    host: Option<String>,
    #[command(flatten, next_help_heading = "Without a command")]
    start: Start,
    #[command(subcommand)]
    command: Option<Command>,
}

/// Runs the command that the program's arguments name.
pub fn main() -> ExitCode {
    let words = shorthand::with_print_as_run(std::env::args_os().collect(), Arguments::command);
    let exit = match execute(&Arguments::command().get_matches_from(words)) {
        Ok(exit) => exit,
        Err(error) if error.is::<output::ClosedPipe>() => Exit::Success,
        Err(error) => {
            output::notes(render::error(&format!("{error:#}")));
            Exit::of(&error)
        }
    };
    ExitCode::from(exit as u8)
}

fn execute(matches: &ArgMatches) -> Result<Exit> {
    let arguments = Arguments::from_arg_matches(matches).unwrap_or_else(|error| error.exit());
    if arguments.command.is_some() && arguments.start != Start::default() {
        return Err(Exit::Usage.because("a command's own flags go after its name"));
    }
    let is_marked_as_prompt = std::env::args_os().any(|word| word == "--");
    if !arguments.start.words.is_empty() && !is_marked_as_prompt {
        shorthand::require_prompt(&arguments.start.words, &Arguments::command())?;
    }
    // A variable that is set to nothing counts as unset.
    let path = |given: Option<OsString>| given.filter(|path| !path.is_empty()).map(PathBuf::from);
    let daemon = match arguments.host {
        Some(name) => Daemon::on(Host { name, flags: typed_daemon_flags(matches) })?,
        None => Daemon::locate(
            path(arguments.config_dir),
            path(arguments.state_dir),
            path(arguments.socket),
        )?,
    };

    // A command blocks this thread on stdin and stdout. The connection, signals and deadlines
    // have another, so that they work meanwhile.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .context("can't start a thread")?;
    let exit = runtime.block_on(async {
        match arguments.command {
            Some(command) => command.execute(&daemon, Arguments::command).await,
            None => arguments.start.execute(&daemon).await,
        }
    });
    runtime.shutdown_background();
    exit
}

/// The flags for paths, unless they come from variables, which are about this machine.
fn typed_daemon_flags(matches: &ArgMatches) -> Vec<OsString> {
    let mut flags = Vec::new();
    for (id, flag) in
        [("config_dir", "--config-dir"), ("state_dir", "--state-dir"), ("socket", "--socket")]
    {
        if matches.value_source(id) == Some(ValueSource::CommandLine)
            && let Some(value) = matches.get_one::<OsString>(id)
        {
            flags.extend([flag.into(), value.clone()]);
        }
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Arguments::command().debug_assert();
    }
}
