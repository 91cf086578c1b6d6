//! The daemon's side of a Rhai script: compiles it in a helper process, and runs it step by step.

use std::fmt::Display;

use anyhow::{Context, Error, Result, anyhow};
use cxagent_os::Helper;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::dialect::Dialect;
use super::messages::{RUN_RHAI, Reply, Request, Step};
use crate::features::scripts::limits::PROCESS_LIMITS;
use crate::features::scripts::source::Source;

const MAX_ERROR_CHARS: usize = 2000;
const UNEXPECTED_REPLY: &str = "its process answered out of turn";

/// A compiled script. Dropping it ends the script. Every error starts with the script's file name.
pub struct Program {
    file: String,
    header: Value,
    header_line: usize,
    helper: Helper<Request, Reply>,
}

impl Program {
    /// Compiles a script and reads its header. None of it runs.
    pub async fn compile(dialect: &Dialect, source: &Source) -> Result<Self> {
        let (file, text) = source.files.first_key_value().context("the script has no file")?;
        let helper = Helper::start(RUN_RHAI, PROCESS_LIMITS).with_context(|| file.clone())?;
        let mut program = Self { file: file.clone(), header: Value::Null, header_line: 1, helper };
        let request = Request::Compile { kind: dialect.kind, text: text.clone() };
        match program.call(&request).await? {
            Reply::Compiled { header, header_line } => Ok(Self { header, header_line, ..program }),
            _ => Err(program.error(None, UNEXPECTED_REPLY)),
        }
    }

    /// Runs the script to its next call or to its end. The first request is `Start`.
    pub async fn step(&mut self, request: Request) -> Result<Step> {
        match self.call(&request).await? {
            Reply::Stopped(step) => Ok(step),
            _ => Err(self.error(None, UNEXPECTED_REPLY)),
        }
    }

    pub fn header<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&self.header).map_err(|error| self.header_error(error))
    }

    /// Commands take a script's name as one word, and find the file by it.
    pub fn check_name(&self, declared: &str, file_stem: &str) -> Result<()> {
        if file_stem.contains(char::is_whitespace) {
            Err(self.header_error("name must be one word; rename the file"))
        } else if declared != file_stem {
            Err(self.header_error(format!("name must be {file_stem:?}, as the file is called")))
        } else {
            Ok(())
        }
    }

    pub fn header_error(&self, cause: impl Display) -> Error {
        self.error(Some(self.header_line), format!("in meta: {cause:#}"))
    }

    /// Makes an error that names the script's file and line.
    pub fn error(&self, line: Option<usize>, cause: impl Display) -> Error {
        let cause = format!("{cause:#}");
        match line {
            Some(line) => anyhow!("{}:{line}: {cause:.MAX_ERROR_CHARS$}", self.file),
            None => anyhow!("{}: {cause:.MAX_ERROR_CHARS$}", self.file),
        }
    }

    async fn call(&mut self, request: &Request) -> Result<Reply> {
        match self.helper.call(request).await {
            Ok(Reply::Failed(error)) => Err(self.error(error.line, error.message)),
            Ok(reply) => Ok(reply),
            Err(error) => Err(self.error(None, error)),
        }
    }
}
