//! Numbers, times and ids as people read them.

use std::path::Path;

use cxagent_protocol::{Parked, Session, Usage};
use jiff::{SignedDuration, Timestamp};

/// The start of an id, which every method takes in its place.
pub fn short_id(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

pub fn name_or_id(session: &Session) -> &str {
    session.name.as_deref().unwrap_or(short_id(&session.id))
}

pub fn home_as_tilde(path: &Path) -> String {
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    match home.and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) if rest.as_os_str().is_empty() => "~".into(),
        Some(rest) => format!("~/{}", rest.display()),
        None => path.display().to_string(),
    }
}

/// The first line of a text, in at most this many characters, with a mark where more follows.
pub fn excerpt(text: &str, limit: usize) -> String {
    let text = text.trim();
    let start: String = text.lines().next().unwrap_or_default().chars().take(limit).collect();
    if start.len() < text.len() { start + "…" } else { start }
}

/// `1 turn`, `2 turns`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A length of time, in its largest fitting unit.
pub fn duration(duration: SignedDuration) -> String {
    match duration.as_secs_f64().max(0.0) {
        seconds @ ..10.0 => format!("{seconds:.1} s"),
        seconds @ ..120.0 => format!("{seconds:.0} s"),
        seconds @ ..7200.0 => format!("{:.0} min", seconds / 60.0),
        seconds @ ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        seconds => format!("{:.0} days", seconds / 86_400.0),
    }
}

/// A length of time that is still running.
pub fn whole_seconds(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        seconds @ ..60 => format!("{seconds} s"),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}

/// When a parked turn tries again and when it gives up, as seen at `now`.
pub fn parked_times(parked: &Parked, now: Timestamp) -> String {
    let next = match parked.retry_at.duration_since(now) {
        time if time.as_secs() > 0 => format!("next try in {}", whole_seconds(time)),
        _ => "trying again".to_owned(),
    };
    format!("{next}, gives up in {}", duration(parked.give_up_at.duration_since(now)))
}

/// The same with the reason.
pub fn parked(parked: &Parked, now: Timestamp) -> String {
    format!("{}: {}", parked_times(parked, now), parked.reason)
}

pub fn usage(usage: &Usage) -> String {
    let cached = match usage.cached_tokens {
        0 => String::new(),
        cached => format!(" ({} cached)", tokens(cached)),
    };
    let cost = usage.cost.map(|cost| format!(", cost {cost:.4} {}", usage.currency));
    let cost = cost.unwrap_or_default();
    let input = tokens(usage.input_tokens);
    let output = tokens(usage.output_tokens);
    format!("{input} tokens in{cached}, {output} out{cost}")
}

pub fn tokens(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}
