//! The queries for sessions' rows, events and blobs.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::str::FromStr;

use jiff::Timestamp;
use rusqlite::{Params, Row, params};

use super::error::StoreError;
use super::packs::{EVENT_COLUMNS, StoredEvent, unpack};
use super::records::{Key, Record};
use super::sessions::Store;

/// The letter `g` sorts after every digit of a digest.
const BLOB_BY_DIGEST: &str = "blobs WHERE session = ?1 AND digest >= ?2 AND digest < ?2 || 'g'";

/// A session's row.
pub struct SessionRow {
    pub key: Key,
    pub id: String,
    pub is_busy: bool,
    pub summary: String,
    pub cursor: Cursor,
}

/// A place in the list of sessions.
#[derive(Clone, Copy)]
pub struct Cursor {
    active_at: i64,
    key: Key,
}

/// Which events to read.
pub struct Page {
    pub seqs: RangeInclusive<u64>,
    /// Whether the events are taken from the end of the range.
    pub is_backward: bool,
    /// Transient events before this `seq` are left out.
    pub live_from: u64,
    pub max_events: usize,
    /// The event that passes this size is the last.
    pub max_bytes: usize,
}

impl Store {
    pub fn session(&self, id: &str) -> Result<Option<SessionRow>, StoreError> {
        Ok(self.sessions("id = ?", [id])?.pop())
    }

    pub fn named(&self, name: &str) -> Result<Vec<SessionRow>, StoreError> {
        self.sessions("name = ?", [name])
    }

    pub fn with_id_prefix(&self, prefix: &str, limit: u32) -> Result<Vec<SessionRow>, StoreError> {
        let filter = "id >= ?1 AND id < ?1 || '~' AND parent_id IS NOT '' LIMIT ?2";
        self.sessions(filter, params![prefix, limit])
    }

    pub fn children(&self, id: &str) -> Result<Vec<SessionRow>, StoreError> {
        self.sessions("parent_id = ?", [id])
    }

    /// Whether a top-level session is in this folder or under it.
    pub fn has_any_within(&self, folder: &str, except: Option<&str>) -> Result<bool, StoreError> {
        // `0` is the character after `/`.
        let filter = "parent_id IS NULL AND (cwd = ?1 OR cwd > ?1 || '/' AND cwd < ?1 || '0')";
        Ok(self.sessions(filter, [folder])?.iter().any(|row| Some(&*row.id) != except))
    }

    pub fn busy(&self) -> Result<Vec<SessionRow>, StoreError> {
        self.sessions("busy", [])
    }

    /// Top-level sessions, last active first.
    pub fn list(
        &self,
        cwd: Option<&str>,
        after: Option<Cursor>,
        limit: u32,
    ) -> Result<Vec<SessionRow>, StoreError> {
        let Cursor { active_at, key } = after.unwrap_or(Cursor { active_at: i64::MAX, key: 0 });
        let folder = if cwd.is_some() { "cwd = ?1" } else { "?1 IS NULL" };
        let filter = format!(
            "parent_id IS NULL AND {folder} AND (active_at, key) < (?2, ?3)
             ORDER BY active_at DESC, key DESC LIMIT ?4"
        );
        self.sessions(&filter, params![cwd, active_at, key, limit])
    }

    /// The top-level sessions that were active after a place in the list. They come by falling key
    /// from `below`, since that order never changes.
    pub fn list_active_after(
        &self,
        cwd: Option<&str>,
        place: Cursor,
        below: Key,
        limit: u32,
    ) -> Result<Vec<SessionRow>, StoreError> {
        let filter = "parent_id IS NULL AND (?1 IS NULL OR cwd = ?1) AND active_at > ?2
            AND key < ?3 ORDER BY key DESC LIMIT ?4";
        self.sessions(filter, params![cwd, place.active_at, below, limit])
    }

