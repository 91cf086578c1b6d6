//! Checks that a text which joins a running turn loses none of the limits that came with it.

use cxagent_core::config::Config;
use cxagent_core::session::{Error, Result, State, overridden};
use cxagent_protocol::{Budget, Settings, Until, code};
use serde_json::json;

use super::delegation::shown_settings;
use super::strictness::stricter_settings;

/// A running turn keeps its settings and its budget, so a request for stricter ones is refused.
pub fn require_as_strict(
    state: &State,
    config: &Config,
    mut asked: Settings,
    budget: &Budget,
    until: Option<&Until>,
) -> Result<()> {
    let Some(turn) = &state.turns.running else { return Ok(()) };
    let running = &turn.request;
    // In a prompt's overrides these lists only add to the session's, so they are never stricter.
    asked.allow = None;
    if let Some(sandbox) = &mut asked.sandbox {
        sandbox.writable = None;
        sandbox.domains = None;
    }
    let held = overridden(state.settings.clone(), running.overrides.clone());
    let mut stricter = stricter_settings(&asked, &shown_settings(config, held), config);
    if is_lower(budget.tokens, running.budget.tokens) {
        stricter.push("budget.tokens");
    }
    if is_lower(budget.seconds, running.budget.seconds) {
        stricter.push("budget.seconds");
    }
    if is_lower(budget.cost, running.budget.cost) {
        stricter.push("budget.cost");
    }
    let held_check = running.until.as_ref().map(|held| &held.command).or(state.until.as_ref());
    if until.is_some_and(|asked| Some(&asked.command) != held_check) {
        stricter.push("until");
    }
    if stricter.is_empty() {
        return Ok(());
    }
    let message = format!(
        "the running turn is less strict in {}, and steering can't change that; queue the prompt \
         instead, or cancel the turn",
        stricter.join(", ")
    );
    Err(Error::new(code::TURN_RUNNING, message).with_data(json!({ "settings": stricter })))
}

/// `None` stands for no limit.
fn is_lower<T: PartialOrd>(asked: Option<T>, held: Option<T>) -> bool {
    match (asked, held) {
        (None, _) => false,
        (Some(_), None) => true,
        (Some(asked), Some(held)) => asked < held,
    }
}
