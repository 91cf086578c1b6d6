//! Requests and replies, in a form that is the same for every provider.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::{Effort, ToolCall, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::family::Family;

/// One model request. Its messages are valid: none is empty, no two user messages are neighbours,
/// and each call is followed by its result.
#[derive(Clone, Default)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Arc<Message>],
    /// The base64 data of the images in `messages`, by key.
    pub images: Option<&'a HashMap<String, String>>,
    /// The reply must be text, as for a summary.
    pub forbid_tools: bool,
    /// Lowers the instance's output cap.
    pub max_output_tokens: Option<u64>,
    /// Takes the place of the instance's `reasoning`.
    pub effort: Option<Effort>,
    /// Makes one attempt only, which fails this long after it got its slot.
    pub deadline: Option<Duration>,
    /// Where to write the request body.
    pub dump_to: Option<PathBuf>,
    pub patience: Patience,
}

/// How a request deals with an outage. By default it gets a few quick retries.
#[derive(Clone, Copy, Debug, Default)]
pub struct Patience {
    /// How long to go on trying after the first failure.
    pub max_wait: Duration,
    /// Another model can take the request, so that long waits are left out.
    pub has_fallback: bool,
    /// How much of `max_wait` is spent, if the request was parked in the last daemon.
    pub parked_for: Option<Duration>,
}

/// Whose request it is. Slots are shared fairly between sessions, and linger for an agent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    /// The top-level session.
    pub session: Arc<str>,
    /// That session, or one of its sub-agents.
    pub agent: Arc<str>,
}

/// A tool as the model is told of it. This type is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema of type `object`. Sessions share those of the built-in tools.
    pub parameters: Arc<Value>,
    /// A Lark grammar for the tool's one parameter, `input`. Where a model can be held to it, the
    /// model writes that text bare, without JSON's escapes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grammar: Option<String>,
}

/// One message of a conversation. This type is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Message {
    User { text: String, images: Vec<Image> },
    Assistant { text: String, calls: Vec<ToolCall>, reasoning: Option<Reasoning> },
    Tool { call_id: String, name: String, output: String, is_error: bool, images: Vec<Image> },
}

impl Message {
    /// The same message for a model without vision, which is told what it misses.
    pub(super) fn without_images(self: &Arc<Self>) -> Arc<Self> {
        let (Self::User { images, .. } | Self::Tool { images, .. }) = &**self else {
            return self.clone();
        };
        if images.is_empty() {
            return self.clone();
        }
        let mut copy = Self::clone(self);
        if let Self::User { text, images } | Self::Tool { output: text, images, .. } = &mut copy {
            images.clear();
            text.push_str("\n[An image was left out here, because you can't see images.]");
        }
        Arc::new(copy)
    }
}

/// An image whose data is loaded only for a request. This type is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub media_type: String,
    pub key: String,
}

/// What a provider wants back along with a reply. This type is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    /// Names the wire format and model that made it. No other is sent it.
    pub producer: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// Signatures and the like, which only the codec that made them understands.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub opaque: Value,
}

impl Reasoning {
    /// Whether its model wants it back even after what came before it has changed. Claude and GPT
    /// refuse it then, and other models do without it.
    pub fn is_required(&self) -> bool {
        let (_endpoint, model) = self.producer.split_once(' ').unwrap_or_default();
        matches!(Family::of(model), Family::DeepSeek | Family::Gemini | Family::Kimi)
    }
}

/// The callback that hears of a request's progress.
pub type OnProgress<'a> = &'a (dyn Fn(Progress) + Send + Sync);

/// A tool call that is still arriving.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallDraft {
    pub name: String,
    /// The start of the arguments, which may end anywhere.
    pub start: String,
    /// The size of the arguments so far.
    pub bytes: usize,
}

impl CallDraft {
    const START_BYTES: usize = 1024;

    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(crate) fn push(&mut self, piece: &str) {
        let room = Self::START_BYTES.saturating_sub(self.bytes);
        self.start.push_str(&piece[..piece.floor_char_boundary(room)]);
        self.bytes += piece.len();
    }
}

/// What happens while a request is under way.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Text(String),
    Reasoning(String),
    /// A long call has grown.
    Call(CallDraft),
    /// The request has to queue, or its place or the holders of the slots have changed.
    Waiting {
        position: u32,
        holders: Vec<String>,
    },
    /// The request got its slot after `Waiting`, or its server answers after a long wait.
    Resumed,
    /// The request will be sent again, so the text and reasoning so far are to be discarded.
    Retrying {
        reason: String,
        delay: Duration,
        /// For a long wait, the time until the request gives up.
        time_left: Option<Duration>,
    },
    /// An attempt was cancelled or broke off, and the provider may bill it all the same.
    Abandoned(Abandoned),
}

/// How far an attempt had come that gave no reply.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Abandoned {
    /// What the provider had reported by then.
    pub usage: Option<Usage>,
    /// The size of the text, the reasoning and the calls that had arrived.
    pub output_bytes: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub text: String,
    pub reasoning: Option<Reasoning>,
    pub calls: Vec<RawCall>,
    pub stop: Stop,
    /// Why the provider refused, in its own words, if it said.
    pub refusal: Option<String>,
    /// The usage, if the provider reported any. It has the cost where that is known.
    pub usage: Option<Usage>,
}

/// A call as the model made it. The agent repairs its id and parses the arguments.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RawCall {
    /// The id is empty if the model gave none.
    pub id: String,
    pub name: String,
    pub arguments: String,
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stop {
    #[default]
    Finished,
    /// The output cap or the window cut the reply short.
    Length,
    /// The provider refused to answer, or filtered the answer.
    Refused,
}
