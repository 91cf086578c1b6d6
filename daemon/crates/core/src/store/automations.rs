//! What automations keep beside a session's log. Unlike the log it is replaced and pruned, so a
//! schedule can fire for years.

use rusqlite::{OptionalExtension, params};

use super::error::StoreError;
use super::sessions::Store;

const OF_SESSION: &str = "session = (SELECT key FROM sessions WHERE id = ?1)";

impl Store {
    /// The ids of the sessions that have an automation armed.
    pub fn with_automation_state(&self) -> Result<Vec<String>, StoreError> {
        let sql = "SELECT id FROM agendas CROSS JOIN sessions ON key = session";
        self.read(|reader| reader.prepare(sql)?.query_map([], |row| row.get(0))?.collect())
    }

    pub fn automation_state(&self, id: &str) -> Result<Option<String>, StoreError> {
        let sql = format!("SELECT json FROM agendas WHERE {OF_SESSION}");
        self.read(|reader| reader.query_row(&sql, [id], |row| row.get(0)).optional())
    }

    /// The firings of one automation, or of all, newest first.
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
