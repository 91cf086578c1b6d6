//! Turns the table of methods into trait implementations and the OpenRPC document.

use crate::openrpc::Document;
use crate::*;

macro_rules! methods {
    (
        calls { $($method:literal: $params:ident -> $reply:ty,)* }
        subscriptions { $($start:literal, $notify:literal, $stop:literal: $opener:ident -> $item:ty,)* }
    ) => {
        $(impl Request for $params {
            const METHOD: &'static str = $method;
            type Reply = $reply;
        })*

        $(impl Subscribe for $opener {
            const METHOD: &'static str = $start;
            const NOTIFICATION: &'static str = $notify;
            const UNSUBSCRIBE: &'static str = $stop;
            type Item = $item;
        })*

        /// Describes every method and type of the protocol. `rpc.discover` returns this.
        pub fn openrpc() -> serde_json::Value {
            let mut document = Document::new();
            $(document.call::<$params, $reply>($method);)*
            $(document.subscription::<$opener, $item>();)*
            document.finish()
        }
    };
}

include!("method_table.rs");
