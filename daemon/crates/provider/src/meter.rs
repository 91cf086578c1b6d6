//! Reports what an attempt has used if it ends without a reply.

use crate::message::{Abandoned, OnProgress, Progress};
use crate::pricing::Pricing;
use crate::wire::partial_reply::PartialReply;

/// It reports when it is dropped, since that is how an attempt is cancelled.
pub struct Meter<'a> {
    on_progress: OnProgress<'a>,
    pricing: Option<Pricing>,
    used: Abandoned,
    has_model_begun: bool,
    is_due: bool,
}

impl<'a> Meter<'a> {
    pub fn start(pricing: Option<Pricing>, on_progress: OnProgress<'a>) -> Self {
        let used = Abandoned::default();
        Self { on_progress, pricing, used, has_model_begun: false, is_due: true }
    }

    pub fn observe(&mut self, reply: &PartialReply) {
        let output_bytes = reply.size() + reply.draft.as_ref().map_or(0, |draft| draft.bytes);
        self.used = Abandoned { usage: reply.usage(self.pricing), output_bytes };
        self.has_model_begun = reply.work_done() > 0;
    }

    /// A reply has its own usage, and a failure before the model has begun is not billed.
    pub fn stop(mut self, has_reply: bool) {
        self.is_due = !has_reply && self.has_model_begun;
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        if self.is_due {
            (self.on_progress)(Progress::Abandoned(self.used));
        }
    }
}
