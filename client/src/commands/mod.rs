//! The subcommands. Each is a `clap::Args` struct with an `execute` method, and a row below.

mod acp;
mod agents;
mod answers;
mod asks;
mod backup;
mod cancel;
mod changes;
mod close;
mod config;
mod continue_turn;
mod daemon;
mod doctor;
mod export;
mod forward;
mod generated;
mod import;
mod interactive;
mod last_session;
mod log;
mod login;
mod mcp;
mod merge;
mod models;
mod project;
mod proxy;
mod rpc;
mod rules;
mod run;
mod salvage;
mod scripts;
mod search;
mod sessions;
mod setup;
mod skills;
mod stats;
mod trust;
mod undo;
mod wait;

use anyhow::Result;

use crate::daemon::Daemon;
use crate::exit::Exit;
pub use interactive::Start;

macro_rules! subcommands {
    ($($module:ident::$name:ident,)*) => {
        #[derive(clap::Subcommand)]
        #[allow(clippy::large_enum_variant, reason = "only one is ever made")]
        pub enum Command {
            $($name($module::$name),)*
            #[command(flatten)]
            Generated(generated::Generated),
        }

        impl Command {
            /// `definition` builds the description of the whole command line.
            pub async fn execute(
                self,
                daemon: &Daemon,
                definition: fn() -> clap::Command,
            ) -> Result<Exit> {
                match self {
                    $(Self::$name(command) => command.execute(daemon).await,)*
                    Self::Generated(command) => command.execute(definition()),
                }
            }
        }
    };
}

// In the order of `--help`. The struct's name is the command's.
subcommands! {
    interactive::Attach,
    interactive::Top,
    run::Run,
    sessions::Sessions,
    search::Search,
    wait::Wait,
    cancel::Cancel,
    continue_turn::Continue,
    log::Log,
    export::Export,
    undo::Fork,
    changes::Changes,
    undo::Rewind,
    undo::Redo,
    merge::Merge,
    forward::Forward,
    close::Close,
    close::Rm,
    asks::Asks,
    answers::Approve,
    answers::Deny,
    answers::Answer,
    trust::Trust,
    trust::Untrust,
    rules::Rules,
    project::Project,
    agents::Agents,
    stats::Stats,
    scripts::Workflows,
    scripts::Automations,
    scripts::Plugins,
    skills::Skills,
    skills::Docs,
    mcp::Mcp,
    models::Models,
    setup::Setup,
    login::Login,
    login::Logout,
    config::Config,
    doctor::Doctor,
    backup::Backup,
    backup::Restore,
    daemon::Daemon,
    rpc::Rpc,
    proxy::Proxy,
    acp::Acp,
}
