//! What automations keep beside a session's log. Unlike the log it is replaced and pruned, so a
//! schedule can fire for years.

use rusqlite::{OptionalExtension, Transaction, params};

use super::error::StoreError;
use super::{Key, Store};

const KEPT_FIRINGS: u32 = 100;
const OF_SESSION: &str = "session = (SELECT key FROM sessions WHERE id = ?1)";

pub enum AutomationRecord {
    /// Replaces the session's agenda. A session with nothing armed has none.
    State(Option<String>),
    Firing {
        name: String,
        json: String,
    },
}

impl AutomationRecord {
    pub(super) fn write(&self, transaction: &Transaction, key: Key) -> rusqlite::Result<usize> {
        let statement = |sql| transaction.prepare_cached(sql);
        match self {
            Self::State(None) => statement("DELETE FROM agendas WHERE session = ?")?.execute([key]),
            Self::State(Some(json)) => {
                statement("REPLACE INTO agendas VALUES (?, ?)")?.execute(params![key, json])
            }
            Self::Firing { name, json } => {
                statement("INSERT INTO firings VALUES (NULL, ?, ?, ?)")?
                    .execute(params![key, name, json])?;
                statement(
                    "DELETE FROM firings WHERE number IN (
                         SELECT number FROM firings WHERE session = ? AND name = ?
                         ORDER BY number DESC LIMIT -1 OFFSET ?)",
                )?
                .execute(params![key, name, KEPT_FIRINGS])
            }
        }
    }
}

impl Store {
    /// The ids of the sessions that have an agenda.
    pub fn with_automation_state(&self) -> Result<Vec<String>, StoreError> {
        let sql = "SELECT id FROM agendas CROSS JOIN sessions ON key = session";
        self.read(|reader| reader.prepare(sql)?.query_map([], |row| row.get(0))?.collect())
    }

    pub fn automation_state(&self, id: &str) -> Result<Option<String>, StoreError> {
        let sql = format!("SELECT json FROM agendas WHERE {OF_SESSION}");
        self.read(|reader| reader.query_row(&sql, [id], |row| row.get(0)).optional())
    }

    /// Newest first.
    pub fn firings(
        &self,
        id: &str,
        name: Option<&str>,
        limit: u32,
    ) -> Result<Vec<String>, StoreError> {
        let sql = format!(
            "SELECT json FROM firings WHERE {OF_SESSION} AND (?2 IS NULL OR name = ?2)
             ORDER BY number DESC LIMIT ?3"
        );
        self.read(|reader| {
            reader.prepare(&sql)?.query_map(params![id, name, limit], |row| row.get(0))?.collect()
        })
    }
}
