//! Tells the model when someone else has changed a file that it has read.

use super::context::AgentContext;
use crate::session::{Author, Error, PrivateEntry, Result};

const MAX_NAMED_FILES: usize = 20;

impl AgentContext {
    /// Puts the changes since the last look down to `author`.
    pub(super) async fn look_at_files(&self, author: Author) -> Result<()> {
        let session = self.session.clone();
        // The output of a job grows all the time.
        let outputs = self.root().log_dir();
        // A glance costs less than a change of threads.
        if let Some(mut watch) = session.file_watch().try_lock() {
            watch.follow(&session.state().file_hashes, &outputs);
            if watch.glance(author) {
                return Ok(());
            }
        }
        let look = move || {
            let mut watch = session.file_watch().lock();
            watch.follow(&session.state().file_hashes, &outputs);
            watch.look(author);
        };
        tokio::task::spawn_blocking(look).await.map_err(Error::internal)
    }

    pub(super) async fn report_outside_changes(&self) -> Result<()> {
        self.look_at_files(Author::Other).await?;
        let paths = self.session.file_watch().lock().take_news();
        if paths.is_empty() {
            return Ok(());
        }
        let cwd = self.session.cwd();
        let mut names = Vec::new();
        for path in paths.iter().take(MAX_NAMED_FILES) {
            let name = path.strip_prefix(&cwd).unwrap_or(path).to_string_lossy();
            let gone = if path.exists() { "" } else { " (deleted)" };
            names.push(format!("{}{gone}", name.escape_debug()));
        }
        if paths.len() > MAX_NAMED_FILES {
            names.push(format!("and {} more", paths.len() - MAX_NAMED_FILES));
        }
        let note = format!(include_str!("prompts/outside-changes.md"), names = names.join(", "));
        self.transaction()?.append_private(PrivateEntry::note(&note))
    }
}
