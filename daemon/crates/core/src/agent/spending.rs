//! Keeps requests within the caps on cost, by reserving the most that each can cost before it is sent.

use cxagent_protocol::{ErrorKind, Level, Usage};
use cxagent_provider::{Model, Pricing};

use super::abort::TurnAbort;
use super::context::AgentContext;
use super::ledger::{Account, Hold};

/// What is reserved for the reply of a model whose output limit is not known.
const ASSUMED_OUTPUT_TOKENS: u64 = 16_384;
/// A request that could afford only a shorter reply is not worth its input.
const MIN_OUTPUT_TOKENS: u64 = 256;
/// Few replies are longer, while a model's limit can be several times this.
const AMPLE_OUTPUT_TOKENS: u64 = 32_000;
/// A reply gets more than ample room only if this many could, so that sessions run side by side.
const SHARES: u64 = 10;

pub struct Reservation<'a> {
    /// Set if the reply must be shorter than the model would allow.
    pub max_output_tokens: Option<u64>,
    /// Whether that is all the money that is left.
    pub is_last: bool,
    pricing: Pricing,
    _hold: Hold<'a>,
}

impl Reservation<'_> {
    /// Whether the caps still have room for all that is reserved, after more has been spent.
    pub async fn is_covered(&self, agent: &AgentContext) -> Result<bool, TurnAbort> {
        for cap in caps_of(agent) {
            let held = agent.core.ledger.held_in(&cap.account);
            if cap.spent(agent, self.pricing).await? + held > cap.limit {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

struct Cap<'a> {
    account: Account,
    limit: f64,
    /// The agent whose session knows what is spent. The history knows it for the day.
    owner: Option<&'a AgentContext>,
}

/// The prices of one request.
struct Quote {
    input_cost: f64,
    output_token_cost: f64,
    output_limit: u64,
    /// What the input leaves of the window. Some servers refuse an output cap that is higher.
    room: u64,
}

/// Reserves the cost of a request, unless no cap applies to it. If only the reservations of others
/// are in the way, it waits for them, since most requests cost far less than they could.
pub async fn reserve<'a>(
    agent: &'a AgentContext,
    model: &Model,
    input_tokens: impl FnOnce() -> u64,
) -> Result<Option<Reservation<'a>>, TurnAbort> {
    let caps = caps_of(agent);
    let Some(first_cap) = caps.first() else { return Ok(None) };
    let Some(pricing) = model.pricing() else {
        return if model.is_hosted() { Err(no_price(model, first_cap)) } else { Ok(None) };
    };
    if pricing.input == 0.0 && pricing.output == 0.0 {
        return Ok(None);
    }
    let quote = Quote::new(pricing, input_tokens(), model);
    let ledger = &agent.core.ledger;
    loop {
        let mut given_back = ledger.watch();
        let admission = ledger.admission.lock().await;
        let mut left = f64::INFINITY;
        let mut unreserved = f64::INFINITY;
        for cap in &caps {
            // A request that ends between these two reads counts twice, rather than not at all.
            let held = ledger.held_in(&cap.account);
            let spent = cap.spent(agent, pricing).await?;
            if quote.tokens_for(cap.limit - spent) < MIN_OUTPUT_TOKENS.min(quote.output_limit) {
                return Err(cap.reached(agent, spent, &quote, pricing));
            }
            left = left.min(cap.limit - spent);
            unreserved = unreserved.min(cap.limit - spent - held);
        }
        let affordable = quote.tokens_for(left);
        let output_tokens =
            AMPLE_OUTPUT_TOKENS.max(affordable / SHARES).min(quote.output_limit).min(affordable);
        if output_tokens <= quote.tokens_for(unreserved) {
            let accounts = caps.iter().map(|cap| cap.account.clone()).collect();
            let is_lowered = output_tokens < quote.output_limit;
            let output_tokens =
                if is_lowered { output_tokens.min(quote.room) } else { output_tokens };
            return Ok(Some(Reservation {
                max_output_tokens: if is_lowered { Some(output_tokens) } else { None },
                is_last: is_lowered && output_tokens == affordable,
                pricing,
                _hold: ledger.hold(accounts, quote.cost_with(output_tokens)),
            }));
        }
        drop(admission);
        // The sender lives as long as the daemon, so this can't fail.
        _ = given_back.changed().await;
    }
}

/// Adds the cost to figures that the provider did not report.
pub fn priced(usage: Usage, model: &Model) -> Usage {
    let Some(pricing) = model.pricing() else { return usage };
    let pricing = pricing.for_input(usage.input_tokens);
    let millionths =
        usage.input_tokens as f64 * pricing.input + usage.output_tokens as f64 * pricing.output;
    Usage { cost: Some(millionths / 1e6), currency: pricing.currency, ..usage }
}

