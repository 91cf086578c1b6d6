//! The interface of a model that needs no server.

use futures_util::future::BoxFuture;

use crate::error::ProviderError;
use crate::message::{OnProgress, Reply, Request};

/// A model that answers inside this process, such as the mock or a test's fake.
pub trait Responder: Send + Sync {
    fn respond<'a>(
        &'a self,
        request: &'a Request<'_>,
        on_progress: OnProgress<'a>,
    ) -> BoxFuture<'a, Result<Reply, ProviderError>>;
}
