//! Reads the wait that a server asks for in the body of an error, rather than in a header.

use std::time::Duration;

use jiff::SignedDuration;

/// What comes before the time. The first is a field of Google's `RetryInfo`.
const LEAD_INS: [&str; 5] =
    ["retrydelay", "try again in", "try again after", "retry in", "retry after"];

pub fn told_wait(body: &str) -> Option<Duration> {
    let body = body.to_lowercase();
    LEAD_INS.iter().find_map(|lead_in| leading_duration(body.split_once(lead_in)?.1))
}

/// Reads a time such as `7m12s` or `1 minute 30 seconds` from the start of a text.
fn leading_duration(text: &str) -> Option<Duration> {
    let text = text.trim_start_matches([' ', ':', '"', '\\']);
    let is_end = |character: char| !character.is_ascii_alphanumeric() && !". ".contains(character);
    let words: Vec<_> = text.split(is_end).next()?.split(' ').take(4).collect();
    for count in (1..=words.len()).rev() {
        if let Ok(time) = words[..count].join(" ").trim_end_matches('.').parse::<SignedDuration>() {
            return time.try_into().ok();
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_in_the_words_of_each_service() {
        for (body, milliseconds) in [
            (r#"{"details": [{"retryDelay": "36s"}], "message": "Retry in 35.2s."}"#, Some(36_000)),
            (r#"{"raw": "{\"retryDelay\": \"2s\"}"}"#, Some(2000)),
            (r#"{"message": "Please try again in 1.574s. Visit the site."}"#, Some(1574)),
            (r#"{"message": "Please try again in 7m12s"}"#, Some(432_000)),
            ("Please try again in 20ms.", Some(20)),
            ("Please retry after 6 seconds. To raise the limit, ask.", Some(6000)),
            ("Try again in 1 minute 30 seconds or later", Some(90_000)),
            ("Try again in a moment.", None),
            ("Try again in 5", None),
            ("Try again in -5s", None),
            ("Try again in 99999999999999999999999s", None),
            ("Try again in", None),
        ] {
            assert_eq!(told_wait(body).map(|wait| wait.as_millis()), milliseconds, "{body}");
        }
    }
}
