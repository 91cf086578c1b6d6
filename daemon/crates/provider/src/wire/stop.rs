//! Reads why a reply ended. Gateways pass on the word of the service behind them, so every format
//! can have any of these.

use super::partial_reply::PartialReply;
use crate::error::fault::Fault;
use crate::message::Stop;

const WINDOW_IS_FULL: &str = "model_context_window_exceeded";
const CUTS: [&str; 6] =
    ["length", "model_length", "max_tokens", "max_output_tokens", "pause_turn", WINDOW_IS_FULL];
/// Parts of the reasons for which a reply is withheld or filtered.
const REFUSALS: [&str; 9] = [
    "content_filter",
    "refusal",
    "safety",
    "sensitive",
    "prohibited_content",
    "guardrail_intervened",
    "recitation",
    "blocklist",
    "spii",
];
/// Parts of the reasons for which a server gives up on a reply.
const FAILURES: [&str; 7] =
    ["error", "abort", "cancel", "timeout", "malformed", "failed", "insufficient_system_resource"];

/// Notes a reason in the reply, or fails if it means that what has arrived is no answer.
pub fn record_stop(reason: &str, reply: &mut PartialReply) -> Result<(), Fault> {
    let reason = reason.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| reason.contains(word));
    if reason == WINDOW_IS_FULL && reply.text.is_empty() && reply.calls.is_empty() {
        return Err(Fault::reported("the context window exceeded its limit before any answer"));
    }
    if mentions(&REFUSALS) {
        reply.refuse(&[&reason]);
    } else if mentions(&FAILURES) {
        return Err(Fault::Broken(format!("the reply stopped with \"{reason}\"")));
    } else if matches!(reply.stop, None | Some(Stop::Finished)) {
        // A gateway may follow a cut or a refusal with a plain stop of its own, which doesn't count.
        let is_cut = CUTS.contains(&reason.as_str());
        reply.stop = Some(if is_cut { Stop::Length } else { Stop::Finished });
    }
    Ok(())
}
