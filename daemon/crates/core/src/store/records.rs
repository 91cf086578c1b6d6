//! What a session appends to the store, and the statements that write it.

use jiff::Timestamp;
use rusqlite::{Connection, ToSql, params};

/// How many firings of each automation are kept.
const KEPT_FIRINGS: u32 = 100;
/// What a row costs beside its content, so that many small rows count as much work.
pub const ROW_BYTES: usize = 256;
/// It replaces a placeholder. A session's own row is updated, which writes a page less.
const WRITE_LISTING: &str = "REPLACE INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
    ON CONFLICT (id) DO UPDATE
    SET name = ?3, cwd = ?5, active_at = ?6, closed = ?7, busy = ?8, summary = ?9";

/// Stands for a session's id in the tables.
pub type Key = i64;

/// What is stored together or not at all.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<Record>,
    pub listing: Option<Listing>,
    /// Whether the batch counts as committed only once it would survive a power cut.
    pub needs_sync: bool,
}

pub enum Record {
    Event { seq: u64, is_transient: bool, json: String },
    Private { after_seq: u64, json: String },
    Blob { digest: String, data: Vec<u8> },
    Automation(AutomationRecord),
}

/// A row of the table `sessions`.
pub struct Listing {
    pub id: String,
    pub name: Option<String>,
    pub parent_id: Option<String>,
    pub cwd: String,
    pub is_closed: bool,
    pub is_busy: bool,
    pub summary: String,
}

pub enum AutomationRecord {
    /// Replaces the state of the session's automations. A session with nothing armed has none.
    State(Option<String>),
    /// Adds a firing to an automation's history.
    Firing { name: String, json: String },
}

impl Batch {
    pub(super) fn write(&self, transaction: &Connection, key: Key) -> rusqlite::Result<()> {
        for record in &self.records {
            record.write(transaction, key)?;
        }
        if let Some(Listing { id, name, parent_id, cwd, is_closed, is_busy, summary }) =
            &self.listing
        {
            let now = Timestamp::now().as_microsecond();
            transaction.prepare_cached(WRITE_LISTING)?.execute(params![
                key, id, name, parent_id, cwd, now, is_closed, is_busy, summary
            ])?;
        }
        Ok(())
    }
}

impl Record {
    fn write(&self, transaction: &Connection, key: Key) -> rusqlite::Result<()> {
        let execute = |sql: &str, values: &[&dyn ToSql]| {
            transaction.prepare_cached(sql)?.execute(values)?;
            Ok(())
        };
        match self {
            Self::Event { seq, is_transient, json } => execute(
                "INSERT INTO events VALUES (?, ?, ?, ?, NULL)",
                params![key, seq, is_transient, json],
            ),
            Self::Private { after_seq, json } => {
                execute("INSERT INTO asides VALUES (NULL, ?, ?, ?)", params![key, after_seq, json])
            }
            Self::Blob { digest, data } => {
                execute("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", params![key, digest, data])
            }
            Self::Automation(AutomationRecord::State(None)) => {
                execute("DELETE FROM agendas WHERE session = ?", params![key])
            }
            Self::Automation(AutomationRecord::State(Some(json))) => {
                execute("REPLACE INTO agendas VALUES (?, ?)", params![key, json])
            }
            Self::Automation(AutomationRecord::Firing { name, json }) => {
                execute("INSERT INTO firings VALUES (NULL, ?, ?, ?)", params![key, name, json])?;
                execute(
                    "DELETE FROM firings WHERE number IN (
                         SELECT number FROM firings WHERE session = ? AND name = ?
                         ORDER BY number DESC LIMIT -1 OFFSET ?)",
                    params![key, name, KEPT_FIRINGS],
                )
            }
        }
    }

    /// About how many bytes it takes.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Event { json, .. } | Self::Private { json, .. } => json.len(),
            Self::Blob { data, .. } => data.len(),
            Self::Automation(_) => 0,
        }
    }
}
