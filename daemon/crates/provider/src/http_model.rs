//! A model behind an HTTP server: the slot, the request and its retries.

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
use reqwest::RequestBuilder;
use tokio::time::timeout;

use crate::adaptation::Adaptation;
use crate::body::Body;
use crate::codec::Format;
use crate::config::Concurrency;
use crate::credentials::source::Credential;
use crate::error::fault::Fault;
use crate::error::retry::Retry;
use crate::error::{Failure, ProviderError};
use crate::http;
use crate::instance::Instance;
use crate::message::{Caller, Message, OnProgress, Reply, Request};
use crate::meter::Meter;
use crate::waiting::{Waiting, announce_retry};
use crate::wire::format::WireFormat;
use crate::wire::input::EncodeInput;
use crate::wire::partial_reply::PartialReply;
use crate::wire::stream::read_reply;

const HOSTED_SILENCE_TIMEOUT: Duration = Duration::from_secs(300);
/// A local server says nothing during a prefill, which on a CPU takes many minutes.
const LOCAL_SILENCE_TIMEOUT: Duration = Duration::from_secs(900);
/// How long a server may send only keep-alives. It does so while a model thinks unseen, or writes
/// a call that is sent whole.
const STALL_TIMEOUT: Duration = Duration::from_secs(900);
/// How long the usage and the end marker may lag behind the stop reason.
const TIMEOUT_AFTER_STOP: Duration = Duration::from_secs(2);
/// One request's rate limit holds up the others no longer, since they may be for another model.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct HttpModel {
    pub instance: Arc<Instance>,
    /// The variables for `apiKeyCommand`, and for a local server's `env`.
    pub env: Env,
}

/// A reply, and how long its first token took.
struct TimedReply {
    reply: Reply,
    prefill: Duration,
}

