//! A session without the tool `agent` shows its delegation as `single`, and remembers the mode
//! that the user chose.

use cxagent_core::config::Config;
use cxagent_core::session::{PrivateEntry, Result, Transaction};
use cxagent_protocol::{Delegation, SessionUpdated, Settings};

use super::strictness;
use crate::tool_names::AGENT;

/// Returns the settings as clients see them.
pub fn shown_settings(config: &Config, mut settings: Settings) -> Settings {
    if !strictness::offers(config, &settings, AGENT) {
        settings.delegation = Some(Delegation::Single);
    }
    settings
}

/// Stores a choice that the events don't show, so that it holds when the tool comes back.
pub fn keep_chosen_delegation(transaction: &mut Transaction, chosen: &Settings) -> Result<()> {
    if let Some(delegation) = chosen.delegation
        && chosen.delegation != transaction.settings.delegation
    {
        transaction.append_private(PrivateEntry::Delegation(delegation))?;
    }
    Ok(())
}

/// Brings the log up to date if an edit of the config's `tools` has changed the delegation.
pub fn report_delegation(transaction: &mut Transaction, config: &Config) -> Result<()> {
    let chosen = transaction.settings.clone();
    let delegation = shown_settings(config, chosen.clone()).delegation;
    if delegation == transaction.shown_delegation {
        return Ok(());
    }
    let settings = Settings { delegation, ..Default::default() };
    transaction.emit_in(None, SessionUpdated { settings, ..Default::default() })?;
    keep_chosen_delegation(transaction, &chosen)
}
