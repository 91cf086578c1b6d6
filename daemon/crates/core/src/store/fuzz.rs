//! What must hold for any damaged database. A target in `.fuzz/` calls this.

use std::fs;

use rusqlite::types::Value;

use super::pages::{PAGE_BYTES, Pages};

/// Takes the bytes as a file's one page, and also as the start of its log. Neither the count of
/// pages nor a row may be larger than the files, since a salvage would take for ever.
pub fn pages(bytes: &[u8]) {
    let folder = tempfile::tempdir().expect("there is a temp folder");
    let mut content = bytes.to_vec();
    for (name, size) in [("a.db", PAGE_BYTES), ("a.db-wal", 2 * PAGE_BYTES)] {
        content.resize(size, 0);
        fs::write(folder.path().join(name), &content).expect("the folder is ours");
    }
    let pages = Pages::open(&folder.path().join("a.db")).expect("the files are there");
    assert!(pages.numbers().count() <= 2);
    for row in pages.numbers().chain([1]).flat_map(|number| pages.rows(number)) {
        let size = |value: &Value| match value {
            Value::Text(text) => text.len(),
            Value::Blob(bytes) => bytes.len(),
            Value::Null | Value::Integer(_) | Value::Real(_) => 0,
        };
        assert!(row.values.iter().map(size).sum::<usize>() <= 3 * PAGE_BYTES);
    }
}

#[test]
fn the_check_holds_for_a_row_and_for_a_log_that_claims_a_huge_file() {
    pages(&[[0; 32].as_slice(), b"\0\0\0\x02\xff\xff\xff\xff"].concat());
    pages(b"\x0d\0\0\0\x01\0\0\0\0\x0a\x04\x01\x02\x11ab");
}
