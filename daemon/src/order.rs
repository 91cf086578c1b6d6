//! How a method that must wait before it makes its change keeps its place among the requests for
//! its session.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;

/// A method that is waiting is at one of these stages.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// No later request for its session may start.
    Preparing,
    /// The method runs the user's code, which later requests may watch or stop.
    Running,
    /// The method has made its change.
    Settled,
}

tokio::task_local! {
    static STAGE: Cell<Stage>;
}

/// Calls `poll`, which polls a method once, and also returns the stage that the method has reached.
pub fn with_stage<T>(poll: impl FnOnce() -> T) -> (T, Stage) {
    STAGE.sync_scope(Cell::new(Stage::Settled), || {
        let outcome = poll();
        (outcome, STAGE.with(Cell::get))
    })
}

/// Does `work`, which may block, before the connection's later requests for the same session.
/// The connection's other requests go on.
pub async fn hold_order<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    let blocking_work = async {
        // The first poll is the connection's own, and must not block.
        tokio::task::yield_now().await;
        poll_fn(|context| tokio::task::block_in_place(|| work.as_mut().poll(context))).await
    };
    at_stage(Stage::Preparing, blocking_work).await
}

/// Does `work` before the connection's later changes to the same session.
pub async fn hold_changes<T>(work: impl Future<Output = T>) -> T {
    at_stage(Stage::Running, work).await
}

async fn at_stage<T>(stage: Stage, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| {
        let outcome = work.as_mut().poll(context);
        if outcome.is_pending() {
            // A caller that is not serving a request has no order to keep.
            _ = STAGE.try_with(|current| current.set(stage));
        }
        outcome
    })
    .await
}
