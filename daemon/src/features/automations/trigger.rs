//! What an automation reacts to, and when a schedule is due.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail};
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_INTERVAL: SignedDuration = SignedDuration::from_hours(366 * 24);
/// A schedule is checked from the start of 2030, so that the verdict doesn't depend on the day.
const REFERENCE_TIME: Timestamp = Timestamp::constant(1_893_456_000, 0);

/// A trigger has the same form in a header and in the stored state.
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
    /// The time zone of `cron`. The default is the daemon's.
    zone: Option<String>,
}

/// A length of time, written like `90s` or `1h 30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Interval(pub SignedDuration);

impl Trigger {
    /// A bare name stands for a trigger without options.
    pub fn parse(written: &Value) -> Result<Self> {
        let written = if written.is_string() { &json!({ "on": written }) } else { written };
        if !written["on"].is_string() {
            bail!(r#"write it like "idle" or #{{ on: "schedule", every: "10m" }}"#);
        }
        Ok(Self::deserialize(written)?)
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
            Self::Schedule(Schedule { cron: Some(cron), zone, .. }) => match zone {
                Some(zone) => write!(formatter, "cron {cron} in {zone}"),
                None => write!(formatter, "cron {cron}"),
            },
            Self::WorkflowFinished { workflow: Some(only) } => {
                write!(formatter, "{name} of {only}")
            }
            _ => formatter.write_str(name),
        }
    }
}

impl Schedule {
    /// Returns the first time after `now`, so that missed times collapse into one. An interval
    /// counts from `start`.
    pub fn next(&self, start: Timestamp, now: Timestamp) -> Result<Timestamp> {
        match self {
            Self { every: Some(Interval(every)), cron: None, zone: None } => {
                if *every < SignedDuration::from_secs(1) {
                    bail!("`every` must be at least 1s");
                }
                let period = every.as_nanos();
                let into_period = now.duration_since(start).as_nanos().rem_euclid(period);
                Ok(Timestamp::from_nanosecond(now.as_nanosecond() - into_period + period)?)
            }
            Self { every: None, cron: Some(line), zone } => {
                let zone = match zone {
                    Some(name) => time_zone(name)?,
                    None => TimeZone::system(),
                };
                match parse_cron(line)?.find_next_occurrence(&now.to_zoned_datetime(zone), false) {
                    Ok(next) => Ok(next.timestamp()),
                    Err(_) => bail!("the cron line {line:?} names no time that exists"),
                }
            }
            _ => bail!("a schedule has either `every`, or `cron` and perhaps `zone`"),
        }
    }

    /// Refuses a schedule that can't be read, or that the rate limit would keep holding up.
    pub fn check(&self, firings_per_hour: usize) -> Result<()> {
        let first = self.next(REFERENCE_TIME, REFERENCE_TIME)?;
        let mut time = first;
        for _ in 0..firings_per_hour {
            time = self.next(REFERENCE_TIME, time)?;
            if time.duration_since(first) >= SignedDuration::from_hours(1) {
                return Ok(());
            }
        }
        bail!(
            "it is due more than {firings_per_hour} times an hour; slow it down, or raise \
             `limits: #{{ firings_per_hour: {firings_per_hour} }}`"
        )
    }
}

fn parse_cron(line: &str) -> Result<Cron> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
    parser.parse(line).map_err(|error| {
        let error = error.to_string();
        let fix = r#"give minute, hour, day, month and weekday, like "0 9 * * MON-FRI""#;
        anyhow!("{line:?} is not a cron line ({}); {fix}", error.trim_end_matches('.'))
    })
}

fn time_zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).map_err(|_| {
        anyhow!(r#"this machine has no time zone {name:?}; name one like "Asia/Tokyo""#)
    })
}

impl Interval {
    fn parse(written: &Value) -> Option<Self> {
        let span: jiff::Span = written.as_str()?.parse().ok()?;
        let length = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        if length.is_negative() || length > MAX_INTERVAL {
            return None;
        }
        Some(Self(length))
    }
}

impl TryFrom<Value> for Interval {
    type Error = anyhow::Error;

    fn try_from(written: Value) -> Result<Self> {
        Self::parse(&written)
            .with_context(|| format!(r#"{written} is not a time such as "90s", "1h 30m" or "7d""#))
    }
}
