//! Tests through the real programs and their socket, one module per feature.
#![allow(clippy::unwrap_used)]

mod cli;
mod layering;
#[allow(dead_code, unused_imports)]
mod support;
