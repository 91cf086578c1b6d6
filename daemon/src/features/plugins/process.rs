//! The daemon's side of a plugin's process.

use anyhow::anyhow;
use cxagent_os::{Helper, HelperError};

use super::lua::messages::{Manifest, RUN_LUA, Reply, Request};
use crate::features::scripts::{PROCESS_LIMITS, Source};

/// A plugin's notices and errors are cut to this length.
pub const MAX_TEXT_CHARS: usize = 4000;
/// This limit is for one request.
const MAX_LOG_LINES: usize = 200;

/// Dropping this kills the process.
pub struct PluginProcess {
    name: String,
    helper: Helper<Request, Reply>,
}

impl PluginProcess {
    pub fn start(name: &str) -> Result<Self, HelperError> {
        Ok(Self { name: name.to_owned(), helper: Helper::start(RUN_LUA, PROCESS_LIMITS)? })
    }

    /// Compiles every file, and runs `init.lua` if `may_run` is set.
    pub async fn load(&mut self, source: &Source, may_run: bool) -> anyhow::Result<Manifest> {
        let load = Request::Load { name: self.name.clone(), files: source.files.clone(), may_run };
        match self.call(&load).await? {
            Reply::Loaded(manifest) => Ok(manifest),
            other => Err(error_of(other)),
        }
    }

    /// Writes what the plugin prints to the daemon's log, and returns the first other reply.
    pub async fn call(&mut self, request: &Request) -> Result<Reply, HelperError> {
        let mut reply = self.helper.call(request).await?;
        let mut line_count = 0;
        while let Reply::Log(line) = &reply {
            if line_count < MAX_LOG_LINES {
                tracing::info!("plugin {}: {line:?}", self.name);
            } else if line_count == MAX_LOG_LINES {
                tracing::info!("plugin {} logs too much", self.name);
            }
            line_count += 1;
            reply = self.helper.next_reply().await?;
        }
        Ok(reply)
    }

    pub fn has_exited(&mut self) -> bool {
        self.helper.has_exited()
    }
}

/// Returns the error for a reply that is not the expected one.
pub fn error_of(reply: Reply) -> anyhow::Error {
    match reply {
        Reply::Failed(reason) | Reply::Fatal(reason) => anyhow!("{reason:.MAX_TEXT_CHARS$}"),
        _ => anyhow!("its process answered out of turn"),
    }
}
