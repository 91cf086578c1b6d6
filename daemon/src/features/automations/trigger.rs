//! What an automation reacts to, and when a schedule is due.

use std::fmt;

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const LONGEST: SignedDuration = SignedDuration::from_hours(366 * 24);
/// The start of 2030, so that whether a schedule is valid doesn't depend on the day.
const SOME_TIME: Timestamp = Timestamp::constant(1_893_456_000, 0);

/// As a header writes it, and as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "on", rename_all = "snake_case", deny_unknown_fields)]
pub enum Trigger {
    Armed {},
    Idle { after: Option<Interval> },
    NeedsInput { after: Option<Interval> },
    Schedule(Schedule),
    WorkflowFinished { workflow: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    every: Option<Interval>,
    cron: Option<String>,
    /// The daemon's by default.
    zone: Option<String>,
}

/// A length of time, written like `90s` or `1h 30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Interval(pub SignedDuration);

impl Trigger {
    /// A bare name stands for a trigger without options.
    pub fn read(written: &Value) -> Result<Self, String> {
        let written = if written.is_string() { &json!({ "on": written }) } else { written };
        if !written["on"].is_string() {
            return Err(r#"write it like "idle" or #{ on: "schedule", every: "10m" }"#.into());
        }
        Self::deserialize(written).map_err(|error| error.to_string())
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Armed {} => "armed",
            Self::Idle { .. } => "idle",
            Self::NeedsInput { .. } => "needs_input",
            Self::Schedule(_) => "schedule",
            Self::WorkflowFinished { .. } => "workflow_finished",
        }
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name();
        match self {
            Self::Idle { after: Some(after) } | Self::NeedsInput { after: Some(after) } => {
                write!(formatter, "{name} for {:#}", after.0)
            }
            Self::Schedule(Schedule { every: Some(every), .. }) => {
                write!(formatter, "every {:#}", every.0)
            }
            Self::Schedule(Schedule { cron: Some(cron), zone, .. }) => {
                write!(formatter, "cron {cron}")?;
                zone.iter().try_for_each(|zone| write!(formatter, " in {zone}"))
            }
            Self::WorkflowFinished { workflow: Some(only) } => {
                write!(formatter, "{name} of {only}")
            }
            _ => formatter.write_str(name),
        }
    }
}

impl Schedule {
    /// The first time after `now`, so that missed times collapse. An interval counts from `start`.
    pub fn next(&self, start: Timestamp, now: Timestamp) -> Result<Timestamp, String> {
        match self {
            Self { every: Some(Interval(every)), cron: None, zone: None } => {
                let every = every.as_nanos();
                if every < SignedDuration::from_secs(1).as_nanos() {
                    return Err("`every` must be at least 1s".into());
                }
                let into_period = now.duration_since(start).as_nanos().rem_euclid(every);
                Timestamp::from_nanosecond(now.as_nanosecond() - into_period + every)
                    .map_err(|error| error.to_string())
            }
            Self { every: None, cron: Some(line), zone } => {
                let zone = zone.as_deref().map_or_else(|| Ok(TimeZone::system()), zone_named)?;
                let next = cron(line)?.find_next_occurrence(&now.to_zoned_datetime(zone), false);
                let never = |_| format!("the cron line {line:?} names no time that exists");
                next.map(|next| next.timestamp()).map_err(never)
            }
            _ => Err("a schedule has either `every`, or `cron` and perhaps `zone`".into()),
        }
    }

    /// Refuses a schedule that can't be read, or that the rate limit would keep holding up.
    pub fn check(&self, firings_per_hour: usize) -> Result<(), String> {
        let first = self.next(SOME_TIME, SOME_TIME)?;
        let mut time = first;
        for _ in 0..firings_per_hour {
            time = self.next(SOME_TIME, time)?;
            if time.duration_since(first) >= SignedDuration::from_hours(1) {
                return Ok(());
            }
        }
        Err(format!(
            "it is due more than {firings_per_hour} times an hour; slow it down, or raise \
             `limits: #{{ firings_per_hour: {firings_per_hour} }}`"
        ))
    }
}

fn cron(line: &str) -> Result<Cron, String> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
    parser.parse(line).map_err(|error| {
        let error = error.to_string();
        let fix = r#"give minute, hour, day, month and weekday, like "0 9 * * MON-FRI""#;
        format!("{line:?} is not a cron line ({}); {fix}", error.trim_end_matches('.'))
    })
}

fn zone_named(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name).map_err(|_| {
        format!(r#"this machine has no time zone {name:?}; name one like "Asia/Tokyo""#)
    })
}

impl TryFrom<Value> for Interval {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let span = written.as_str().and_then(|text| text.parse::<jiff::Span>().ok());
        span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
            .filter(|length| (SignedDuration::ZERO..=LONGEST).contains(length))
            .map(Self)
            .ok_or_else(|| format!(r#"{written} is not a time such as "90s", "1h 30m" or "7d""#))
    }
}
