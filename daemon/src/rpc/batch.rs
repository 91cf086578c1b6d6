//! Bounds the replies that batches hold until they are whole.

use std::sync::Arc;

use cxagent_core::session::Error;
use cxagent_protocol::{MAX_LINE_BYTES, code};
use jsonrpsee::core::server::{BatchResponseBuilder, Extensions, MethodResponse};
use jsonrpsee::types::Id;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::table::wire_error;

pub const MAX_REQUESTS: usize = 1000;
/// What all the unsent batches of a connection may hold.
pub const CONNECTION_BYTES: usize = 4 * MAX_LINE_BYTES;
/// A reply this short always gets through, so that a client learns what its changes came to.
const SHORT_REPLY: usize = 2048;
/// With the short replies, the whole stays within the limit of a line.
const BATCH_BYTES: usize = MAX_LINE_BYTES - MAX_REQUESTS * (SHORT_REPLY + 1);

/// The room for one batch's replies.
pub struct Room {
    connection: Arc<Semaphore>,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    bytes: usize,
    permits: Vec<OwnedSemaphorePermit>,
    is_full: bool,
}

impl Room {
    pub fn new(connection: Arc<Semaphore>) -> Arc<Self> {
        Arc::new(Self { connection, taken: Mutex::default() })
    }

    pub fn is_full(&self) -> bool {
        self.taken.lock().is_full
    }

    /// The reply, or an error in its place if it doesn't fit.
    pub fn admit(&self, id: Id<'static>, reply: MethodResponse) -> MethodResponse {
        let size = reply.as_json().get().len();
        if size <= SHORT_REPLY {
            return reply;
        }
        let mut taken = self.taken.lock();
        if taken.bytes + size <= BATCH_BYTES
            && let Ok(permit) = self.connection.clone().try_acquire_many_owned(size as u32)
        {
            taken.bytes += size;
            taken.permits.push(permit);
            return reply;
        }
        taken.is_full = true;
        let fate = if reply.is_success() { "was carried out" } else { "failed" };
        let message = format!(
            "the request {fate}, but the batch has no room for its reply; send fewer requests at once"
        );
        MethodResponse::error(id, wire_error(Error::new(code::OVER_LIMIT, message)))
    }

    /// The batch's reply. The room stays taken for as long as that exists.
    pub fn close(self: Arc<Self>, replies: Vec<Option<MethodResponse>>) -> Option<MethodResponse> {
        let mut batch = BatchResponseBuilder::new_with_limit(usize::MAX);
        for reply in replies.into_iter().flatten() {
            if let Err(too_large) = batch.append(reply) {
                return Some(too_large);
            }
        }
        if batch.is_empty() {
            return None;
        }
        let mut extensions = Extensions::new();
        extensions.insert(self);
        Some(MethodResponse::from_batch(batch.finish()).with_extensions(extensions))
    }
}