fn caps_of(agent: &AgentContext) -> Vec<Cap<'_>> {
    let mut caps = Vec::new();
    for owner in agent.lineage() {
        if let Some(limit) = owner.request.budget.cost {
            let session_id = owner.session.id.clone();
            let account = Account::Budget { session_id, turn_id: owner.request.budget_id().into() };
            caps.push(Cap { account, limit, owner: Some(owner) });
        }
    }
    // A new or lower cap must also stop the turns that are running, so the file is read afresh.
    if let Some(limit) = agent.core.config().config.cost_per_day {
        caps.push(Cap { account: Account::Day, limit, owner: None });
    }
    caps
}

fn no_price(model: &Model, cap: &Cap) -> TurnAbort {
    let name = &model.config().name;
    let message = format!(
        "Provider \"{name}\" has no known price, so {} can't be kept. Give its instance a `pricing` \
         with `input` and `output` per million tokens, or with zeros if it is free. An INSTANCE/MODEL \
         needs an instance of its own for that.",
        cap.name()
    );
    TurnAbort::failed(ErrorKind::Config, message)
}

impl Cap<'_> {
    fn name(&self) -> &'static str {
        match self.account {
            Account::Day => "limits.costPerDay",
            Account::Budget { .. } => "the turn's cap on cost",
        }
    }

    /// What is spent so far, which has to be in the currency of the next request.
    async fn spent(&self, agent: &AgentContext, pricing: Pricing) -> Result<f64, TurnAbort> {
        let usage = match self.owner {
            Some(owner) => owner.spent_of_budget(),
            None => spent_today(agent).await?,
        };
        let spent = usage.cost.unwrap_or_default();
        if spent > 0.0 && usage.currency != pricing.currency {
            let message = format!(
                "This model's prices are in {}, but {} has counted {spent:.4} {} so far. Give every \
                 `pricing` the same currency. A day's count starts afresh at midnight.",
                pricing.currency,
                self.name(),
                usage.currency
            );
            return Err(TurnAbort::failed(ErrorKind::Config, message));
        }
        Ok(spent)
    }

    /// Tells the user why the request is not sent.
    fn reached(
        &self,
        agent: &AgentContext,
        spent: f64,
        quote: &Quote,
        pricing: Pricing,
    ) -> TurnAbort {
        let text = format!(
            "The next request could cost {:.4} {} or more, and {} allows {}, of which {spent:.4} is spent.",
            quote.cost_with(MIN_OUTPUT_TOKENS.min(quote.output_limit)),
            pricing.currency,
            self.name(),
            self.limit
        );
        match agent.transaction().and_then(|mut open| open.notice(Level::Warning, text)) {
            Ok(_) => TurnAbort::OverCost,
            Err(error) => error.into(),
        }
    }
}

async fn spent_today(agent: &AgentContext) -> Result<Usage, TurnAbort> {
    let (today, warning) = agent.core.history.cost_today().await.map_err(|error| {
        let message = format!("limits.costPerDay can't be kept: {error}");
        TurnAbort::failed(ErrorKind::Storage, message)
    })?;
    if let Some(warning) = warning {
        let text = format!("limits.costPerDay may be passed. {warning}");
        agent.root().transaction()?.warn_once(&text)?;
    }
    Ok(today)
}

impl Quote {
    fn new(pricing: Pricing, input_tokens: u64, model: &Model) -> Self {
        let pricing = pricing.for_input(input_tokens);
        // The cache may have expired, and writing to it can be dearer than plain input.
        let input_price = pricing.input.max(pricing.cache_write.unwrap_or_default());
        let room = model.window().map_or(u64::MAX, |window| window.saturating_sub(input_tokens));
        Self {
            input_cost: input_tokens as f64 * input_price / 1e6,
            output_token_cost: pricing.output / 1e6,
            output_limit: model.output_limit().unwrap_or(ASSUMED_OUTPUT_TOKENS),
            room: room.max(MIN_OUTPUT_TOKENS),
        }
    }

    fn cost_with(&self, output_tokens: u64) -> f64 {
        self.input_cost + output_tokens as f64 * self.output_token_cost
    }

    /// The longest reply that an amount pays for, along with the input.
    fn tokens_for(&self, amount: f64) -> u64 {
        // The cast saturates: a debt gives 0, and free output gives the largest number.
        ((amount - self.input_cost) / self.output_token_cost) as u64
    }
}
