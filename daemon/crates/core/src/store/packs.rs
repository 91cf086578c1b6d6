//! Packs runs of transient events, which are many and much alike, into the row of the run's last one.
//!
//! A reader gets the same events before and after, so a run that a crash left unpacked does no harm.

use std::collections::HashMap;
use std::io::{self, Write};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use rusqlite::types::{FromSqlError, Type};
use rusqlite::{Row, params};

use super::columns;
use super::database::Database;
use super::error::StoreError;
use super::records::{Batch, Key, Record};

/// Reading one event of a pack unpacks all of them, so a run ends at either limit.
const MAX_EVENTS: u64 = 256;
const MAX_BYTES: usize = 64 * 1024;
/// Fewer events would hardly shrink.
const MIN_EVENTS: u64 = 4;
/// Packing holds up commits, so it waits for the end of a stream, or until this many runs are full.
const MAX_WAITING_RUNS: usize = 16;

/// Transient events that follow each other in a log.
pub struct Run {
    key: Key,
    first: u64,
    last: u64,
    bytes: usize,
}

/// The runs of each streaming session that are not yet to be packed. Only the last has room.
#[derive(Default)]
pub struct OpenRuns(HashMap<Key, Vec<Run>>);

impl OpenRuns {
    /// Follows a batch that was committed, and gives the runs that are now to be packed.
    pub fn follow(&mut self, key: Key, batch: &Batch) -> Vec<Run> {
        let mut due = Vec::new();
        for record in &batch.records {
            let Record::Event { seq, is_transient, json } = record else { continue };
            if !is_transient {
                due.extend(self.0.remove(&key).unwrap_or_default());
                continue;
            }
            let runs = self.0.entry(key).or_default();
            if let Some(run) = runs.last_mut().filter(|run| run.has_room()) {
                run.last = *seq;
                run.bytes += json.len();
                continue;
            }
            if runs.len() == MAX_WAITING_RUNS {
                due.append(runs);
            }
            runs.push(Run { key, first: *seq, last: *seq, bytes: json.len() });
        }
        due.retain(|run| run.len() >= MIN_EVENTS);
        due
    }
}

impl Run {
    fn len(&self) -> u64 {
        (self.last + 1).saturating_sub(self.first)
    }

    fn has_room(&self) -> bool {
        self.len() < MAX_EVENTS && self.bytes < MAX_BYTES
    }

    /// Compresses before it takes the writer, so that no commit waits for that.
    pub fn pack(&self, database: &Database) -> Result<(), StoreError> {
        const EARLIER: &str = "FROM events WHERE session = ? AND seq >= ? AND seq < ?";
        let bounds = params![self.key, self.first, self.last];
        let lines: Vec<String> = database.read(|reader| {
            let sql =
                format!("SELECT json {EARLIER} AND transient AND earlier IS NULL ORDER BY seq");
            reader.prepare_cached(&sql)?.query_map(bounds, |row| row.get(0))?.collect()
        })?;
        // The session may have been deleted since.
        if lines.len() as u64 + 1 != self.len() {
            return Ok(());
        }
        let packed = compress(&columns::encode(&lines.join("\n")))
            .map_err(|error| StoreError::of("compress", &database.path, error))?;
        database.write(|transaction| {
            transaction.prepare_cached(&format!("DELETE {EARLIER}"))?.execute(bounds)?;
            transaction
                .prepare_cached("UPDATE events SET earlier = ? WHERE session = ? AND seq = ?")?
                .execute(params![packed, self.key, self.last])?;
            Ok(())
        })
    }
}

fn compress(text: &str) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes())?;
    encoder.finish()
}

/// Gives the lines of a pack. Format 2 of the database has them as they are, and not in columns.
pub fn decompress(packed: &[u8]) -> io::Result<String> {
    let text = io::read_to_string(ZlibDecoder::new(packed))?;
    if !text.starts_with(columns::COLUMN) {
        return Ok(text);
    }
    columns::decode(&text).ok_or_else(|| io::Error::other("a pack's columns don't fit together"))
}

