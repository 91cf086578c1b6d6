//! The calls that wait for a client's result.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cxagent_core::session::{Client, Error, Result};
use cxagent_core::tool::ToolResult;
use cxagent_protocol::code;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

const TIME_LIMIT: Duration = Duration::from_secs(120);

/// The ids of a session and of its call.
type CallKey = (Arc<str>, String);

#[derive(Default)]
pub struct OpenCalls(Mutex<HashMap<CallKey, Waiting>>);

struct Waiting {
    owner_id: String,
    result: oneshot::Sender<ToolResult>,
}

/// A call that its owner may answer for as long as this exists.
pub struct OpenCall {
    all: Arc<OpenCalls>,
    key: CallKey,
    owner: Arc<Client>,
    result: oneshot::Receiver<ToolResult>,
}

impl OpenCalls {
    pub fn open(self: &Arc<Self>, key: CallKey, owner: Arc<Client>) -> OpenCall {
        let (sender, result) = oneshot::channel();
        self.0.lock().insert(key.clone(), Waiting { owner_id: owner.id.clone(), result: sender });
        OpenCall { all: self.clone(), key, owner, result }
    }

    /// Gives a call its result, and says whether it was still waiting for one.
    pub fn answer(&self, key: &CallKey, client: &Client, result: ToolResult) -> Result<bool> {
        let mut calls = self.0.lock();
        if calls.get(key).is_some_and(|call| call.owner_id != client.id) {
            let message = "the call went to another connection, and only that may answer it";
            return Err(Error::new(code::FORBIDDEN, message));
        }
        Ok(calls.remove(key).is_some_and(|call| call.result.send(result).is_ok()))
    }
}

impl OpenCall {
    /// Waits for the result. A call that gets none is never sent again.
    pub async fn finish(mut self, cancel: &CancellationToken) -> ToolResult {
        let cause = tokio::select! {
            Ok(result) = &mut self.result => return result,
            () = cancel.cancelled() => "Cancelled".to_owned(),
            () = self.owner.gone.cancelled() => "The program that runs this tool has left".into(),
            () = tokio::time::sleep(TIME_LIMIT) => {
                format!("The tool gave no result within {} s", TIME_LIMIT.as_secs())
            }
        };
        // A result that was accepted at the last moment still counts.
        self.result.close();
        match self.result.try_recv() {
            Ok(result) => result,
            Err(_) => ToolResult::error(format!("{cause}. The call may have had an effect.")),
        }
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.all.0.lock().remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_call_that_gets_no_result_in_time_fails_and_takes_no_late_one() {
        let calls = Arc::new(OpenCalls::default());
        let owner = Client::new(CancellationToken::new());
        let key: CallKey = ("session".into(), "call".into());

        let result = calls.open(key.clone(), owner.clone()).finish(&CancellationToken::new()).await;

        let expected = "The tool gave no result within 120 s. The call may have had an effect.";
        assert_eq!((result.text.as_str(), result.is_error), (expected, true));
        assert!(!calls.answer(&key, &owner, ToolResult::text("late")).unwrap());
    }
}
