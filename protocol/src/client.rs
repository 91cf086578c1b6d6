//! A typed connection to the daemon.