impl HttpModel {
    pub async fn complete(
        &self,
        request: &Request<'_>,
        caller: &Caller,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ProviderError> {
        let Self { instance, env } = self;
        let config = instance.config();
        let is_limited = matches!(config.concurrency, Concurrency::Auto | Concurrency::Limit(1..));
        let mut may_replace_key = instance.connection.can_renew_key();
        let mut refused_key = None;
        let mut adaptation = Adaptation::new(instance, request);
        let mut waiting = Waiting::new(request.patience);
        loop {
            let slot = instance.server.slots.acquire(caller, is_limited, on_progress).await;
            let key = instance.connection.ensure_key(refused_key.as_ref(), env).await;
            if key.is_ok() {
                refused_key = None;
            }
            let sends_images = !instance.rejects_images.load(Relaxed);
            let format = instance.format();
            // The body is made only with a slot in hand, so that a long queue holds no bodies.
            let body =
                self.encode(format.wire(), request, caller, &adaptation, sends_images).await?;
            let attempt = match &key {
                Ok(key) => {
                    self.attempt(format, key.clone(), body, request.deadline, &waiting, on_progress)
                        .await
                }
                Err(error) => Err(error.clone()),
            };
            let mut error = match attempt {
                Ok(TimedReply { mut reply, prefill }) => {
                    adaptation.confirm(&mut reply);
                    instance.server.record_answer();
                    if !reply.calls.is_empty() {
                        slot.linger(prefill);
                    }
                    return Ok(reply);
                }
                Err(error) => error,
            };

            let next = waiting.after(&mut error, instance, request.patience);
            match next.delay() {
                Some(delay) if error.retry == Retry::Busy => slot.pause(delay.min(LONGEST_PAUSE)),
                _ => drop(slot),
            }
            if error.kind == Failure::Overflow || error.retry == Retry::Unreachable {
                instance.invalidate_server_info();
            }

            if error.retry == Retry::NewKey && may_replace_key {
                may_replace_key = false;
                tracing::warn!("retrying request with a new key: {}", error.log_summary());
                refused_key = key?;
            } else if adaptation.adapt_to(&error) {
                announce_retry(&error, Duration::ZERO, on_progress);
            } else if request.deadline.is_some() {
                return Err(error);
            } else if error.retry == Retry::WithoutImages && sends_images {
                instance.rejects_images.store(true, Relaxed);
                announce_retry(&error, Duration::ZERO, on_progress);
            } else {
                waiting.wait(next, error, &instance.server, on_progress).await?;
                instance.ensure_server(env).await?;
                instance.refresh_server_info().await;
            }
        }
    }

    /// Writes the body of a request, and dumps it if the request says so.
    async fn encode(
        &self,
        format: &dyn WireFormat,
        request: &Request<'_>,
        caller: &Caller,
        adaptation: &Adaptation<'_>,
        sends_images: bool,
    ) -> Result<Bytes, ProviderError> {
        let instance = &self.instance;
        let config = instance.config();
        let text_only: Vec<_>;
        let mut request = request.clone();
        if !sends_images {
            text_only = request.messages.iter().map(Message::without_images).collect();
            request.messages = &text_only;
        }
        let input = EncodeInput {
            request: &request,
            config,
            profile: &instance.connection.target.profile,
            facts: &adaptation.facts(),
            window: instance.window(),
            conversation_id: &caller.agent,
            producer: Some(&adaptation.producer()),
        };
        let body = format.encode(&input).map_err(|error| {
            let cause = format!("the request can't be written as JSON: {error}");
            ProviderError::new(Failure::Rejected, config, &cause, "")
        })?;
        if let Some(path) = &request.dump_to {
            let text = instance.connection.hide_secrets(&String::from_utf8_lossy(&body));
            if let Err(error) = dump(path, text).await {
                tracing::warn!("cannot dump a request to {}: {error}", path.display());
            }
        }
        Ok(body.into())
    }

    /// Sends a body once.
    async fn attempt(
        &self,
        format: Format,
        key: Option<Credential>,
        body: Bytes,
        deadline: Option<Duration>,
        waiting: &Waiting,
        on_progress: OnProgress<'_>,
    ) -> Result<TimedReply, ProviderError> {
        let connection = &self.instance.connection;
        let url = connection.target.address.chat(format, &connection.target.config.model);
        let request = connection.post_as(key, url.clone(), body);
        let exchange = async {
            let mut meter = Meter::start(self.instance.facts().pricing, on_progress);
            let result =
                self.send_and_read(format.wire(), request, waiting, &mut meter, on_progress).await;
            meter.stop(result.is_ok());
            result
        };
        let result = match deadline {
            Some(limit) => timeout(limit, exchange).await.unwrap_or(Err(Fault::Silent(limit))),
            None => exchange.await,
        };
        result.map_err(|fault| connection.explain(fault, &url))
    }

    async fn send_and_read(
        &self,
        format: &dyn WireFormat,
        request: RequestBuilder,
        waiting: &Waiting,
        meter: &mut Meter<'_>,
        on_progress: OnProgress<'_>,
    ) -> Result<TimedReply, Fault> {
        let target = &self.instance.connection.target;
        let default_silence =
            if target.profile.is_hosted { HOSTED_SILENCE_TIMEOUT } else { LOCAL_SILENCE_TIMEOUT };
        let silence_timeout = target.config.idle_timeout.unwrap_or(default_silence);
        let stall_timeout = target.config.idle_timeout.unwrap_or(STALL_TIMEOUT);

        let sent_at = Instant::now();
        let mut body = Body::read(http::send(request, silence_timeout).await?);
        waiting.unpark(on_progress);
        let activity = Mutex::new(LastActivity::now());
        let mut prefill = None;
        let partial = {
            let chunks = body.chunks(|| activity.lock().timeout(silence_timeout));
            let chunks = pin!(chunks.map(|chunk| {
                if chunk.is_ok() && activity.lock().has_stalled(stall_timeout) {
                    return Err(io::Error::other(Fault::Stalled(stall_timeout)));
                }
                chunk
            }));
            let reading = read_reply(format, chunks, |partial| {
                if prefill.is_none() && partial.size() > 0 {
                    prefill = Some(sent_at.elapsed());
                }
                activity.lock().observe(partial);
                meter.observe(partial);
                partial.report_progress(on_progress);
            });
            reading.await?
        };
        body.drain();
        // A cost that the server reports is better than any price but the config's.
        let pricing =
            if partial.has_cost() { target.config.pricing } else { self.instance.facts().pricing };
        let reply = partial.into_reply(&self.instance.producer, pricing);
        Ok(TimedReply { reply, prefill: prefill.unwrap_or_default() })
    }
}

/// When a reply last grew or stopped. Comments, pings and empty chunks don't count.
struct LastActivity {
    time: Instant,
    work_done: usize,
    has_stopped: bool,
}

impl LastActivity {
    fn now() -> Self {
        Self { time: Instant::now(), work_done: 0, has_stopped: false }
    }

