//! Puts back what was cut out of a call's output to fit it into the model's context.

use cxagent_protocol::client::Error;
use cxagent_protocol::{Event, EventBody, ReadOutput, SavedOutput};

/// Part of the note that the daemon leaves at the cut.
const CUT_NOTE: &str = " bytes are not shown. ";
/// This much of the output's end is looked for in the excerpt.
const END_BYTES: usize = 64;

/// Changes only a `tool.finished` that has an excerpt, and only while the daemon has the rest.
pub async fn restore(
    event: &mut Event,
    session_id: &str,
    read: impl AsyncFnOnce(ReadOutput) -> Result<SavedOutput, Error>,
) -> Result<(), Error> {
    let EventBody::ToolFinished(finished) = &mut event.body else { return Ok(()) };
    let Some((_, note_and_tail)) = finished.output.split_once(CUT_NOTE) else { return Ok(()) };
    let request = ReadOutput { session_id: session_id.into(), call_id: finished.call_id.clone() };
    if let Some(saved) = read(request).await?.text {
        let (_, tail) = note_and_tail.split_once('\n').unwrap_or_default();
        finished.output = with_footer(&saved, tail);
    }
    Ok(())
}

/// The excerpt's tail repeats the output's end, and then goes on with such things as the exit code.
fn with_footer(saved: &str, tail: &str) -> String {
    let saved = saved.trim_end();
    let end = &saved[saved.floor_char_boundary(saved.len().saturating_sub(END_BYTES))..];
    match tail.rsplit_once(end) {
        Some((_, footer)) => format!("{saved}{footer}"),
        None => format!("{saved}\n{tail}"),
    }
}
