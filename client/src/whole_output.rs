//! Puts back what was cut out of a call's output to fit it into the model's context.

use cxagent_protocol::client::Error;
use cxagent_protocol::{Event, EventBody, ReadOutput, SavedOutput};

/// This much of the output's end is looked for in the excerpt.
const END_BYTES: usize = 64;

/// Changes only a `tool.finished` that has an excerpt, and only while the daemon has the rest.
pub async fn restore(
    event: &mut Event,
    session_id: &str,
    read: impl AsyncFnOnce(ReadOutput) -> Result<SavedOutput, Error>,
) -> Result<(), Error> {
    let EventBody::ToolFinished(finished) = &mut event.body else { return Ok(()) };
    let Some(tail) = after_cut(&finished.output, &finished.call_id) else { return Ok(()) };
    let request = ReadOutput { session_id: session_id.into(), call_id: finished.call_id.clone() };
    if let Some(saved) = read(request).await?.text {
        finished.output = with_footer(&saved, tail);
    }
    Ok(())
}

/// What follows the cut in an excerpt. The cut is a line in brackets that names the saved file,
/// and that file is named after the call.
fn after_cut<'a>(output: &'a str, call_id: &str) -> Option<&'a str> {
    let mut offset = 0;
    for line in output.split_inclusive('\n') {
        offset += line.len();
        if line.starts_with('[') && line.ends_with("]\n") && line.contains(call_id) {
            return Some(&output[offset..]);
        }
    }
    None
}

/// The excerpt's tail repeats the output's end, and then goes on with such things as the exit code.
fn with_footer(saved: &str, tail: &str) -> String {
    let saved = saved.trim_end();
    let ending_offset = saved.floor_char_boundary(saved.len().saturating_sub(END_BYTES));
    let ending = &saved[ending_offset..];
    match tail.rsplit_once(ending) {
        Some((_, footer)) => format!("{saved}{footer}"),
        None => format!("{saved}\n{tail}"),
    }
}
