//! What `run` tells the model: the prompt, its attachments, and the form of the answer.

use std::path::PathBuf;

use anyhow::Result;
use cxagent_protocol::Prompt;

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::input::{self, STDIN};

#[derive(clap::Args)]
pub struct Message {
    /// What to do, or a /command. It is read from stdin if it is `-` or absent
    #[arg(default_value = STDIN, hide_default_value = true)]
    prompt: String,
    /// Attach a text or image file, or stdin with `-`; may be repeated
    #[arg(long = "file", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Make the answer JSON that satisfies this JSON Schema
    #[arg(long, value_name = "FILE")]
    output_schema: Option<PathBuf>,
    /// Don't attach what is piped in, and leave it unread, as a `while read` loop needs
    #[arg(long)]
    no_stdin: bool,
}

impl Message {
    /// The name after a leading `/`. A prompt from stdin may be anyone's text, so it is no command.
    pub fn command_name(&self) -> Option<&str> {
        self.prompt.split_whitespace().next()?.strip_prefix('/')
    }

    /// Also gives whether stdin carried a part of it.
    pub fn read(&self, daemon: &Daemon) -> Result<(Prompt, bool)> {
        let names_stdin = self.uses_of_stdin() > 0;
        if self.no_stdin && names_stdin {
            return Err(Exit::Usage.because(
                "with --no-stdin, give the prompt as an argument, and use no `-` for a file",
            ));
        }
        if self.uses_of_stdin() > 1 {
            return Err(Exit::Usage.because(
                "stdin can be read only once; give the prompt as an argument, and use `-` once",
            ));
        }
        let text = match self.prompt.as_str() {
            STDIN => input::text(STDIN.as_ref())?.trim_end().to_owned(),
            text => text.to_owned(),
        };
        if text.trim().is_empty() {
            return Err(
                Exit::Usage.because("the prompt is empty; give it as an argument or on stdin")
            );
        }
        let mut attachments: Vec<_> =
            self.files.iter().map(|path| input::attachment(path, daemon)).collect::<Result<_>>()?;
        let output_schema = match &self.output_schema {
            Some(path) => Some(input::json(&input::text(path)?, &path.to_string_lossy())?),
            None => None,
        };
        let piped = if self.no_stdin || names_stdin { None } else { input::piped()? };
        let has_read_stdin = names_stdin || piped.is_some();
        if let Some(piped) = piped {
            attachments.push(piped);
        }
        Ok((
            Prompt { text, attachments: Some(attachments), output_schema, ..Default::default() },
            has_read_stdin,
        ))
    }

    fn uses_of_stdin(&self) -> usize {
        let paths = self.files.iter().chain(&self.output_schema);
        paths.filter(|path| path.as_os_str() == STDIN).count() + usize::from(self.prompt == STDIN)
    }
}
