//! Writes the statistics as tables with bars.

use cxagent_protocol::{NamedSpend, Spend, Stats, ToolUse, TurnCount};

use crate::invocation::columns;

const MAX_ROWS: usize = 10;
const MAX_NAME_CHARS: usize = 24;
const BAR_CHARS: u128 = 12;

pub fn report(stats: &Stats) -> String {
    let warning = stats.warning.clone().unwrap_or_default();
    let parts = [
        headline(stats),
        spend_table(stats),
        tool_table(&stats.tools),
        turn_table(&stats.turns),
        warning,
    ];
    let mut parts: Vec<&str> = parts.iter().map(|part| part.trim_end()).collect();
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

fn headline(stats: &Stats) -> String {
    let period = match &stats.since {
        Some(day) => format!("Since {day}"),
        None => "All time".to_owned(),
    };
    let Spend { requests, usage, .. } = &stats.total;
    if *requests == 0 {
        return format!("{period}: no requests.");
    }
    let noun = if *requests == 1 { "request" } else { "requests" };
    let input = short(usage.input_tokens);
    let cached = percent(usage.cached_tokens, usage.input_tokens);
    let output = short(usage.output_tokens);
    let mut text =
        format!("{period}: {requests} {noun}, {input} tokens in ({cached} cached), {output} out");
    if let Some(cost) = usage.cost {
        text += &format!(", cost {} {}", money(cost), usage.currency);
    }
    let share = percent(stats.sub_agents.usage.tokens(), usage.tokens());
    format!("{text}\nSub-agents spent {share} of the tokens.")
}

/// The groups share one table, so that their columns line up.
fn spend_table(stats: &Stats) -> String {
    let last_days = &stats.days[stats.days.len().saturating_sub(MAX_ROWS)..];
    let days_heading = if stats.days.len() > MAX_ROWS { "Latest days" } else { "Day" };
    let cost_heading = if stats.total.usage.cost.is_some() { "cost" } else { "" };
    let mut rows = Vec::new();
    for (heading, group) in [
        (days_heading, last_days),
        ("Project", &stats.projects),
        ("Model", &stats.models),
        ("Agent type", &stats.agent_types),
    ] {
        let Some(most) = group.iter().map(|named| named.spend.usage.tokens()).max() else {
            continue;
        };
        rows.push(spend_row([heading, "", "tokens", "requests", "cached", cost_heading]));
        for NamedSpend { name, spend } in group.iter().take(MAX_ROWS) {
            let usage = &spend.usage;
            let cost = usage.cost.map(|cost| format!("{} {}", money(cost), usage.currency));
            rows.push(spend_row([
                &label(name),
                &bar(usage.tokens(), most),
                &short(usage.tokens()),
                &short(spend.requests),
                &percent(usage.cached_tokens, usage.input_tokens),
                &cost.unwrap_or_default(),
            ]));
        }
        if group.len() > MAX_ROWS {
            rows.push(spend_row([&more_rows(group.len()), "", "", "", "", ""]));
        }
        rows.push(spend_row([""; 6]));
    }
    columns(rows)
}

fn spend_row([name, bar, tokens, requests, cached, cost]: [&str; 6]) -> [String; 6] {
    [
        name.to_owned(),
        bar.to_owned(),
        format!("{tokens:>6}"),
        format!("{requests:>8}"),
        format!("{cached:>6}"),
        format!("{cost:>12}"),
    ]
}

/// The tools come sorted by the size of their output, largest first.
fn tool_table(tools: &[ToolUse]) -> String {
    let Some(largest) = tools.first() else { return String::new() };
    let mut rows = vec![tool_row(["Tool", "", "characters", "calls", "errors"])];
    for tool in tools.iter().take(MAX_ROWS) {
        rows.push(tool_row([
            &label(&tool.name),
            &bar(tool.characters, largest.characters),
            &short(tool.characters),
            &short(tool.calls),
            &short(tool.errors),
        ]));
    }
    if tools.len() > MAX_ROWS {
        rows.push(tool_row([&more_rows(tools.len()), "", "", "", ""]));
    }
    columns(rows)
}

fn tool_row([name, bar, characters, calls, errors]: [&str; 5]) -> [String; 5] {
    [
        name.to_owned(),
        bar.to_owned(),
        format!("{characters:>10}"),
        format!("{calls:>6}"),
        format!("{errors:>6}"),
    ]
}

fn turn_table(turns: &[TurnCount]) -> String {
    if turns.is_empty() {
        return String::new();
    }
    let mut rows = Vec::new();
    for counts in turns.chunk_by(|one, next| one.agent_type == next.agent_type) {
        let outcomes: Vec<String> =
            counts.iter().map(|turns| format!("{} {}", turns.count, turns.outcome)).collect();
        rows.push([label(&counts[0].agent_type), outcomes.join(", ")]);
    }
    format!("Turns\n{}", columns(rows))
}

fn more_rows(total: usize) -> String {
    format!("  and {} more", total - MAX_ROWS)
}

/// Indents a name. Of a long one it keeps the end, which tells paths apart.
fn label(name: &str) -> String {
    let length = name.chars().count();
    if length <= MAX_NAME_CHARS {
        return format!("  {name}");
    }
    let end: String = name.chars().skip(length - MAX_NAME_CHARS + 1).collect();
    format!("  …{end}")
}

fn bar(value: u64, most: u64) -> String {
    let eighths = (u128::from(value) * BAR_CHARS * 8).div_ceil(most.max(1).into()) as usize;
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
    if cost < 1.0 { format!("{cost:.4}") } else { format!("{cost:.2}") }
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
