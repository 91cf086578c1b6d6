//! A model that answers requests: the slot, the exchange and the retries.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use cxagent_os::Env;
use futures_util::StreamExt;
use parking_lot::Mutex;
use reqwest::Method;
use tokio::time::{sleep, timeout};

use crate::codec::{EncodeInput, Format, PartialReply};
use crate::config::{Concurrency, ProviderConfig};
use crate::error::{Failure, Fault, ProviderError, Retry};
use crate::instance::Instance;
use crate::message::{Caller, Message, Progress, Reply, Request};
use crate::{codec, http, mock};

const HOSTED_SILENCE: Duration = Duration::from_secs(300);
/// A local server says nothing during a prefill, which on a CPU takes many minutes.
const LOCAL_SILENCE: Duration = Duration::from_secs(900);
/// How long a server may send only keep-alives. It does so while a model thinks unseen, or writes
/// a call that is sent whole.
const STALL: Duration = Duration::from_secs(900);
/// How long the usage and the end marker may lag behind the stop reason.
const SILENCE_AFTER_STOP: Duration = Duration::from_secs(2);

type Watcher<'a> = &'a (dyn Fn(Progress) + Send + Sync);

#[derive(Clone)]
pub struct Model {
    config: Arc<ProviderConfig>,
    /// The mock has no server.
    served: Option<Served>,
}

#[derive(Clone)]
struct Served {
    instance: Arc<Instance>,
    /// For `apiKeyCommand`, and the variables in a local server's `env`.
    env: Env,
}

impl Model {
    pub(super) fn mock(config: Arc<ProviderConfig>) -> Self {
        Self { config, served: None }
    }

    pub(super) fn served(instance: Arc<Instance>, env: Env) -> Self {
        Self { config: instance.config().clone(), served: Some(Served { instance, env }) }
    }

    /// Waits for a slot, sends the request, and retries it where that can help. Dropping the
    /// future closes the stream and frees the slot.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        caller: &Caller,
        progress: Watcher<'_>,
    ) -> Result<Reply, ProviderError> {
        match &self.served {
            Some(served) => served.complete(request, caller, progress).await,
            None => Ok(mock::complete(request, progress).await),
        }
    }

    pub fn config(&self) -> &ProviderConfig {
        &self.config
    }

    /// The tokens that a request really gets, if that is known.
    pub fn window(&self) -> Option<u64> {
        self.instance().map_or(self.config.context_window, Instance::window)
    }

    /// How many requests the server takes at once, if it says.
    pub fn slots(&self) -> Option<u32> {
        self.instance()?.slots()
    }

    /// With a configured window the server is asked in the background, so more may come later.
    pub fn warnings(&self) -> Vec<String> {
        self.instance().map(Instance::warnings).unwrap_or_default()
    }

    /// Waits until the window, the slots and the warnings are all that they will be.
    pub async fn discovered(&self) {
        if let Some(instance) = self.instance() {
            instance.ask().await;
        }
    }

    fn instance(&self) -> Option<&Instance> {
        self.served.as_ref().map(|served| &*served.instance)
    }
}

