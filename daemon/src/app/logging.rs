//! The daemon's log file.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use tracing::Level;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

const FILE_BYTES: usize = 5 * 1024 * 1024;
const OLD_FILES: usize = 2;

/// `CXAGENT_LOG` names the least level that is kept, such as `debug`.
pub fn start(path: &Path) {
    let mut options = File::options();
    options.read(true).create(true).append(true).mode(0o600);
    let limit = ContentLimit::BytesSurpassed(FILE_BYTES);
    let file =
        FileRotate::new(path, AppendCount::new(OLD_FILES), limit, Compression::None, Some(options));
    let level = std::env::var("CXAGENT_LOG").ok().and_then(|level| level.parse().ok());
    tracing_subscriber::fmt()
        .with_max_level(level.unwrap_or(Level::INFO))
        .with_writer(Mutex::new(file))
        .with_target(false)
        .log_internal_errors(false)
        .finish()
        // Its lines quote URLs that may hold keys, and a server can make it write any number.
        .with(filter_fn(|line| !line.target().starts_with("rmcp")))
        .init();
    // A detached daemon has no stderr.
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}
