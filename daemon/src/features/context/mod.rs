//! Showing, clearing and summarising what the model is sent.

pub mod commands;