pub struct StoredEvent {
    pub seq: u64,
    pub is_transient: bool,
    pub json: String,
}

/// The columns that [`unpack`] needs.
pub const EVENT_COLUMNS: &str = "seq, transient, json, earlier";

/// Gives all events of a row, oldest first.
pub fn unpack(row: &Row) -> rusqlite::Result<Vec<StoredEvent>> {
    let own = StoredEvent { seq: row.get(0)?, is_transient: row.get(1)?, json: row.get(2)? };
    let Some(packed) = row.get_ref(3)?.as_blob_or_null()? else { return Ok(vec![own]) };
    let text = decompress(packed)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(3, Type::Blob, error.into()))?;
    let lines: Vec<_> = text.split('\n').collect();
    let first = own.seq.checked_sub(lines.len() as u64).ok_or(FromSqlError::InvalidType)?;
    let mut events = Vec::with_capacity(lines.len() + 1);
    for (seq, json) in (first..).zip(lines) {
        events.push(StoredEvent { seq, is_transient: true, json: json.into() });
    }
    events.push(own);
    Ok(events)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;
    use crate::store::{Page, Store};

    fn random_log(random: &mut fastrand::Rng) -> Batch {
        let mut batch = Batch::default();
        for seq in 1..=1500 {
            let json = format!(r#"{{"seq":{seq},"text":"word {}"}}"#, random.u8(..));
            batch.records.push(Record::Event { seq, is_transient: random.u8(..) > 2, json });
            if random.u8(..) < 5 {
                batch.records.push(Record::Private { after_seq: seq, json: "private".into() });
            }
        }
        batch
    }

    fn replayed(store: &Store, key: Key) -> Vec<(u64, String)> {
        let mut all = Vec::new();
        let visit = |record| {
            if let Record::Event { seq, json, .. } | Record::Private { after_seq: seq, json } =
                record
            {
                all.push((seq, json));
            }
            Ok::<_, Infallible>(())
        };
        store.replay(key, true, None, visit).unwrap().unwrap();
        all
    }

    #[test]
    fn a_pack_of_format_2_is_read() {
        let lines = "{\"seq\":1}\n{\"seq\":2}";
        assert_eq!(decompress(&compress(lines).unwrap()).unwrap(), lines);
    }

    #[test]
    fn runs_wait_for_the_end_of_their_stream_but_not_for_ever() {
        let mut runs = OpenRuns::default();
        let mut follow = |seq, is_transient| {
            let records = vec![Record::Event { seq, is_transient, json: "{}".into() }];
            runs.follow(1, &Batch { records, ..Batch::default() }).iter().map(Run::len).sum::<u64>()
        };
        let due: Vec<_> = (1..=5000).map(|seq| follow(seq, true)).filter(|due| *due > 0).collect();
        assert_eq!(due, [4096]);
        assert_eq!(follow(5001, false), 904);
    }

    #[test]
    fn a_packed_log_reads_like_a_plain_one() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let batch = random_log(&mut random);
        let (plain, packed) = (1, 2);
        for key in [plain, packed] {
            store.database.write(|transaction| batch.write(transaction, key)).unwrap();
        }
        for run in OpenRuns::default().follow(packed, &batch) {
            run.pack(&store.database).unwrap();
        }
        let sql = "SELECT count(*) FROM events WHERE session = ?";
        let rows: u32 = store.read(|it| it.query_row(sql, [packed], |row| row.get(0))).unwrap();
        assert!(rows < 300, "{rows}");

        assert_eq!(replayed(&store, packed), replayed(&store, plain));
        for _ in 0..200 {
            let first = random.u64(..1600);
            let page = Page {
                seqs: first..=first + random.u64(..400),
                is_backward: random.bool(),
                live_from: random.u64(..1600),
                max_events: random.usize(..300),
                max_bytes: random.usize(..9000),
            };
            assert_eq!(store.events(packed, &page).unwrap(), store.events(plain, &page).unwrap());
        }
    }
}
