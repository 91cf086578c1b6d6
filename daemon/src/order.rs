//! How a method that must wait before it makes its change keeps its place among the requests for
//! its session.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;

/// How far a method is, whenever it waits.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// No later request for its session may start.
    Preparing,
    /// It runs the user's code, which later requests may watch or stop.
    Running,
    /// It has made its change.
    Settled,
}

tokio::task_local! {
    static STAGE: Cell<Stage>;
}

/// Polls a method by `poll`, and also tells its stage after that.
pub fn with_stage<T>(poll: impl FnOnce() -> T) -> (T, Stage) {
    STAGE.sync_scope(Cell::new(Stage::Settled), || {
        let outcome = poll();
        (outcome, STAGE.with(Cell::get))
    })
}

/// Does `work`, which may block, before the connection's later requests for the same session.
/// Its other requests go on.
pub async fn hold_order<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    let apart = async {
        // The first poll is the connection's own, and must not block.
        tokio::task::yield_now().await;
        poll_fn(|context| tokio::task::block_in_place(|| work.as_mut().poll(context))).await
    };
    at_stage(Stage::Preparing, apart).await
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
            // A caller that is no request has no order to keep.
            _ = STAGE.try_with(|current| current.set(stage));
        }
        outcome
    })
    .await
}
