//! Keeps a request's images within what providers take.
//!
//! An image is dropped by an entry in the log, so that every later request starts the same way.

use std::collections::HashMap;
use std::sync::Arc;

use cxagent_protocol::Level;
use cxagent_provider::{Failure, Message, Reply};

use super::abort::TurnAbort;
use super::completion::Purpose;
use super::turn::TurnLoop;
use crate::session::{Error, PrivateEntry, Result, SessionHandle, messages};

/// Claude takes this many images in a request.
const MAX_IMAGES: usize = 100;
/// Gemini and Bedrock take 20 MB in a request, which has text too.
const MAX_BASE64_BYTES: usize = 18_000_000;
/// Among more images than this, the one that is refused isn't searched for.
const MAX_SUSPECTS: usize = 10;

const OVER_BUDGET: &str =
    "[An image was dropped here to make room. Fetch it again if you need it.]";
const REFUSED: &str =
    "[An image was dropped here, because the server refused it or one beside it.]";

/// Images that a request does without.
struct Omission {
    positions: Vec<usize>,
    note: &'static str,
}

impl TurnLoop {
    /// Sends messages with as many of their images as the provider takes. What a step had to leave
    /// out stays out.
    pub(super) async fn send(
        &self,
        mut messages: Vec<Arc<Message>>,
        purpose: Purpose,
    ) -> Result<Reply, TurnAbort> {
        // Nothing is spent on a conversation that can't be stored, and images are read from the store.
        self.agent.session.committed().await?;
        let data = load_images(&self.agent.session, &messages)?;
        let sizes =
            messages::images(&messages).map(|image| data.get(&image.key).map_or(0, String::len));
        let excess = count_over_budget(&sizes.collect::<Vec<_>>());
        if excess > 0 {
            let omission = Omission { positions: (0..excess).collect(), note: OVER_BUDGET };
            messages::drop_images(&mut messages, &omission.positions, omission.note);
            self.store_omission(omission, purpose, "a request can't hold so many")?;
            self.agent.session.committed().await?;
        }

        let mut result = self.send_for(purpose, &messages, &data).await;
        let Some((failure, cause)) = blames_images(&result) else { return result };
        for omission in omissions_to_try(&messages, failure) {
            let mut fewer = messages.clone();
            messages::drop_images(&mut fewer, &omission.positions, omission.note);
            result = self.send_for(purpose, &fewer, &data).await;
            if result.is_ok() {
                self.store_omission(omission, purpose, &cause)?;
            }
            if blames_images(&result).is_none() {
                break;
            }
        }
        result
    }

    /// Only a step sends the conversation as it is stored, so other requests store nothing.
    fn store_omission(&self, omission: Omission, purpose: Purpose, cause: &str) -> Result<()> {
        if purpose != Purpose::Step {
            return Ok(());
        }
        let Omission { positions, note } = omission;
        let text = match positions.len() {
            1 => format!("An image was taken out of the model's context: {cause}."),
            count => format!("{count} images were taken out of the model's context: {cause}."),
        };
        let mut transaction = self.agent.transaction()?;
        transaction.append_private(PrivateEntry::ImagesDropped { positions, note: note.into() })?;
        transaction.notice(Level::Warning, text)?;
        Ok(())
    }
}

/// Reads the base64 data of the messages' images, by key.
pub(super) fn load_images(
    session: &SessionHandle,
    messages: &[Arc<Message>],
) -> Result<HashMap<String, String>> {
    let mut loaded = HashMap::new();
    for image in messages::images(messages) {
        let base64 = String::from_utf8(session.blob(&image.key)?).map_err(Error::internal)?;
        loaded.insert(image.key.clone(), base64);
    }
    Ok(loaded)
}

/// How many of the oldest images must go. Each dropping costs the server's cache, so one frees half
/// of the budget.
fn count_over_budget(sizes: &[usize]) -> usize {
    let mut bytes: usize = sizes.iter().sum();
    if sizes.len() <= MAX_IMAGES && bytes <= MAX_BASE64_BYTES {
        return 0;
    }
    let mut count = 0;
    while sizes.len() - count > MAX_IMAGES / 2 || bytes > MAX_BASE64_BYTES / 2 {
        bytes -= sizes[count];
        count += 1;
    }
    count
}

fn blames_images(result: &Result<Reply, TurnAbort>) -> Option<(Failure, String)> {
    match result {
        Err(TurnAbort::Mendable {
            failure: failure @ (Failure::BadImage | Failure::TooManyImages),
            cause,
            ..
        }) => Some((*failure, cause.clone())),
        _ => None,
    }
}

/// Lists ever larger omissions, since errors don't say which image they mean, and a refused request
/// costs nothing. A bad image is most likely one that has come since the model's last reply.
fn omissions_to_try(messages: &[Arc<Message>], failure: Failure) -> Vec<Omission> {
    let count = messages::images(messages).count();
    let mut omissions = Vec::new();
    let mut note = OVER_BUDGET;
    if failure == Failure::BadImage {
        note = REFUSED;
        let last_reply =
            messages.iter().rposition(|message| matches!(**message, Message::Assistant { .. }));
        let seen = messages::images(&messages[..last_reply.unwrap_or(0)]).count();
        let suspects = if seen < count { seen..count } else { 0..count };
        if (2..=MAX_SUSPECTS).contains(&suspects.len()) {
            for position in suspects {
                omissions.push(Omission { positions: vec![position], note });
            }
        }
        if seen < count {
            omissions.push(Omission { positions: (seen..count).collect(), note });
        }
    }
    let mut kept = count;
    while kept > 0 {
        kept /= 2;
        omissions.push(Omission { positions: (0..count - kept).collect(), note });
    }
    omissions
}
