//! Repairs a message whose text is not valid Unicode, as when a server cuts a result in the middle
//! of a character. `rmcp` would drop the message, and the call would wait in vain.

use std::io;

use bytes::Bytes;
use futures_util::stream;
use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;

/// The length of `\ud83d`.
const ESCAPE_BYTES: usize = 6;

/// Repairs each line. A line that is too long passes in pieces, and `rmcp` refuses it.
pub fn repair_lines(reader: impl AsyncRead + Send + Unpin) -> impl AsyncRead + Send + Unpin {
    let lines = stream::try_unfold(BufReader::new(reader), |mut reader| async move {
        let mut line = Vec::new();
        (&mut reader).take(DEFAULT_MAX_LINE_LENGTH as u64).read_until(b'\n', &mut line).await?;
        if line.is_empty() {
            return io::Result::Ok(None);
        }
        let mut line = String::from_utf8_lossy(&line).into_owned();
        repair_surrogates(&mut line);
        Ok(Some((Bytes::from(line), reader)))
    });
    StreamReader::new(Box::pin(lines))
}

/// Puts U+FFFD in the place of each escape in a JSON text that is half of a surrogate pair.
pub fn repair_surrogates(json: &mut String) {
    let mut lone = Vec::new();
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match code_unit(json, at) {
            Some(0xD800..=0xDBFF)
                if matches!(code_unit(json, at + ESCAPE_BYTES), Some(0xDC00..=0xDFFF)) =>
            {
                next = at + 2 * ESCAPE_BYTES;
            }
            Some(0xD800..=0xDFFF) => lone.push(at),
            _ => {}
        }
    }
    for at in lone {
        json.replace_range(at..at + ESCAPE_BYTES, "\\ufffd");
    }
}

fn code_unit(json: &str, at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix("\\u")?;
    u16::from_str_radix(digits, 16).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_lone_surrogates_change() {
        for (sent, expected) in [
            (r#""a\ud83d""#, "a\u{fffd}"),
            (r#""\uDE00\ud83d\ud83d\ude00""#, "\u{fffd}\u{fffd}😀"),
            (r#""\\ud83d \\\ud83d\u00e9€""#, "\\ud83d \\\u{fffd}é€"),
        ] {
            let mut json = sent.to_owned();
            super::repair_surrogates(&mut json);
            assert_eq!(serde_json::from_str::<String>(&json).unwrap(), expected);
        }
    }
}
