//! What is known of one model at one host: from the config, the server and the catalogue, in that order.

use crate::catalogue;
use crate::config::{AuthSetting, CacheTtl, ProviderConfig};
use crate::family::Family;
use crate::pricing::Pricing;
use crate::thinking::{Efforts, Thinking};

/// What a server has told about a model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Told {
    /// The most tokens that one request can get.
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    pub pricing: Option<Pricing>,
    pub thinking: Option<Thinking>,
    /// The server runs the model itself, as llama.cpp does, so its name says nothing of its figures.
    pub is_self_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ModelFacts {
    pub window: Option<u64>,
    /// The most tokens that the model can write in one reply.
    pub max_output: Option<u64>,
    pub pricing: Option<Pricing>,
    /// The server was not found to run the model itself.
    pub is_hosted: bool,
    /// It is a hosted model that the catalogue, its name or its server tells about.
    pub(crate) is_known: bool,
    pub(crate) thinking: Thinking,
    /// The highest output cap that the server takes, once it has refused a higher one.
    pub(crate) highest_cap: Option<u64>,
    /// The Messages API can be asked to send a call's arguments as they are written.
    pub(crate) streams_arguments: bool,
    /// The Responses API can be asked for the reasoning in encrypted form.
    pub(crate) encrypts_reasoning: bool,
}

impl ModelFacts {
    pub(crate) const UNKNOWN: Self = Self {
        window: None,
        max_output: None,
        pricing: None,
        is_hosted: false,
        is_known: false,
        thinking: Thinking::ANY,
        highest_cap: None,
        streams_arguments: false,
        encrypts_reasoning: true,
    };

    /// The facts of a model that has no server.
    pub(crate) fn of_config(config: &ProviderConfig) -> Self {
        Self { window: config.context_window, pricing: config.pricing, ..Self::UNKNOWN }
    }

    pub(crate) fn gather(config: &ProviderConfig, host: &str, told: Told) -> Self {
        let model = &config.model;
        let mut facts = Self {
            window: [config.context_window, told.window].into_iter().flatten().min(),
            max_output: told.max_output,
            pricing: config.pricing.or(told.pricing),
            ..Self::UNKNOWN
        };
        // A plan is not paid for by the token.
        if config.auth == Some(AuthSetting::ChatGpt) {
            facts.pricing = Some(config.pricing.unwrap_or_default());
        }
        if told.is_self_run {
            // The server switches and limits the reasoning, but a chat template may check the effort.
            if let Some(entry) = catalogue::namesake(model)
                && entry.thinking.efforts != Efforts::NONE
            {
                facts.thinking.efforts = entry.thinking.efforts;
            }
            return facts;
        }
        if let Some(entry) = catalogue::figures(host, model) {
            facts.window = facts.window.or(Some(entry.window));
            facts.max_output = facts.max_output.or(Some(entry.max_output));
            facts.pricing = facts.pricing.or(entry.pricing);
        }
        // A service may still offer a model that the catalogue has only for others.
        if facts.window.is_none() && !catalogue::models_at(host).is_empty() {
            facts.window = catalogue::namesake(model).map(|entry| entry.window);
        }
        let is_claude = Family::of(model) == Family::Claude;
        if is_claude && config.pricing.is_none() && config.cache_ttl == Some(CacheTtl::OneHour) {
            facts.pricing = facts.pricing.map(Pricing::for_hour_long_cache);
        }
        let thinking = told.thinking.or_else(|| thinking_by_name(host, model));
        Self {
            is_hosted: true,
            is_known: thinking.is_some(),
            thinking: thinking.unwrap_or(Thinking::ANY),
            streams_arguments: is_claude,
            ..facts
        }
    }
}

fn thinking_by_name(host: &str, model: &str) -> Option<Thinking> {
    if let Some(claude) = Thinking::of_claude(&catalogue::plain_name(model)) {
        return Some(claude);
    }
    let entry = catalogue::figures(host, model).or_else(|| catalogue::namesake(model))?;
    // A gateway passes the maker's field on, but a service that runs the model has its own fields.
    let offered = catalogue::models_at(host);
    let has_fields_of_entry =
        offered.is_empty() || offered.iter().any(|own| std::ptr::eq(own, entry));
    let has_chat_switch = entry.thinking.has_chat_switch && has_fields_of_entry;
    Some(Thinking { has_chat_switch, ..entry.thinking })
}
