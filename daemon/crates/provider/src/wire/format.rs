//! The traits that a wire format implements.

use reqwest::Url;

use super::input::EncodeInput;
use super::partial_reply::PartialReply;
use crate::auth::Auth;
use crate::error::fault::Fault;

/// One model API: where its requests go, how they are written, and how replies are read.
///
/// A format never sees the key. An [`Auth`] adds that to the finished request.
pub trait WireFormat: Sync {
    /// The path of chat requests below the base URL. Stored reasoning names it, so it can't change.
    fn route(&self) -> &'static str;

    /// The base URL of an instance that names none.
    fn default_base_url(&self) -> Option<&'static str> {
        None
    }

    /// Corrects the path of a base URL as a person wrote it. It has no slash at its end.
    fn base_path(&self, written: &str) -> String {
        if written.is_empty() { "/v1".to_owned() } else { written.to_owned() }
    }

    /// The URL of a chat request.
    fn url(&self, base: &Url, _model: &str) -> Url {
        api_url(base, self.route())
    }

    /// The headers that every request needs.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// How the key is sent, if the API prescribes that for every host.
    fn auth(&self) -> Option<Auth> {
        None
    }

    /// Writes the body of a request. The conversation comes last, so that each body extends the
    /// one before it, but for its cache marks.
    fn encode(&self, input: &EncodeInput) -> serde_json::Result<Vec<u8>>;

    fn framing(&self) -> Framing;

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// How the body of a response is divided into events.
#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    ServerSentEvents,
    JsonLines,
}

/// Folds the events of one response into a reply.
pub trait Decoder: Send {
    fn event(&mut self, data: &str, reply: &mut PartialReply) -> Result<Flow, Fault>;

    /// Adds what can only be put together at the end.
    fn finish(self: Box<Self>, _reply: &mut PartialReply) {}
}

/// Whether more events follow the one that was just decoded.
#[derive(PartialEq)]
pub enum Flow {
    More,
    Done,
}

/// The URL of a route below the base URL.
pub fn api_url(base: &Url, route: &str) -> Url {
    let parent = base.path().trim_end_matches('/');
    with_path(base, parent, route)
}

/// The URL of a route beside `/v1`, where local servers have routes of their own.
pub fn root_url(base: &Url, route: &str) -> Url {
    let parent = base.path().trim_end_matches('/').trim_end_matches("/v1");
    with_path(base, parent, route)
}

fn with_path(base: &Url, parent: &str, route: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{parent}/{route}"));
    url
}
