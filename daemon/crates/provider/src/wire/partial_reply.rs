//! A reply while it is being decoded.

use cxagent_protocol::Usage;
use serde_json::Value;

use crate::error::one_line;
use crate::message::{CallDraft, Progress, RawCall, Reasoning, Reply, Stop};
use crate::pricing::Pricing;

/// A shorter call is over too soon to be worth a report.
const LONG_CALL_BYTES: usize = 1024;
/// A call is reported again when it has grown by this much, and by a fiftieth.
const CALL_STEP_BYTES: usize = 256;

/// A reply as far as it has arrived.
#[derive(Debug, Default)]
pub struct PartialReply {
    pub(crate) text: String,
    pub(crate) reasoning: String,
    /// This becomes [`Reasoning::opaque`].
    pub(crate) opaque: Value,
    pub(crate) calls: Vec<RawCall>,
    /// The newest call of a format whose `calls` are known only at the end.
    pub(crate) draft: Option<CallDraft>,
    pub(crate) stop: Option<Stop>,
    refusal: Option<String>,
    pub(crate) tokens: Option<Tokens>,
    /// Counts the pieces of work that a decoder holds back or drops, such as encrypted reasoning.
    pub(crate) hidden_pieces: usize,
    reported_text_bytes: usize,
    reported_reasoning_bytes: usize,
    reported_call_bytes: usize,
}

impl PartialReply {
    /// Reports what has come since the last report.
    pub fn report_progress(&mut self, mut report: impl FnMut(Progress)) {
        let reasoning = &self.reasoning[self.reported_reasoning_bytes..];
        if !reasoning.is_empty() {
            report(Progress::Reasoning(reasoning.to_owned()));
        }
        // A decoder may take text back at the end.
        let text = self.text.get(self.reported_text_bytes..).unwrap_or_default();
        if !text.is_empty() {
            report(Progress::Text(text.to_owned()));
        }
        self.reported_reasoning_bytes = self.reasoning.len();
        self.reported_text_bytes = self.text.len();
        if let Some(draft) = self.grown_call() {
            self.reported_call_bytes = draft.bytes;
            report(Progress::Call(draft));
        }
    }

    /// The newest call, if it is long and not of the size that was reported last.
    fn grown_call(&self) -> Option<CallDraft> {
        let is_news = |bytes: usize| {
            let step = CALL_STEP_BYTES.max(bytes / 50);
            bytes >= LONG_CALL_BYTES && bytes.abs_diff(self.reported_call_bytes) >= step
        };
        if self.has_stopped() {
            return None;
        }
        if let Some(draft) = &self.draft {
            return is_news(draft.bytes).then(|| draft.clone());
        }
        let call = self.calls.last().filter(|call| is_news(call.arguments.len()))?;
        let mut draft = CallDraft::new(&call.name);
        draft.push(&call.arguments);
        Some(draft)
    }

    /// The bytes that the model has produced.
    pub fn size(&self) -> usize {
        let calls: usize =
            self.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum();
        self.text.len() + self.reasoning.len() + calls
    }

    /// A number that grows whenever the model has done something.
    pub fn work_done(&self) -> usize {
        self.size() + self.hidden_pieces
    }

    /// Ends the reply as refused. Any of the provider's `reasons` may be empty.
    pub(crate) fn refuse(&mut self, reasons: &[&str]) {
        let given: Vec<_> = reasons.iter().copied().filter(|reason| !reason.is_empty()).collect();
        self.stop = Some(Stop::Refused);
        if !given.is_empty() {
            self.refusal = Some(one_line(&given.join(": ")));
        }
    }

    pub fn has_stopped(&self) -> bool {
        self.stop.is_some()
    }

    /// Whether the server has said what the request cost.
    pub fn has_cost(&self) -> bool {
        self.tokens.is_some_and(|tokens| tokens.cost.is_some())
    }

    /// What the server has reported so far.
    pub fn usage(&self, pricing: Option<Pricing>) -> Option<Usage> {
        self.tokens?.usage(pricing)
    }

    pub fn into_reply(mut self, producer: &str, pricing: Option<Pricing>) -> Reply {
        let usage = self.usage(pricing);
        let stop = self.stop.unwrap_or_default();
        if stop == Stop::Refused {
            // A filter may have cut or rejected any of the calls. The opaque part names them too.
            self.calls.clear();
            self.reasoning.clear();
            self.opaque = Value::Null;
        }
        // A last call with no arguments may have been cut before them, and then must not run.
        let mut whole_calls = self.calls.len();
        if stop == Stop::Length {
            whole_calls = whole_calls.saturating_sub(1);
        }
        for call in &mut self.calls[..whole_calls] {
            if call.arguments.trim().is_empty() {
                call.arguments = "{}".into();
            }
        }
        let reasoning = if self.reasoning.is_empty() && self.opaque.is_null() {
            None
        } else {
            Some(Reasoning { producer: producer.into(), text: self.reasoning, opaque: self.opaque })
        };
        Reply { text: self.text, reasoning, calls: self.calls, stop, refusal: self.refusal, usage }
    }
}

/// The token counts that a server reported for one request.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tokens {
    /// The whole prompt, including what was read from the cache or written to it.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    pub cost: Option<f64>,
}

impl Tokens {
    fn usage(self, pricing: Option<Pricing>) -> Option<Usage> {
        // Some servers send zeros where they have not counted.
        if self.input == 0 && self.output == 0 {
            return None;
        }
        let cost = match pricing {
            Some(pricing) => Some(self.cost_at(pricing.for_input(self.input))),
            None => self.cost,
        };
        Some(Usage {
            input_tokens: self.input,
            cached_tokens: self.cache_read,
            output_tokens: self.output,
            cost,
            currency: pricing.map(|pricing| pricing.currency).unwrap_or_default(),
        })
    }

    fn cost_at(self, pricing: Pricing) -> f64 {
        let uncached = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        let millionths = uncached as f64 * pricing.input
            + self.cache_read as f64 * pricing.cached_input.unwrap_or(pricing.input)
            + self.cache_write as f64 * pricing.cache_write.unwrap_or(pricing.input)
            + self.output as f64 * pricing.output;
        millionths / 1e6
    }
}