impl Served {
    async fn complete(
        &self,
        request: &Request<'_>,
        caller: &Caller,
        progress: Watcher<'_>,
    ) -> Result<Reply, ProviderError> {
        let Self { instance, env } = self;
        let config = instance.config();
        let is_limited = matches!(config.concurrency, Concurrency::Auto | Concurrency::Limit(1..));
        let mut may_replace_key = config.api_key_command.is_some();
        let mut sends_reasoning = true;
        let mut retries_made = 0;
        loop {
            let slot = instance.server.slots.acquire(caller, is_limited, progress).await;
            let key = instance.connection.key();
            let sends_images = !instance.rejects_images.load(Relaxed);
            let format = instance.format();
            let body = self.body(format, request, caller, sends_reasoning, sends_images).await?;
            let error = match self.attempt(format, body, request.deadline, progress).await {
                Ok((reply, _)) if reply.calls.is_empty() => return Ok(reply),
                Ok((reply, prefill)) => {
                    slot.linger(prefill);
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let delay = error.delay(retries_made, fastrand::f64());
            match delay {
                Some(delay) if error.retry == Retry::Busy => slot.pause(delay),
                _ => drop(slot),
            }
            if error.kind == Failure::Overflow || error.retry == Retry::Unreachable {
                instance.doubt_facts();
            }
            let announce =
                |delay| progress(Progress::Retrying { reason: error.cause.clone(), delay });
            match (error.retry, delay) {
                (Retry::NewKey, _) if std::mem::take(&mut may_replace_key) => {
                    instance.connection.replace_key(key.as_ref(), env).await?;
                }
                _ if request.deadline.is_some() => return Err(error),
                (Retry::WithoutReasoning, _) if std::mem::take(&mut sends_reasoning) => {
                    announce(Duration::ZERO);
                }
                (Retry::WithoutImages, _) if sends_images => {
                    instance.rejects_images.store(true, Relaxed);
                    announce(Duration::ZERO);
                }
                (_, Some(delay)) => {
                    retries_made += 1;
                    announce(delay);
                    sleep(delay).await;
                    instance.ensure_server(env).await?;
                    instance.learn().await;
                }
                (_, None) => return Err(error),
            }
        }
    }

    /// Made only with a slot in hand, so that a long queue holds no bodies.
    async fn body(
        &self,
        format: Format,
        request: &Request<'_>,
        caller: &Caller,
        sends_reasoning: bool,
        sends_images: bool,
    ) -> Result<Bytes, ProviderError> {
        let connection = &self.instance.connection;
        let config = self.instance.config();
        let text_only: Option<Vec<_>> =
            (!sends_images).then(|| request.messages.iter().map(Message::without_images).collect());
        let messages = text_only.as_deref().unwrap_or(request.messages);
        let outgoing = EncodeInput {
            request: &Request { messages, ..request.clone() },
            config,
            dialect: connection.target.address.dialect(),
            window: self.instance.window(),
            conversation: &caller.agent,
            producer: sends_reasoning.then_some(&self.instance.producer),
        };
        let body = format.encode(&outgoing).map_err(|error| {
            let cause = format!("the request can't be written as JSON: {error}");
            ProviderError::new(Failure::Rejected, config, &cause, "")
        })?;
        if let Some(path) = &request.dump_to
            && let Err(error) = dump(path, connection.hide(&String::from_utf8_lossy(&body))).await
        {
            tracing::warn!("cannot dump a request to {}: {error}", path.display());
        }
        Ok(body.into())
    }

    /// Gives the reply, and how long its first token took.
    async fn attempt(
        &self,
        format: Format,
        body: Bytes,
        deadline: Option<Duration>,
        progress: Watcher<'_>,
    ) -> Result<(Reply, Duration), ProviderError> {
        let connection = &self.instance.connection;
        let url = match format {
            Format::Ollama => connection.target.address.root(format.path()),
            _ => connection.target.address.api(format.path()),
        };
        let request = connection.request(Method::POST, url.clone()).body(body);
        let exchange = self.exchange(format, request, progress);
        let outcome = match deadline {
            Some(limit) => timeout(limit, exchange).await.unwrap_or(Err(Fault::Silent(limit))),
            None => exchange.await,
        };
        outcome.map_err(|fault| connection.explain(fault, &url))
    }

    async fn exchange(
        &self,
        format: Format,
        request: reqwest::RequestBuilder,
        progress: Watcher<'_>,
    ) -> Result<(Reply, Duration), Fault> {
        let target = &self.instance.connection.target;
        let usual = if target.address.is_hosted() { HOSTED_SILENCE } else { LOCAL_SILENCE };
        let silence = target.config.idle_timeout.unwrap_or(usual);

        let sent_at = Instant::now();
        let mut response = http::send(request, silence).await?;
        let stall = target.config.idle_timeout.unwrap_or(STALL);
        let advance = Mutex::new(Advance { at: Instant::now(), amount: 0, has_stopped: false });
        let mut prefill = None;
        let draft = {
            let patience = |usual| advance.lock().patience(usual);
            let chunks = http::chunks(&mut response, || patience(silence)).map(|chunk| {
                let waited = advance.lock().at.elapsed();
                if chunk.is_ok() && waited > patience(stall) {
                    return Err(io::Error::other(Fault::Stalled(stall)));
                }
                chunk
            });
            let chunks = pin!(chunks);
            let reading = codec::read_reply(format, chunks, |draft| {
                if prefill.is_none() && draft.size() > 0 {
                    prefill = Some(sent_at.elapsed());
                }
                advance.lock().observe(draft);
                draft.news().for_each(progress);
            });
            reading.await?
        };
        http::drain(response);
        let reply = draft.into_reply(&self.instance.producer, target.config.pricing);
        Ok((reply, prefill.unwrap_or_default()))
    }
}

/// When a reply last moved on. Comments, pings and empty chunks don't move it.
struct Advance {
    at: Instant,
    amount: usize,
    has_stopped: bool,
}

impl Advance {
    fn observe(&mut self, draft: &PartialReply) {
        let amount = draft.progress();
        if amount > self.amount || draft.has_stopped() != self.has_stopped {
            *self = Self { at: Instant::now(), amount, has_stopped: draft.has_stopped() };
        }
    }

    fn patience(&self, usual: Duration) -> Duration {
        if self.has_stopped { SILENCE_AFTER_STOP } else { usual }
    }
}

async fn dump(path: &Path, body: String) -> std::io::Result<()> {
    if let Some(folder) = path.parent() {
        tokio::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).await?;
    }
    tokio::fs::write(path, body).await
}