    fn observe(&mut self, reply: &PartialReply) {
        let work_done = reply.work_done();
        let has_stopped = reply.has_stopped();
        if work_done > self.work_done || has_stopped != self.has_stopped {
            *self = Self { time: Instant::now(), work_done, has_stopped };
        }
    }

    /// How long to wait for more. Once the reply has stopped, little is worth waiting for.
    fn timeout(&self, before_stop: Duration) -> Duration {
        if self.has_stopped { TIMEOUT_AFTER_STOP } else { before_stop }
    }

    fn has_stalled(&self, stall_timeout: Duration) -> bool {
        self.time.elapsed() > self.timeout(stall_timeout)
    }
}

async fn dump(path: &Path, body: String) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        tokio::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).await?;
    }
    tokio::fs::write(path, body).await
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use tokio::time::sleep;

    use super::*;
    use crate::config::ProviderConfig;
    use crate::connection::{Connection, Target};
    use crate::credentials::chatgpt::ChatGpt;
    use crate::http::Clients;
    use crate::server::Server;
    use crate::template::Template;

    const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);
    const TIME_IN_QUEUE: Duration = Duration::from_secs(100);

    #[tokio::test(start_paused = true)]
    async fn the_silence_timeout_does_not_run_in_the_queue() {
        let silent_server = TcpListener::bind("127.0.0.1:0").unwrap();
        let config = Arc::new(ProviderConfig {
            base_url: Some(Template(silent_server.local_addr().unwrap().to_string())),
            concurrency: Concurrency::Limit(1),
            idle_timeout: Some(SILENCE_TIMEOUT),
            ..ProviderConfig::default()
        });
        let env = Env::of_daemon();
        let server = Arc::new(Server::new(&std::env::temp_dir(), "silent"));
        server.slots.set_limit(&config, 1);
        let target = Target::resolve(config, Format::Chat, &env).unwrap();
        let chatgpt = ChatGpt::new(&std::env::temp_dir());
        let connection = Connection::new(target, &Clients::default(), &chatgpt).unwrap();
        let model = HttpModel { instance: Instance::new(connection, server.clone()).into(), env };
        let caller = Caller { session: "s".into(), agent: "s".into() };
        // A request with a deadline is not retried.
        let request = Request { deadline: Some(2 * SILENCE_TIMEOUT), ..Request::default() };

        let start = tokio::time::Instant::now();
        let slot = server.slots.acquire(&caller, true, &drop).await;
        let hold_slot = async {
            sleep(TIME_IN_QUEUE).await;
            drop(slot);
        };
        let (result, ()) = tokio::join!(model.complete(&request, &caller, &drop), hold_slot);

        assert_eq!(result.unwrap_err().retry, Retry::Silent);
        assert_eq!(start.elapsed().as_secs(), (TIME_IN_QUEUE + SILENCE_TIMEOUT).as_secs());
    }
}
