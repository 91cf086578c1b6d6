//! Reports a file that could not be used.

use cxagent_protocol::SkippedFile;

pub fn skipped(path: &std::path::Path, reason: impl ToString) -> SkippedFile {
    // JSON can't hold a path that is not UTF-8.
    SkippedFile { path: path.to_string_lossy().as_ref().into(), reason: reason.to_string() }
}
