//! An HTTP server that plays a model from a script, and checks every request that it gets.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use axum::serve::ListenerExt;
use futures_util::stream;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};

use super::conversation::{Conversations, check_shape};
use super::reply::Step;
use super::{Reply, Request, Value, eventually, json};

/// A request gets its path's route. Failing that, a chat request gets the next reply of the script
/// or else the responder's, and any other a 404.
///
/// A chat request that has no reply, or that breaks a rule of [`super::conversation`], fails the
/// test when the model is dropped.
pub struct Model {
    /// Such as `http://127.0.0.1:4321`.
    pub url: String,
    stage: Arc<Mutex<Stage>>,
    _server: Runtime,
}

type Responder = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Default)]
struct Stage {
    routes: HashMap<String, Responder>,
    script: VecDeque<Reply>,
    responder: Option<Responder>,
    requests: Vec<Request>,
    conversations: Conversations,
    faults: Vec<String>,
}

impl Model {
    pub fn start() -> Self {
        let server = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|connection| connection.set_nodelay(true).unwrap());
        let stage = Arc::default();
        let router = axum::Router::new().fallback(serve).with_state(Arc::clone(&stage));
        server.spawn(axum::serve(listener, router).into_future());
        Self { url, stage, _server: server }
    }

    /// A provider instance for the config. Its window is given, so the daemon need not ask for it.
    pub fn provider(&self) -> Value {
        let url = format!("{}/v1", self.url);
        json!({"kind": "openai-compatible", "baseUrl": url, "model": "scripted", "contextWindow": 200_000})
    }

    /// Adds replies, each for one chat request.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.stage.lock().script.extend(replies);
    }

    /// Answers the chat requests that come when the script is used up.
    pub fn respond(&self, responder: impl FnMut(&Request) -> Reply + Send + 'static) {
        self.stage.lock().responder = Some(Box::new(responder));
    }

    /// Answers every request for this path, such as `/v1/models`.
    pub fn route(&self, path: &str, reply: Reply) {
        self.route_with(path, move |_| reply.clone());
    }

    pub fn route_with(
        &self,
        path: &str,
        responder: impl FnMut(&Request) -> Reply + Send + 'static,
    ) {
        self.stage.lock().routes.insert(path.into(), Box::new(responder));
    }

    /// Lets one request have a past that extends no earlier request, as after a model switch.
    pub fn expect_rebuild(&self) {
        self.expect_rebuilds(1);
    }

    pub fn expect_rebuilds(&self, at_most: usize) {
        self.stage.lock().conversations.rebuilds += at_most;
    }

    /// Waits for a chat request to arrive. The first one has the index 0.
    #[track_caller]
    pub fn request(&self, index: usize) -> Request {
        let has_arrived = || self.stage.lock().chat_requests().count() > index;
        eventually(&format!("the model gets request {index}"), has_arrived);
        self.stage.lock().chat_requests().nth(index).unwrap().clone()
    }

    #[track_caller]
    pub fn last_request(&self) -> Request {
        self.stage.lock().chat_requests().next_back().expect("the model got no request").clone()
    }

    /// The chat requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.stage.lock().chat_requests().cloned().collect()
    }

    /// The requests so far, on any path.
    pub fn all_requests(&self) -> Vec<Request> {
        self.stage.lock().requests.clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let faults = self.stage.lock().faults.join("\n\n");
        if std::thread::panicking() {
            eprintln!("--- faults that the model found ---\n{faults}");
        } else {
            assert!(faults.is_empty(), "the model got bad requests:\n{faults}");
        }
    }
}

impl Stage {
    fn chat_requests(&self) -> impl DoubleEndedIterator<Item = &Request> {
        self.requests.iter().filter(|request| request.is_chat())
    }

    fn receive(&mut self, request: &Request) -> Reply {
        let reply = self.choose_reply(request).unwrap_or_else(|fault| {
            self.faults.push(format!("request {}: {fault}", self.chat_requests().count()));
            Reply::error(400, &format!("the scripted model objects: {fault}"))
        });
        self.requests.push(request.clone());
        reply
    }

    fn choose_reply(&mut self, request: &Request) -> Result<Reply, String> {
        if request.path.ends_with("/chat/completions") {
            check_shape(request)?;
        }
        if request.is_chat() {
            self.conversations.check_growth(request)?;
        }
        if let Some(route) = self.routes.get_mut(&request.path) {
            return Ok(route(request));
        }
        if !request.is_chat() {
            return Ok(Reply::error(404, "no such path"));
        }
        (self.script.pop_front())
            .or_else(|| self.responder.as_mut().map(|responder| responder(request)))
            .ok_or_else(|| format!("the script has no reply left for {:?}", request.last_text()))
    }
}

async fn serve(State(stage): State<Arc<Mutex<Stage>>>, http: axum::extract::Request) -> Response {
    let (head, body) = http.into_parts();
    // A daemon that is killed may leave half a request behind.
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return Response::default() };
    let request = Request {
        method: head.method.to_string(),
        path: head.uri.path().into(),
        query: head.uri.query().unwrap_or_default().into(),
        headers: head.headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        bytes: body,
        closed: Arc::default(),
    };
    let closing = CloseOnDrop(Arc::clone(&request.closed));
    let reply = stage.lock().receive(&request);
    if let Some(gate) = &reply.after {
        gate.opened().await;
    }
    let mut response = Response::builder().status(reply.status);
    for (name, value) in &reply.headers {
        response = response.header(name, value);
    }
    response.body(play(reply.into_steps(&request), closing)).unwrap()
}

fn play(steps: Vec<Step>, closing: CloseOnDrop) -> Body {
    Body::from_stream(stream::unfold((steps.into_iter(), closing), async |(mut steps, closing)| {
        loop {
            match steps.next()? {
                Step::Send(bytes) => return Some((Ok(bytes), (steps, closing))),
                Step::Hold(gate) => gate.opened().await,
                Step::Repeat(bytes) => {
                    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                    let again = vec![Step::Repeat(bytes.clone())];
                    return Some((Ok(bytes), (again.into_iter(), closing)));
                }
                Step::Cut => {
                    // The server flushes only when the body makes it wait.
                    tokio::task::yield_now().await;
                    return Some((Err(io::Error::other("cut by the script")), (steps, closing)));
                }
            }
        }
    }))
}

/// The server drops a reply when it has been sent or its connection has closed.
struct CloseOnDrop(Arc<AtomicBool>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}
