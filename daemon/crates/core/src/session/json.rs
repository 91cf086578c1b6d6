//! Limits the nesting of stored JSON, since `serde_json` can't read back more than 128 levels.

use anyhow::bail;
use serde::Serialize;
use serde_json::Value;

use super::error::{Error, Result};

/// The limit for a value from a model or a client.
const MAX_VALUE_DEPTH: usize = 100;
/// This leaves an entry room around such a value, and a reply room around the entry.
const MAX_ENTRY_DEPTH: usize = 116;

/// Says why a value couldn't be stored as part of an entry.
pub fn check_depth(value: &Value) -> anyhow::Result<()> {
    if depth(&value.to_string()) > MAX_VALUE_DEPTH {
        bail!("it is nested more than {MAX_VALUE_DEPTH} levels deep.");
    }
    Ok(())
}

pub fn to_stored_json(entry: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(entry).map_err(Error::internal)?;
    // Counting is much faster than scanning, and settles nearly every case.
    let openings = json.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count();
    if openings > MAX_ENTRY_DEPTH && depth(&json) > MAX_ENTRY_DEPTH {
        return Err(Error::invalid(format!(
            "a JSON value is nested too deeply to be stored; keep it to {MAX_VALUE_DEPTH} levels"
        )));
    }
    Ok(json)
}

/// The deepest nesting in valid JSON.
fn depth(json: &str) -> usize {
    let mut level = 0;
    let mut deepest = 0;
    let mut is_in_string = false;
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => {
                // The escaped byte may be a quote.
                bytes.next();
            }
            b'[' | b'{' if !is_in_string => level += 1,
            b']' | b'}' if !is_in_string => level -= 1,
            _ => {}
        }
        deepest = deepest.max(level);
    }
    deepest
}

#[cfg(test)]
mod tests {
    #[test]
    fn brackets_in_strings_are_no_nesting() {
        for (json, depth) in
            [("1", 0), ("[[],[{}]]", 3), (r#"["[[[", "\"[["]"#, 1), (r#"["\\", [[]]]"#, 3)]
        {
            assert_eq!(super::depth(json), depth, "{json}");
        }
    }
}
