//! A login that runs in the background, so that it doesn't depend on the client that began it.

use std::time::Duration;

use anyhow::{Context, anyhow};
use cxagent_core::session::{Error, Result, new_id};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

const LOGIN_TIMEOUT: Duration = Duration::from_mins(10);

/// The newest login to ChatGPT.
pub type NewestLogin = Mutex<Option<Login>>;

#[derive(Clone)]
pub struct Login {
    pub id: String,
    /// The login page, which the user opens in a browser.
    pub url: String,
    pub outcome: Shared<BoxFuture<'static, Result<()>>>,
    replaced: CancellationToken,
}

impl Login {
    /// Runs `finishing`, which waits for the browser. `explain` words its failure for clients.
    pub fn start(
        url: String,
        finishing: impl Future<Output = anyhow::Result<()>> + Send + 'static,
        explain: impl FnOnce(anyhow::Error) -> Error + Send + 'static,
    ) -> Self {
        let replaced = CancellationToken::new();
        let is_replaced = replaced.clone().cancelled_owned();
        let outcome = async move {
            let outcome = tokio::select! {
                () = is_replaced => Err(anyhow!("a newer one took its place")),
                finished = timeout(LOGIN_TIMEOUT, finishing) => {
                    finished.context("the browser did not come back within ten minutes").flatten()
                }
            };
            outcome.map_err(explain)
        };
        let outcome = outcome.boxed().shared();
        tokio::spawn(outcome.clone());
        Self { id: new_id(), url, outcome, replaced }
    }

    /// Ends the login for a newer one, and waits until its port is free.
    pub async fn give_way(self) {
        self.replaced.cancel();
        _ = self.outcome.await;
    }
}
