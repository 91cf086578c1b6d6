//! The statements on the history's tables.

use std::cmp::Reverse;
use std::collections::HashMap;

use cxagent_protocol::{NamedSpend, Outcome, Spend, Stats, ToolUse, TurnCount, Usage};
use rusqlite::{Connection, Result, Row, TransactionBehavior, params};

use super::fact::{Fact, MAIN_AGENT};

const ADD_REQUEST: &str = "INSERT INTO requests VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6, ?7, ?8, ?9)
    ON CONFLICT DO UPDATE SET count = count + 1, input_tokens = input_tokens + ?5,
        cached_tokens = cached_tokens + ?6, output_tokens = output_tokens + ?7,
        cost = coalesce(cost + ?8, cost, ?8),
        currency = CASE WHEN coalesce(cost, 0) = 0 THEN ?9
            WHEN coalesce(?8, 0) = 0 OR currency = ?9 THEN currency ELSE 'XXX' END";
const ADD_CALL: &str = "INSERT INTO calls VALUES (?1, ?2, 1, ?3, ?4) ON CONFLICT DO UPDATE
    SET count = count + 1, errors = errors + ?3, characters = characters + ?4";
const ADD_TURN: &str =
    "INSERT INTO turns VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1";

pub fn add(connection: &mut Connection, day: &str, facts: &[Fact]) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for fact in facts {
        match fact {
            Fact::Request { project, model, agent_type, usage } => {
                // A server may report anything, and a sum past 63 bits would fail every write.
                let [input, cached, output] =
                    [usage.input_tokens, usage.cached_tokens, usage.output_tokens]
                        .map(|tokens| tokens.min(u32::MAX.into()));
                let cost = usage.cost;
                let currency = String::from(usage.currency);
                let values =
                    params![day, project, model, agent_type, input, cached, output, cost, currency];
                transaction.prepare_cached(ADD_REQUEST)?.execute(values)?
            }
            Fact::Call { tool, is_error, characters } => transaction
                .prepare_cached(ADD_CALL)?
                .execute(params![day, tool, is_error, characters])?,
            Fact::Turn { agent_type, outcome } => transaction
                .prepare_cached(ADD_TURN)?
                .execute(params![day, agent_type, outcome.to_string()])?,
        };
    }
    transaction.commit()
}

/// Only the day's cost stays. The checkpoint takes the names of the projects out of the
/// write-ahead log too.
pub fn clear(connection: &mut Connection, today: &str) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let Usage { cost, currency, .. } = cost_on(&transaction, today)?;
    transaction.execute_batch(
        "DELETE FROM requests; DELETE FROM calls; DELETE FROM turns; DELETE FROM cleared_costs;",
    )?;
    if let Some(cost) = cost {
        let values = params![today, cost, String::from(currency)];
        transaction.execute("INSERT INTO cleared_costs VALUES (?, ?, ?)", values)?;
    }
    transaction.commit()?;
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE);")
}

/// The usage has a cost and its currency, but no tokens.
pub fn cost_on(connection: &Connection, day: &str) -> Result<Usage> {
    let sql = "SELECT cost, currency FROM requests WHERE day = ?1
        UNION ALL SELECT cost, currency FROM cleared_costs WHERE day = ?1";
    let mut statement = connection.prepare_cached(sql)?;
    let mut rows = statement.query([day])?;
    let mut sum = Usage::default();
    while let Some(row) = rows.next()? {
        let currency = row.get::<_, String>(1)?.into();
        sum += Usage { cost: row.get(0)?, currency, ..Usage::default() };
    }
    Ok(sum)
}

pub fn sum(connection: &Connection, since: Option<String>) -> Result<Stats> {
    let first_day = since.as_deref().unwrap_or_default();
    let [mut days, projects, models, agent_types] = spend(connection, first_day)?;
    days.sort_unstable_by(|one, other| one.name.cmp(&other.name));
    let sum_without = |name: &str| {
        let mut sum = Spend::default();
        for agent_type in &agent_types {
            if agent_type.name != name {
                add_to(&mut sum, agent_type.spend);
            }
        }
        sum
    };
    let total = sum_without("");
    let sub_agents = sum_without(MAIN_AGENT);
    let tools = tools(connection, first_day)?;
    let turns = turns(connection, first_day)?;
    Ok(Stats {
        since,
        total,
        sub_agents,
        days,
        projects,
        models,
        agent_types,
        tools,
        turns,
        warning: None,
        text: String::new(),
    })
}

/// Sums the requests by day, project, model and agent type. One scan serves all four, where SQL
/// would sort three times.
fn spend(connection: &Connection, first_day: &str) -> Result<[Vec<NamedSpend>; 4]> {
    let mut groups: [HashMap<String, Spend>; 4] = Default::default();
    let mut statement = connection.prepare("SELECT * FROM requests WHERE day >= ?")?;
    let mut rows = statement.query([first_day])?;
    while let Some(row) = rows.next()? {
        let usage = Usage {
            input_tokens: row.get(5)?,
            cached_tokens: row.get(6)?,
            output_tokens: row.get(7)?,
            cost: row.get(8)?,
            currency: row.get::<_, String>(9)?.into(),
        };
        let spend = Spend { requests: row.get(4)?, usage };
        for (column, group) in groups.iter_mut().enumerate() {
            let name = row.get_ref(column)?.as_str()?;
            match group.get_mut(name) {
                Some(sum) => add_to(sum, spend),
                None => {
                    group.insert(name.into(), spend);
                }
            }
        }
    }
    Ok(groups.map(|group| {
        let named = group.into_iter().map(|(name, spend)| NamedSpend { name, spend });
        let mut named: Vec<_> = named.collect();
        named.sort_by_cached_key(|entry| (Reverse(entry.spend.usage.tokens()), entry.name.clone()));
        named
    }))
}

fn add_to(sum: &mut Spend, more: Spend) {
    sum.requests = sum.requests.saturating_add(more.requests);
    sum.usage += more.usage;
}

fn tools(connection: &Connection, first_day: &str) -> Result<Vec<ToolUse>> {
    let sql = "SELECT tool, sum(count), sum(errors), sum(characters) FROM calls WHERE day >= ?
        GROUP BY tool ORDER BY 4 DESC, 1";
    let read = |row: &Row| {
        let (name, calls, errors, characters) = row.try_into()?;
        Ok(ToolUse { name, calls, errors, characters })
    };
    connection.prepare(sql)?.query_map([first_day], read)?.collect()
}

fn turns(connection: &Connection, first_day: &str) -> Result<Vec<TurnCount>> {
    let sql = "SELECT agent_type, outcome, sum(count) FROM turns WHERE day >= ?
        GROUP BY 1, 2 ORDER BY 1, 3 DESC, 2";
    let read = |row: &Row| {
        let (agent_type, outcome, count): (_, String, _) = row.try_into()?;
        let outcome = outcome.parse().unwrap_or(Outcome::Unknown);
        Ok(TurnCount { agent_type, outcome, count })
    };
    connection.prepare(sql)?.query_map([first_day], read)?.collect()
}
