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

use super::{Turn, Workflow};
use crate::exit::Exit;
use crate::output::{self, Line, YELLOW};
use crate::render::short_id;

/// How long a cancelled turn gets to end and be reported.
const GRACE: Duration = Duration::from_secs(5);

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
    Owning(Connection, Cancel),
    OwningWorkflow(Connection, StopWorkflow),
    OwningCommand(Connection, CancelCommands),
    /// It is another's, and this says how to find it again.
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
            let last_words = tokio::select! {
                words = cancel_our_turn(stages) => words,
                () = signals.next() => "Left without waiting for the turn to end.".into(),
                () = sleep(GRACE) => "The turn was told to cancel, but not seen to end.".into(),
            };
            leave(exit, last_words).await;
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

    /// Call this again whenever the turn's id or the connection changes.
    pub(super) fn guard(&self, turn: &Turn, connection: &Connection) {
        let session_id = turn.session.id.clone();
        self.stage.send_replace(if turn.is_ours {
            let cancel = Cancel { session_id, turn_id: Some(turn.id.clone()) };
            Stage::Owning(connection.clone(), cancel)
        } else {
            let id = short_id(&session_id);
            Stage::Watching(format!("The turn goes on; see `cxagent wait {id}`."))
        });
    }

    pub(super) fn guard_command(&self, session_id: &str, connection: &Connection) {
        let cancel = CancelCommands { session_id: session_id.into() };
        self.stage.send_replace(Stage::OwningCommand(connection.clone(), cancel));
    }

    pub(super) fn guard_workflow(&self, workflow: &Workflow, connection: &Connection) {
        let session_id = workflow.session.id.clone();
        let run_id = Some(workflow.run.id.clone());
        self.stage.send_replace(if workflow.is_ours {
            Stage::OwningWorkflow(connection.clone(), StopWorkflow { session_id, run_id })
        } else {
            Stage::Watching(format!("The run goes on; see `{}`.", workflow.command("wait")))
        });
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
            Stage::Owning(connection, cancel) => connection.call(cancel).await.map(drop),
            Stage::OwningWorkflow(connection, stop) => connection.call(stop).await.map(drop),
            Stage::OwningCommand(connection, cancel) => connection.call(cancel).await.map(drop),
        };
        // A lost connection is the command's to repair, after which the stage changes.
        if let Some(error) = cancelled.err().filter(|error| error.code().is_some()) {
            return format!("It could not be cancelled: {error}");
        }
        if stages.changed().await.is_err() {
            return pending().await;
        }
    }
}

async fn leave(exit: Exit, last_words: String) {
    let cause = if exit == Exit::TimedOut { "Timed out." } else { "Interrupted." };
    let say = move || output::note(Line::new(YELLOW, format!("{cause} {last_words}")));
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
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above zero")
}
