//! What a model's tokens cost.

use cxagent_protocol::Currency;

/// Prices per million tokens. The two cache prices default to `input`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pricing {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
    pub currency: Currency,
    pub long_context: Option<LongContext>,
}

/// The higher prices of a request whose input is long. They hold for all of its tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LongContext {
    above_tokens: u64,
    input: f64,
    output: f64,
    cached_input: Option<f64>,
    cache_write: Option<f64>,
}

impl LongContext {
    pub(crate) fn new(above_tokens: u64, prices: Pricing) -> Self {
        let Pricing { input, output, cached_input, cache_write, .. } = prices;
        Self { above_tokens, input, output, cached_input, cache_write }
    }
}

impl Pricing {
    /// Claude's listed price for writing to the cache is for five minutes. An hour costs twice the input.
    pub(crate) fn for_hour_long_cache(mut self) -> Self {
        self.cache_write = self.cache_write.map(|_| 2.0 * self.input);
        if let Some(long) = &mut self.long_context {
            long.cache_write = long.cache_write.map(|_| 2.0 * long.input);
        }
        self
    }

    /// The prices in force for a request with this many input tokens.
    pub fn for_input(self, tokens: u64) -> Self {
        match self.long_context {
            Some(LongContext { above_tokens, input, output, cached_input, cache_write })
                if tokens > above_tokens =>
            {
                Self { input, output, cached_input, cache_write, ..self }
            }
            _ => self,
        }
    }
}
