//! Ends the program on SIGINT, on SIGTERM and at the deadline, whatever the command is stuck in.

use std::future::pending;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use cxagent_protocol::client::Connection;
use cxagent_protocol::{Cancel, CancelCommands, StopWorkflow};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::exit::Exit;
use crate::output::{self, Line, YELLOW};

/// How long a cancelled turn gets to end and be reported.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Watchdog {
    stage: watch::Sender<Stage>,
    fired: Arc<OnceLock<Exit>>,
}

#[derive(Clone)]
enum Stage {
    /// The daemon has been asked for nothing yet.
    Preparing,
    /// A turn is being started, and can't be cancelled until its id is known.
    Starting,
    OwningTurn(Connection, Cancel),
    OwningWorkflow(Connection, StopWorkflow),
    OwningCommand(Connection, CancelCommands),
    /// The work is another client's, and the text says how to find it again.
    Watching(String),
}

impl Watchdog {
    pub fn start(deadline: Option<Duration>) -> Result<Self> {
        let mut signals = Signals::catch().context("can't catch signals")?;
        let (stage, stages) = watch::channel(Stage::Preparing);
        let fired = Arc::new(OnceLock::new());
        let watchdog = Self { stage, fired: Arc::clone(&fired) };
        tokio::spawn(async move {
            let exit = tokio::select! {
                () = signals.next() => Exit::Cancelled,
                () = sleep(deadline.unwrap_or(Duration::MAX)) => Exit::TimedOut,
            };
            fired.get_or_init(|| exit);
            // Normally the command sees its turn end during this wait, and exits by itself.
            let message = tokio::select! {
                message = cancel_our_turn(stages) => message,
                () = signals.next() => "Left without waiting for the turn to end.".into(),
                () = sleep(CANCEL_TIMEOUT) => "The turn was told to cancel, but not seen to end.".into(),
            };
            leave(exit, message).await;
        });
        Ok(watchdog)
    }

    /// Why the command is being ended, if it is.
    pub fn fired(&self) -> Option<Exit> {
        self.fired.get().copied()
    }

    /// Call this before a request that starts a turn.
    pub fn expect_turn(&self) {
        self.stage.send_replace(Stage::Starting);
    }

    /// Cancels this turn when the watchdog fires. Call it again when the id or the connection changes.
    pub(super) fn guard_turn(&self, cancel: Cancel, connection: &Connection) {
        self.stage.send_replace(Stage::OwningTurn(connection.clone(), cancel));
    }

    pub(super) fn guard_command(&self, session_id: &str, connection: &Connection) {
        let cancel = CancelCommands { session_id: session_id.into() };
        self.stage.send_replace(Stage::OwningCommand(connection.clone(), cancel));
    }

    pub(super) fn guard_workflow(&self, stop: StopWorkflow, connection: &Connection) {
        self.stage.send_replace(Stage::OwningWorkflow(connection.clone(), stop));
    }

    /// Cancels nothing when the watchdog fires, and prints this advice instead.
    pub(super) fn leave_running(&self, advice: String) {
        self.stage.send_replace(Stage::Watching(advice));
    }
}

/// Returns only if there is no turn to wait for, with what to tell the user.
async fn cancel_our_turn(mut stages: watch::Receiver<Stage>) -> String {
    loop {
        let stage = stages.borrow_and_update().clone();
        let cancelled = match stage {
            Stage::Preparing => return "Nothing was started.".into(),
            Stage::Watching(advice) => return advice,
            Stage::Starting => Ok(()),
            Stage::OwningTurn(connection, cancel) => connection.call(cancel).await.map(drop),
            Stage::OwningWorkflow(connection, stop) => connection.call(stop).await.map(drop),
            Stage::OwningCommand(connection, cancel) => connection.call(cancel).await.map(drop),
        };
        // A lost connection is the command's to repair, after which the stage changes.
        if let Err(error) = cancelled
            && error.code().is_some()
        {
            return format!("It could not be cancelled: {error}");
        }
        if stages.changed().await.is_err() {
            return pending().await;
        }
    }
}

async fn leave(exit: Exit, message: String) {
    let cause = if exit == Exit::TimedOut { "Timed out." } else { "Interrupted." };
    let say = move || output::note(Line::new(YELLOW, format!("{cause} {message}")));
    // The deadline holds also when nobody reads stderr.
    let _ = timeout(Duration::from_millis(500), tokio::task::spawn_blocking(say)).await;
    std::process::exit(exit as i32);
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    fn catch() -> std::io::Result<Self> {
        let interrupt = signal(SignalKind::interrupt())?;
        Ok(Self { interrupt, terminate: signal(SignalKind::terminate())? })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}

/// Reads the value of `--timeout`.
pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    match text.parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(duration)) if !duration.is_zero() => Ok(duration),
        _ => Err("give a number of seconds above zero"),
    }
}
