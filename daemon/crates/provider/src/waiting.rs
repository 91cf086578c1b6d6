//! Takes one request through the waits between its attempts, and announces them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::backoff::{Next, Setback};
use crate::error::{Failure, ProviderError};
use crate::instance::Instance;
use crate::message::{OnProgress, Patience, Progress};
use crate::server::Server;

pub struct Waiting {
    retries_made: u32,
    first_failure: Option<Instant>,
    /// How long the last daemon had waited.
    waited_earlier: Duration,
    /// A request stays parked during its attempts, until one of them gets an answer.
    is_parked: AtomicBool,
}

impl Waiting {
    pub fn new(patience: Patience) -> Self {
        Self {
            retries_made: 0,
            first_failure: None,
            waited_earlier: patience.parked_for.unwrap_or_default(),
            is_parked: patience.parked_for.is_some().into(),
        }
    }

    fn waited(&self) -> Duration {
        self.waited_earlier + self.first_failure.map(|time| time.elapsed()).unwrap_or_default()
    }

    /// Decides what follows a failed attempt.
    pub fn after(
        &mut self,
        error: &mut ProviderError,
        instance: &Instance,
        patience: Patience,
    ) -> Next {
        // A service answers 500 during an incident, and a local server when a request is too much for it.
        if error.kind == Failure::Transient && instance.connection.target.profile.is_hosted {
            error.may_pass = true;
        }
        self.first_failure.get_or_insert_with(Instant::now);
        let waited = self.waited();
        let has_answered = instance.server.has_answered();
        let retries_made = self.retries_made;
        Setback { error, patience, has_answered, retries_made, waited }.next(fastrand::f64())
    }

    /// Waits until the next attempt is due, or returns the error if there is to be none.
    pub async fn wait(
        &mut self,
        next: Next,
        error: ProviderError,
        server: &Server,
        on_progress: OnProgress<'_>,
    ) -> Result<(), ProviderError> {
        match next {
            Next::GiveUp(outage) => return Err(error.given_up(outage, self.waited())),
            Next::Retry(delay) => {
                announce_retry(&error, delay, on_progress);
                sleep(delay).await;
            }
            Next::Park { delay, time_left } => {
                announce(&error, delay, Some(time_left), on_progress);
                self.is_parked.store(true, Relaxed);
                sleep(delay).await;
                // In the queue, the session would no longer show why it waits.
                server.slots.wait_out_pause().await;
            }
        }
        self.retries_made += 1;
        Ok(())
    }

    /// Reports that the server has taken the request, if that ends a long wait.
    pub fn unpark(&self, on_progress: OnProgress<'_>) {
        if self.is_parked.swap(false, Relaxed) {
            on_progress(Progress::Resumed);
        }
    }
}

pub fn announce_retry(error: &ProviderError, delay: Duration, on_progress: OnProgress<'_>) {
    announce(error, delay, None, on_progress);
}

fn announce(
    error: &ProviderError,
    delay: Duration,
    time_left: Option<Duration>,
    on_progress: OnProgress<'_>,
) {
    tracing::warn!("retrying request in {} ms: {}", delay.as_millis(), error.log_summary());
    on_progress(Progress::Retrying { reason: error.cause.clone(), delay, time_left });
}
