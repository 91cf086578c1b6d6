//! Finds the daemon of a config directory, starts it when there is none, and connects to it.
//!
//! A [`DaemonClient`] is one connection, and `recovery` replaces it after a crash. Programs that
//! stay open wrap it in a [`ReconnectingClient`], which does that in the background.

mod client;
mod connect;
mod launch;
mod location;
mod reconnecting;
mod recovery;
mod remote;
mod sessions;
mod succession;

pub use client::DaemonClient;
pub use launch::program;
pub use location::Daemon;
pub use reconnecting::{ReconnectingClient, WhileOffline};
pub use remote::Host;
