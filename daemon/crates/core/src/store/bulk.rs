//! Deleting and copying whole sessions, in steps between which other sessions can commit.
//!
//! Meanwhile a session's row is a placeholder with an empty `parent_id`, which no lookup finds.
//! A start deletes the sessions that a crash left in that state.

use super::deletion::{Deletion, STEP_BYTES, hide};
use super::error::StoreError;
use super::records::{Batch, Key, ROW_BYTES, Record};
use super::sessions::Store;

impl Store {
    /// Removes all that is stored for these sessions, and gives the space back to the disk.
    /// Their logs must have been given up.
    pub async fn delete(&self, keys: Vec<Key>) -> Result<(), StoreError> {
        let deletion = self.deletion(keys);
        let deleted = tokio::task::spawn_blocking(move || deletion.run()).await;
        deleted.map_err(|_| StoreError::closed())?
    }

    /// Blocks while it stores the start of a new log. The session exists only from the commit of
    /// its first listing.
    pub fn stage(&self, key: Key, records: Vec<Record>) -> Result<(), StoreError> {
        let staged = self.stage_in_steps(key, records);
        if staged.is_err()
            && let Err(error) = self.deletion(vec![key]).run()
        {
            tracing::warn!("can't delete an unfinished copy of a session: {error}");
        }
        staged
    }

    fn stage_in_steps(&self, key: Key, records: Vec<Record>) -> Result<(), StoreError> {
        self.database.write(|transaction| hide(transaction, key))?;
        let mut records = records.into_iter().peekable();
        while records.peek().is_some() {
            let mut batch = Batch::default();
            let mut bytes = 0;
            while bytes < STEP_BYTES
                && let Some(record) = records.next()
            {
                bytes += record.size() + ROW_BYTES;
                batch.records.push(record);
            }
            self.database.write_step(|transaction| batch.write(transaction, key))?;
        }
        Ok(())
    }

    fn deletion(&self, keys: Vec<Key>) -> Deletion {
        Deletion { database: self.database.clone(), syncer: self.syncer.clone(), keys }
    }
}
