//! The report on usage, with bars.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{
    ClearStats, CommandOutput, GetStats, NamedSpend, Spend, Stats, ToolUse, TurnCount,
};

use super::methods::{clear, get};
use crate::invocation::{Invocation, columns, report, say};

pub const USUAL_DAYS: u32 = 7;
const MAX_ROWS: usize = 10;
const NAME_WIDTH: usize = 24;
const BAR_WIDTH: u128 = 12;

pub async fn stats(Invocation { daemon, argument, .. }: Invocation) -> Result<CommandOutput> {
    let days = match (argument.as_str(), argument.parse()) {
        ("", _) => None,
        ("all", _) => Some(0),
        (_, Ok(days @ 1..)) => Some(days),
        ("clear", _) => {
            clear(daemon, ClearStats::default()).await?;
            return say("The history of usage is empty.");
        }
        _ => return Err(Error::invalid("use /stats, /stats DAYS, /stats all or /stats clear")),
    };
    let stats = get(daemon, GetStats { days }).await?;
    report(&stats.text, &stats)
}

pub fn text(stats: &Stats) -> String {
    let last_days = &stats.days[stats.days.len().saturating_sub(MAX_ROWS)..];
    let mut spend = Vec::new();
    for (heading, rows) in [
        (if stats.days.len() > MAX_ROWS { "Latest days" } else { "Day" }, last_days),
        ("Project", &stats.projects),
        ("Model", &stats.models),
        ("Agent type", &stats.agent_types),
    ] {
        spend.extend(spend_rows(heading, rows, stats.total.usage.cost.is_some()));
    }
    let warning = stats.warning.clone().unwrap_or_default();
    let parts =
        [headline(stats), columns(spend), tools(&stats.tools), turns(&stats.turns), warning];
    let parts = parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("\n\n")
}

fn headline(Stats { since, total, sub_agents, .. }: &Stats) -> String {
    let period = since.as_ref().map_or("All time".into(), |day| format!("Since {day}"));
    let Spend { requests, usage, .. } = total;
    if *requests == 0 {
        return format!("{period}: no requests.");
    }
    format!(
        "{period}: {requests} {}, {} tokens in ({} cached), {} out{}\nSub-agents spent {} of the tokens.",
        if *requests == 1 { "request" } else { "requests" },
        short(usage.input_tokens),
        percent(usage.cached_tokens, usage.input_tokens),
        short(usage.output_tokens),
        usage.cost.map(|cost| format!(", cost {}", money(cost))).unwrap_or_default(),
        percent(sub_agents.usage.tokens(), usage.tokens()),
    )
}

/// Ends with a blank row, so that several line up in one table.
fn spend_rows(heading: &str, all: &[NamedSpend], has_cost: bool) -> Vec<[String; 6]> {
    let Some(most) = all.iter().map(|it| it.spend.usage.tokens()).max() else { return Vec::new() };
    let row = |name: &str, bar: &str, [tokens, requests, cached, cost]: [&str; 4]| {
        let [tokens, cached] = [tokens, cached].map(|cell| format!("{cell:>6}"));
        let [requests, cost] = [requests, cost].map(|cell| format!("{cell:>8}"));
        [name.into(), bar.into(), tokens, requests, cached, cost]
    };
    let cost = if has_cost { "cost" } else { "" };
    let mut rows = vec![row(heading, "", ["tokens", "requests", "cached", cost])];
    rows.extend(all.iter().take(MAX_ROWS).map(|NamedSpend { name, spend, .. }| {
        let Spend { requests, usage, .. } = spend;
        let cached = percent(usage.cached_tokens, usage.input_tokens);
        let cost = usage.cost.map(money).unwrap_or_default();
        let figures: [&str; 4] = [&short(usage.tokens()), &short(*requests), &cached, &cost];
        row(&label(name), &bar(usage.tokens(), most), figures)
    }));
    rows.extend(rest(all.len()));
    rows.push(Default::default());
    rows
}

fn tools(all: &[ToolUse]) -> String {
    let Some(most) = all.first().map(|tool| tool.characters) else { return String::new() };
    let row = |name: String, bar: String, [characters, calls, errors]: [String; 3]| {
        [name, bar, format!("{characters:>10}"), format!("{calls:>6}"), format!("{errors:>6}")]
    };
    let heading = row("Tool".into(), "".into(), ["characters", "calls", "errors"].map(Into::into));
    let rows =
        all.iter().take(MAX_ROWS).map(|ToolUse { name, calls, errors, characters, .. }| {
            row(label(name), bar(*characters, most), [*characters, *calls, *errors].map(short))
        });
    columns([heading].into_iter().chain(rows).chain(rest(all.len())))
}

fn turns(all: &[TurnCount]) -> String {
    let row = |counts: &[TurnCount]| {
        let outcomes = counts.iter().map(|it| format!("{} {}", it.count, it.outcome));
        [label(&counts[0].agent_type), outcomes.collect::<Vec<_>>().join(", ")]
    };
    let rows = all.chunk_by(|one, next| one.agent_type == next.agent_type).map(row);
    if all.is_empty() { String::new() } else { format!("Turns\n{}", columns(rows)) }
}

/// The row that stands for those which are not shown.
fn rest<const N: usize>(rows: usize) -> Option<[String; N]> {
    let more = rows.checked_sub(MAX_ROWS).filter(|more| *more > 0)?;
    Some(std::array::from_fn(
        |cell| if cell == 0 { format!("  and {more} more") } else { "".into() },
    ))
}

/// Keeps the end of a long name, which tells paths apart.
fn label(name: &str) -> String {
    match name.chars().count().checked_sub(NAME_WIDTH) {
        Some(excess @ 1..) => format!("  …{}", String::from_iter(name.chars().skip(excess + 1))),
        _ => format!("  {name}"),
    }
}

fn bar(value: u64, most: u64) -> String {
    let eighths = (u128::from(value) * BAR_WIDTH * 8).div_ceil(most.max(1).into()) as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn short(count: u64) -> String {
    let scaled = |unit: f64, letter| format!("{:.1}{letter}", count as f64 / unit);
    match count {
        0..10_000 => count.to_string(),
        10_000..999_950 => scaled(1e3, 'k'),
        999_950..999_950_000 => scaled(1e6, 'M'),
        _ => scaled(1e9, 'G'),
    }
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", part as f64 * 100.0 / whole.max(1) as f64)
}

fn money(cost: f64) -> String {
    format!("{cost:.*}", if cost < 1.0 { 4 } else { 2 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_to_their_columns() {
        let counts = [9999, 10_000, 999_949, 999_950, 2_500_000_000].map(short);
        assert_eq!(counts, ["9999", "10.0k", "999.9k", "1.0M", "2.5G"]);
        let bars = [(0, 0), (1, u64::MAX), (1, 8), (u64::MAX, u64::MAX)];
        assert_eq!(bars.map(|(value, most)| bar(value, most)), ["", "▏", "█▌", "████████████"]);
        assert_eq!(label("/home/ädä/work/clients/acme/shop"), "  …/work/clients/acme/shop");
    }
}
