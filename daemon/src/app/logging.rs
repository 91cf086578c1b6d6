//! The daemon's log file.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

/// The line that takes the file past this size is its last, and a new file begins.
const MAX_FILE_BYTES: usize = 5 * 1024 * 1024;
const OLD_FILES: usize = 2;

/// Sends all `tracing` lines to the file. `CXAGENT_LOG` names the lowest level that is kept.
pub fn start(path: &Path) {
    let level_name = std::env::var("CXAGENT_LOG").unwrap_or_default();
    let level = level_name.parse().unwrap_or(Level::INFO);
    subscriber(path, level, MAX_FILE_BYTES).init();
    // A detached daemon has no stderr.
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

/// Each line starts with the fields of the spans that it is in, such as the session and the turn.
/// Those spans have the level `error`, so that no choice of level hides them.
fn subscriber(
    path: &Path,
    level: Level,
    max_file_bytes: usize,
) -> impl Subscriber + Send + Sync + use<> {
    let mut options = File::options();
    options.read(true).create(true).append(true).mode(0o600);
    let limit = ContentLimit::BytesSurpassed(max_file_bytes);
    let file =
        FileRotate::new(path, AppendCount::new(OLD_FILES), limit, Compression::None, Some(options));
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(Mutex::new(file))
        .with_target(false)
        .log_internal_errors(false)
        .finish()
        // The MCP library quotes URLs that may hold keys, and a server can make it write any
        // number of lines.
        .with(filter_fn(|line| !line.target().starts_with("rmcp")))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_log_keeps_its_newest_lines_with_their_spans_and_stays_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("daemon.log");
        tracing::subscriber::with_default(subscriber(&path, Level::WARN, 1000), || {
            let _session = tracing::error_span!("session", id = %"abc").entered();
            for number in 1..=500 {
                tracing::warn!("line {number}");
            }
            tracing::info!("below the level");
        });

        let text = fs::read_to_string(&path).unwrap();
        assert!(text.ends_with("session{id=abc}: line 500\n"), "{text}");
        let files: Vec<_> = fs::read_dir(folder.path()).unwrap().collect();
        assert_eq!(files.len(), 1 + OLD_FILES);
        for file in files {
            assert!(file.unwrap().metadata().unwrap().len() < 1100);
        }
    }
}
