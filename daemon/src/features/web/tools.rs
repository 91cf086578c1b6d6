//! The tools `web_fetch` and `http_request`, which differ in what they send and in how they show
//! the reply.

use async_trait::async_trait;
use cxagent_core::tool::{
    BuiltIn, CallContext, Kind, PreparedCall, Spool, ToolError, ToolFlags, ToolResult, Workspace,
    line_cap, off_thread, optional, required,
};
use cxagent_permission::Access;
use mime::Mime;
use reqwest::header;

use super::exchange::{Reply, send};
use super::request::Request;
use super::{charset, markdown};
use crate::features::files::{file, image};
use crate::features::network::Dialer;

pub const FETCH: BuiltIn = BuiltIn {
    name: "web_fetch",
    description: include_str!("prompts/web_fetch.md"),
    parameters: &[required("url")],
    flags: ToolFlags::CONCURRENT,
    prepare: |arguments, _| {
        Ok(Box::new(WebCall { request: Request::page(arguments)?, is_page: true }))
    },
};

pub const REQUEST: BuiltIn = BuiltIn {
    name: "http_request",
    description: include_str!("prompts/http_request.md"),
    parameters: &[
        required("url"),
        optional("method", Kind::Text),
        optional("headers", Kind::Table),
        optional("body", Kind::Document),
    ],
    flags: ToolFlags { writes_remotely: true, ..ToolFlags::NONE },
    prepare: |arguments, _| {
        Ok(Box::new(WebCall { request: Request::new(arguments)?, is_page: false }))
    },
};

/// Only a browser or the transport cares about these headers. A cookie is also a secret.
const UNSHOWN_HEADERS: [&str; 13] = [
    "accept-ranges",
    "alt-svc",
    "connection",
    "content-security-policy",
    "date",
    "keep-alive",
    "nel",
    "permissions-policy",
    "report-to",
    "set-cookie",
    "strict-transport-security",
    "transfer-encoding",
    "via",
];

struct WebCall {
    request: Request,
    /// The reply is for reading: HTML becomes Markdown, and headers are left out.
    is_page: bool,
}

#[async_trait]
impl PreparedCall for WebCall {
    fn summary(&self) -> String {
        let Request { method, url, body, .. } = &self.request;
        if self.is_page {
            format!("Fetch {url}")
        } else if body.is_empty() {
            format!("{method} {url}")
        } else {
            format!("{method} {url} with a body of {} bytes", body.len())
        }
    }

    fn access(&self) -> Access {
        self.request.access()
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let finished = call.cancel.run_until_cancelled(self.perform(workspace, &call)).await;
        finished.unwrap_or_else(|| ToolResult::error("Cancelled. The request may have been sent."))
    }
}

impl WebCall {
    async fn perform(&self, workspace: &Workspace, call: &CallContext) -> ToolResult {
        let reply = match self.send(workspace, call).await {
            Ok(reply) => reply,
            Err(error) => return ToolResult::error(error),
        };
        let body = self.body(&reply).await;
        let text = self.head(&reply) + body.text.as_str();
        let is_error = reply.status.is_client_error() || reply.status.is_server_error();
        let mut spool = Spool::new(workspace, &call.id);
        let width = line_cap(workspace.output_cap);
        off_thread(move || {
            let mut notes = Vec::new();
            if push_wrapped(&mut spool, &text, width) {
                notes.push("[Long lines were wrapped.]");
            }
            if let Some(note) = &reply.shortfall {
                notes.push(note);
            }
            let text = spool.excerpt(&notes.join("\n"));
            Ok(ToolResult { text, is_error, ..body })
        })
        .await
    }

    async fn send(&self, workspace: &Workspace, call: &CallContext) -> Result<Reply, ToolError> {
        let mut dialer = None;
        if call.grant.is_contained {
            let inside =
                workspace.enclosure.network().await.map_err(|error| format!("{error:#}"))?;
            let gate = call.host.connection_gate(call.cancel.clone());
            dialer = Some(Dialer::new(inside, gate, &workspace.env, call.cancel.clone()));
        }
        let authorize = |access, summary| call.host.authorize(access, summary);
        send(self.request.clone(), &workspace.env, dialer.as_ref(), authorize).await
    }

    /// Gives the lines that come before the body.
    fn head(&self, reply: &Reply) -> String {
        let mut head = String::new();
        if reply.url != self.request.url {
            head += &format!("[Redirected to {}]\n", reply.url);
        }
        if !(self.is_page && reply.status.is_success()) {
            head += &format!("HTTP {}\n", reply.status);
        }
        if !self.is_page {
            for (name, value) in &reply.headers {
                if !UNSHOWN_HEADERS.contains(&name.as_str()) {
                    head +=
                        &format!("{name}: {:.500}\n", String::from_utf8_lossy(value.as_bytes()));
                }
            }
            head += "\n";
        }
        head
    }

    async fn body(&self, reply: &Reply) -> ToolResult {
        if reply.shortfall.is_none()
            && let Ok(image) = image::prepare(&reply.body)
        {
            let text = format!("[An image{}.]", image.remark);
            return ToolResult { images: vec![image.data], ..ToolResult::text(text) };
        }
        if let Some(kind) = file::binary_kind(&reply.body) {
            return ToolResult::text(format!("[The body is {kind}, and is not shown.]"));
        }
        let media_type = reply.headers.get(header::CONTENT_TYPE);
        let media_type = media_type.and_then(|value| value.to_str().ok()?.parse::<Mime>().ok());
        let (mut text, ..) =
            charset::declared(media_type.as_ref(), &reply.body).decode(&reply.body);
        if self.is_page && media_type.as_ref().is_some_and(charset::is_html) {
            text = match markdown::from_html(&text).await {
                Ok(markdown) => markdown.into(),
                Err(error) => format!("[This is the page's HTML, since {error:#}.]\n{text}").into(),
            };
        }
        if self.is_page && text.trim().is_empty() {
            ToolResult::text("[The page has no text. Its scripts, if it has any, are not run.]")
        } else {
            ToolResult::text(text)
        }
    }
}

/// Breaks lines that a result would cut, as minified JSON has them, and says whether there were any.
fn push_wrapped(spool: &mut Spool, text: &str, width: usize) -> bool {
    let mut was_wrapped = false;
    for mut line in text.split_inclusive('\n') {
        while line.len() > width {
            let fitting = &line[..line.floor_char_boundary(width - 1)];
            let end = match fitting.rfind([' ', ',']) {
                Some(separator) if separator > width / 2 => separator + 1,
                _ => fitting.len(),
            };
            let (piece, rest) = line.split_at(end);
            spool.push(piece);
            spool.push("\n");
            line = rest;
            was_wrapped = true;
        }
        spool.push(line);
    }
    was_wrapped
}
