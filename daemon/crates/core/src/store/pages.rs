//! Reads rows from the pages of a damaged SQLite file; see <https://sqlite.org/fileformat2.html>.
//!
//! SQLite reaches a row only through the header, the schema and the inner pages of its table, any
//! of which may be lost. Its own recovery code is not part of the library.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rusqlite::types::Value;

use super::sqlite::with_suffix;

/// This is SQLite's default page size, which every file of ours has.
pub const PAGE_BYTES: usize = 4096;
const TABLE_LEAF: u8 = 13;
const LOG_HEADER_BYTES: u64 = 32;
const FRAME_HEADER_BYTES: u64 = 24;

pub struct Pages {
    file: File,
    log: Option<File>,
    /// Where the write-ahead log has a newer version of a page.
    logged: HashMap<u64, u64>,
    file_pages: u64,
    /// The size after the last commit. The log may be damaged too, so this can be any number.
    count: u64,
}

pub struct Row {
    pub id: i64,
    pub values: Vec<Value>,
}

impl Pages {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let count = file.metadata()?.len().div_ceil(PAGE_BYTES as u64);
        let mut pages = Self { file, log: None, logged: HashMap::new(), file_pages: count, count };
        match File::open(with_suffix(path, "-wal")) {
            Ok(log) => pages.apply(log),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(pages)
    }

    /// Takes in the log's commits. Frames with another salt are left over from an earlier log.
    fn apply(&mut self, log: File) {
        let mut salt = [0; 8];
        let mut header = [0; FRAME_HEADER_BYTES as usize];
        let mut offset = LOG_HEADER_BYTES;
        let mut uncommitted = Vec::new();
        if log.read_exact_at(&mut salt, 16).is_err() {
            return;
        }
        while log.read_exact_at(&mut header, offset).is_ok() && header[8..16] == salt {
            uncommitted.push((big_endian(&header[..4]), offset + FRAME_HEADER_BYTES));
            let count_after_commit = big_endian(&header[4..8]);
            if count_after_commit != 0 {
                self.logged.extend(uncommitted.drain(..));
                self.count = count_after_commit;
            }
            offset += FRAME_HEADER_BYTES + PAGE_BYTES as u64;
        }
        self.log = Some(log);
    }

    /// The numbers of the pages that are there, in order. The first page holds only the schema.
    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        let all: BTreeSet<_> = (1..=self.file_pages).chain(self.logged.keys().copied()).collect();
        all.into_iter().filter(|number| (2..=self.count).contains(number))
    }

    /// The rows of a table that are whole on this page. Pages count from 1.
    pub fn rows(&self, number: u64) -> Vec<Row> {
        let Some(page) = self.page(number) else { return Vec::new() };
        if page[0] != TABLE_LEAF {
            return Vec::new();
        }
        let cells = big_endian(&page[3..5]) as usize;
        let offsets = page[8..].chunks_exact(2).take(cells);
        offsets.filter_map(|offset| self.row(page.get(big_endian(offset) as usize..)?)).collect()
    }

    fn page(&self, number: u64) -> Option<Vec<u8>> {
        let mut page = vec![0; PAGE_BYTES];
        let read = match (&self.log, self.logged.get(&number)) {
            (Some(log), Some(offset)) => log.read_exact_at(&mut page, *offset),
            _ => self.file.read_exact_at(&mut page, number.checked_sub(1)? * PAGE_BYTES as u64),
        };
        if read.is_ok() { Some(page) } else { None }
    }

    fn row(&self, mut cell: &[u8]) -> Option<Row> {
        let size = varint(&mut cell)?;
        if size > (self.file_pages + self.logged.len() as u64) * PAGE_BYTES as u64 {
            return None;
        }
        let size = usize::try_from(size).ok()?;
        let id = varint(&mut cell)?.cast_signed();
        let mut payload = cell.split_off(..bytes_in_cell(size))?.to_vec();
        if payload.len() < size {
            let mut next = big_endian(cell.get(..4)?);
            while payload.len() < size {
                let page = self.page(next)?;
                next = big_endian(&page[..4]);
                payload.extend(page[4..].iter().take(size - payload.len()));
            }
        }
        Some(Row { id, values: values(&payload)? })
    }
}

/// How much of a row lies in its cell. The rest is in a chain of overflow pages.
fn bytes_in_cell(size: usize) -> usize {
    const MAX_LOCAL_BYTES: usize = PAGE_BYTES - 35;
    const MIN_LOCAL_BYTES: usize = (PAGE_BYTES - 12) * 32 / 255 - 23;
    if size <= MAX_LOCAL_BYTES {
        return size;
    }
    let filling = MIN_LOCAL_BYTES + (size - MIN_LOCAL_BYTES) % (PAGE_BYTES - 4);
    if filling <= MAX_LOCAL_BYTES { filling } else { MIN_LOCAL_BYTES }
}

/// Decodes a record. Our tables hold no negative or real numbers.
fn values(record: &[u8]) -> Option<Vec<Value>> {
    let header_bytes = usize::try_from(varint(&mut &*record)?).ok()?;
    let (mut header, mut body) = record.split_at_checked(header_bytes)?;
    varint(&mut header)?;
    let mut values = Vec::new();
    while !header.is_empty() {
        let kind = usize::try_from(varint(&mut header)?).ok()?;
        // The numbers are the "serial types" of the file format.
        values.push(match kind {
            0 => Value::Null,
            1..=6 => {
                let bytes = body.split_off(..[1, 2, 3, 4, 6, 8][kind - 1])?;
                Value::Integer(big_endian(bytes).try_into().ok()?)
            }
            8 => Value::Integer(0),
            9 => Value::Integer(1),
            7 | 10 | 11 => return None,
            _ => {
                let bytes = body.split_off(..(kind - 12) / 2)?.to_vec();
                if kind % 2 == 0 {
                    Value::Blob(bytes)
                } else {
                    Value::Text(String::from_utf8(bytes).ok()?)
                }
            }
        });
    }
    Some(values)
}

/// Takes a variable-length integer off the front. No number of ours needs the ninth byte.
fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for _ in 0..8 {
        let byte = bytes.split_off_first()?;
        number = number << 7 | u64::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(number);
        }
    }
    None
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}
