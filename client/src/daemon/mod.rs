//! Finds the daemon of a config directory, starts it when there is none, and connects to it.
//!
//! A [`DaemonClient`] is one connection, and `recovery` replaces it after a crash. Programs that
//! stay open wrap it in a [`ReconnectingClient`], which does that in the background. So each has
//! its own loop for sending again: the first connects for itself, and the second waits for its task.

mod client;
mod connect;
mod launch;
mod location;
mod reconnecting;
mod recovery;
mod remote;
mod sessions;
mod slash;
mod succession;

pub use client::DaemonClient;
pub use launch::program;
pub use location::Daemon;
pub use reconnecting::{ReconnectingClient, WhileOffline};
pub use remote::Host;
pub use slash::send_command;
