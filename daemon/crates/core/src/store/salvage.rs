//! Saving the rows of a damaged database, and what repairing its logs needs.

use std::path::Path;

use anyhow::Result;
use rusqlite::types::Value::{Blob, Integer, Null, Text};
use rusqlite::{Connection, params_from_iter};
use sha2::{Digest, Sha256};

use super::error::StoreError;
use super::packs;
use super::pages::{Pages, Row};
use super::read::SessionRow;
use super::records::Key;
use super::sessions::Store;

/// Copies every whole row into an empty database.
pub fn copy_rows(damaged: &Path, target: &mut Connection) -> Result<()> {
    let pages = Pages::open(damaged)?;
    let transaction = target.transaction()?;
    for number in pages.numbers() {
        for Row { id, mut values } in pages.rows(number) {
            // A page doesn't name its table, but no two tables have the same types of columns.
            let table = match &values[..] {
                [Integer(_), Integer(_), Integer(_), Text(_), Blob(packed)]
                    if packs::decompress(packed).is_ok() =>
                {
                    "events"
                }
                // The row's pack is damaged, or it has none.
                [Integer(_), Integer(_), Integer(_), Text(_), ..] => {
                    values.truncate(4);
                    values.push(Null);
                    "events"
                }
                [Null, Integer(_), Integer(_), Text(_)] => "asides",
                [Null, Integer(_), Text(_), Text(_)] => "firings",
                [Null, Text(_)] => "agendas",
                [Integer(_), Text(digest), Blob(data)]
                    if *digest == format!("{:x}", Sha256::digest(data)) =>
                {
                    "blobs"
                }
                [
                    Null,
                    Text(_),
                    Null | Text(_),
                    Null | Text(_),
                    Text(_),
                    Integer(_),
                    Integer(_),
                    Integer(_),
                    Text(_),
                ] => "sessions",
                _ => continue,
            };
            // A column that is the row's id is stored as null.
            if values[0] == Null {
                values[0] = Integer(id);
            }
            let marks = vec!["?"; values.len()].join(", ");
            let sql = format!("INSERT OR IGNORE INTO {table} VALUES ({marks})");
            transaction.prepare_cached(&sql)?.execute(params_from_iter(values))?;
        }
    }
    Ok(transaction.commit()?)
}

impl Store {
    /// Every session that has left a trace, with its row if that is there.
    pub fn traces(&self) -> Result<Vec<(Key, Option<SessionRow>)>, StoreError> {
        let sql = "SELECT key FROM sessions UNION SELECT session FROM events
            UNION SELECT session FROM asides UNION SELECT session FROM blobs
            EXCEPT SELECT key FROM sessions WHERE parent_id = ''";
        let keys: Vec<Key> =
            self.read(|reader| reader.prepare(sql)?.query_map([], |row| row.get(0))?.collect())?;
        let mut traces = Vec::new();
        for key in keys {
            let row = self.sessions("key = ?", [key])?.pop();
            traces.push((key, row));
        }
        Ok(traces)
    }

    /// Removes a session's events and private entries, so that they can be appended again.
    pub fn clear_log(&self, key: Key) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            transaction.execute("DELETE FROM events WHERE session = ?", [key])?;
            transaction.execute("DELETE FROM asides WHERE session = ?", [key])?;
            Ok(())
        })
    }
}