    /// Visits the events of all logs that are not transient, each log's newest first.
    pub fn scan_events(&self, mut visit: impl FnMut(Key, &str)) -> Result<(), StoreError> {
        self.read(|reader| {
            let sql = "SELECT session, json FROM events WHERE NOT transient ORDER BY rowid DESC";
            let mut statement = reader.prepare_cached(sql)?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                visit(row.get(0)?, row.get_ref(1)?.as_str()?);
            }
            Ok(())
        })
    }

    /// The `seq` of the newest event that is stored.
    pub fn head(&self, key: Key) -> Result<u64, StoreError> {
        let sql = "SELECT ifnull(max(seq), 0) FROM events WHERE session = ?";
        self.read(|reader| reader.query_row(sql, [key], |row| row.get(0)))
    }

    /// The `seq` and the JSON of some events, oldest first.
    pub fn events(&self, key: Key, page: &Page) -> Result<Vec<(u64, String)>, StoreError> {
        let bounds = [*page.seqs.start(), *page.seqs.end(), page.live_from];
        let [first, last, live_from] = bounds.map(|seq| i64::try_from(seq).unwrap_or(i64::MAX));
        let order = if page.is_backward { "DESC" } else { "ASC" };
        // The last events of the range may be packed into a row after it.
        let sql = format!(
            "SELECT {EVENT_COLUMNS} FROM events WHERE session = ?1 AND seq BETWEEN ?2
             AND ifnull((SELECT min(seq) FROM events WHERE session = ?1 AND seq >= ?3), ?3)
             AND (NOT transient OR seq >= ?4) ORDER BY seq {order}"
        );
        self.read(|reader| {
            let mut statement = reader.prepare_cached(&sql)?;
            let mut events = Vec::new();
            let mut bytes = 0;
            'rows: for row in statement.query_map([key, first, last, live_from], unpack)? {
                let mut row = row?;
                if page.is_backward {
                    row.reverse();
                }
                for StoredEvent { seq, is_transient, json } in row {
                    if events.len() >= page.max_events || bytes >= page.max_bytes {
                        break 'rows;
                    }
                    if page.seqs.contains(&seq) && (!is_transient || seq >= page.live_from) {
                        bytes += json.len();
                        events.push((seq, json));
                    }
                }
            }
            if page.is_backward {
                events.reverse();
            }
            Ok(events)
        })
    }

    /// Visits a log's events and private entries in the order in which they were appended, until `visit`
    /// fails or the event `before` is next.
    pub fn replay<E>(
        &self,
        key: Key,
        with_transient: bool,
        before: Option<u64>,
        mut visit: impl FnMut(Record) -> Result<(), E>,
    ) -> Result<Result<(), E>, StoreError> {
        let before = before.unwrap_or(i64::MAX.unsigned_abs());
        self.read(|reader| {
            let mut rows = reader.prepare_cached(&format!(
                "SELECT {EVENT_COLUMNS} FROM events
                 WHERE session = ? AND seq < ? AND (NOT transient OR ?) ORDER BY seq"
            ))?;
            let mut entries = reader.prepare_cached(
                "SELECT after_seq, json FROM asides
                 WHERE session = ? AND after_seq < ? ORDER BY number",
            )?;
            let mut rows = rows.query_map(params![key, before, with_transient], unpack)?;
            let mut entries =
                entries.query_map(params![key, before], |row| <(u64, String)>::try_from(row))?;
            let mut events = VecDeque::new();
            let mut entry = entries.next().transpose()?;
            loop {
                if events.is_empty() {
                    events = rows.next().transpose()?.unwrap_or_default().into();
                }
                // A private entry comes after the event whose `seq` it carries.
                let next_seq = events.front().map_or(u64::MAX, |event| event.seq);
                let record = if let Some((after_seq, json)) =
                    entry.take_if(|(after_seq, _)| *after_seq < next_seq)
                {
                    entry = entries.next().transpose()?;
                    Record::Private { after_seq, json }
                } else if let Some(StoredEvent { seq, is_transient, json }) = events.pop_front() {
                    Record::Event { seq, is_transient, json }
                } else {
                    return Ok(Ok(()));
                };
                if let Err(error) = visit(record) {
                    return Ok(Err(error));
                }
            }
        })
    }

    /// The start of a digest is enough, since the first release stored only that of some contents.
    pub fn blob(&self, key: Key, digest: &str) -> Result<Vec<u8>, StoreError> {
        self.read(|reader| {
            reader
                .prepare_cached(&format!("SELECT data FROM {BLOB_BY_DIGEST}"))?
                .query_row(params![key, digest], |row| row.get(0))
        })
    }

    pub fn has_blob(&self, key: Key, digest: &str) -> Result<bool, StoreError> {
        self.read(|reader| {
            reader
                .prepare_cached(&format!("SELECT 1 FROM {BLOB_BY_DIGEST}"))?
                .exists(params![key, digest])
        })
    }

    pub(super) fn sessions(
        &self,
        filter: &str,
        values: impl Params,
    ) -> Result<Vec<SessionRow>, StoreError> {
        let sql = format!("SELECT key, id, busy, summary, active_at FROM sessions WHERE {filter}");
        let read_row = |row: &Row| {
            let (key, id, is_busy, summary, active_at) = row.try_into()?;
            Ok(SessionRow { key, id, is_busy, summary, cursor: Cursor { active_at, key } })
        };
        self.read(|reader| reader.prepare_cached(&sql)?.query_map(values, read_row)?.collect())
    }
}

impl Cursor {
    pub fn is_before(self, time: Timestamp) -> bool {
        self.active_at < time.as_microsecond()
    }

    /// The place after which come the sessions that were last active before this time.
    pub fn at(time: Timestamp) -> Self {
        Self { active_at: time.as_microsecond(), key: 0 }
    }
}

impl std::fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}.{}", self.active_at, self.key)
    }
}

impl FromStr for Cursor {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (active_at, key) = text.split_once('.').unwrap_or_default();
        Ok(Self { active_at: active_at.parse()?, key: key.parse()? })
    }
}
