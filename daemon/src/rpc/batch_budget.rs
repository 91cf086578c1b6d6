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
/// All the unsent batches of a connection may hold this much together.
pub const CONNECTION_BYTES: usize = 4 * MAX_LINE_BYTES;
/// A reply this short always gets through, so that a client learns what its changes came to.
const SHORT_REPLY_BYTES: usize = 2048;
/// With the short replies, a batch stays within the limit of a line.
const BATCH_BYTES: usize = MAX_LINE_BYTES - MAX_REQUESTS * (SHORT_REPLY_BYTES + 1);

/// Counts the bytes of one batch's replies, against its own limit and that of its connection.
pub struct BatchBudget {
    connection: Arc<Semaphore>,
    used: Mutex<Used>,
}

#[derive(Default)]
struct Used {
    bytes: usize,
    permits: Vec<OwnedSemaphorePermit>,
    is_full: bool,
}

impl BatchBudget {
    pub fn new(connection: Arc<Semaphore>) -> Arc<Self> {
        Arc::new(Self { connection, used: Mutex::default() })
    }

    pub fn is_full(&self) -> bool {
        self.used.lock().is_full
    }

    /// Returns the reply, or an error in its place if it doesn't fit.
    pub fn admit(&self, id: Id<'static>, reply: MethodResponse) -> MethodResponse {
        let size = reply.as_json().get().len();
        if size <= SHORT_REPLY_BYTES {
            return reply;
        }
        let mut used = self.used.lock();
        if used.bytes + size <= BATCH_BYTES
            && let Ok(permit) = self.connection.clone().try_acquire_many_owned(size as u32)
        {
            used.bytes += size;
            used.permits.push(permit);
            return reply;
        }
        used.is_full = true;
        let result = if reply.is_success() { "was carried out" } else { "failed" };
        let message = format!(
            "the request {result}, but the batch has no room for its reply; send fewer requests at once"
        );
        MethodResponse::error(id, wire_error(Error::new(code::OVER_LIMIT, message)))
    }

    /// Joins the replies into the batch's reply. Their bytes stay counted until that is dropped.
    pub fn finish(self: Arc<Self>, replies: Vec<Option<MethodResponse>>) -> Option<MethodResponse> {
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
