//! Model providers: wire formats, transport, retries and slots.
//!
//! [`Providers`] turns a configured instance into a [`Model`], which answers a [`Request`].

mod adaptation;
mod address;
mod auth;
mod backoff;
mod body;
mod call_id;
#[cfg(test)]
mod captures;
mod catalogue;
mod certificates;
mod cloud;
mod codec;
mod config;
mod connection;
mod credentials;
mod discover;
mod error;
mod facts;
mod family;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod http;
mod http_model;
mod instance;
mod key_filter;
mod keys;
mod lessons;
mod listing;
mod local;
mod message;
mod meter;
mod mock;
mod model;
mod network;
mod pricing;
mod profile;
mod providers;
mod responder;
mod secrets;
mod server;
mod services;
mod slots;
mod template;
mod thinking;
mod tls;
mod trial;
mod waiting;
mod wire;

pub use self::address::{is_loopback, url_credentials};
pub use self::catalogue::sort_best_first;
pub use self::codec::Format;
pub use self::config::{
    AuthSetting, CacheTtl, Concurrency, Origin, PromptProfile, ProviderConfig, ProviderKind,
    ReasoningSetting,
};
pub use self::credentials::chatgpt::{ChatGpt, PendingLogin};
pub use self::error::{Failure, Outage, ProviderError};
pub use self::http::{Clients, read_up_to};
pub use self::key_filter::KeyFilter;
pub use self::keys::Keys;
pub use self::listing::Listing;
pub use self::message::{
    Abandoned, CallDraft, Caller, Image, Message, OnProgress, Patience, Progress, RawCall,
    Reasoning, Reply, Request, Stop, ToolSpec,
};
pub use self::model::Model;
pub use self::network::Network;
pub use self::pricing::Pricing;
pub use self::profile::{ModelProfile, is_trained_on_patches};
pub use self::providers::Providers;
pub use self::responder::Responder;
pub use self::secrets::{Secrets, names_a_secret};
pub use self::services::{SERVICES, Service, instance_at, variable};
pub use self::template::{Template, is_variable_name};
pub use self::wire::stream::read_reply;
