//! What `run` tells the model: the prompt, its attachments, and the form of the answer.

use std::path::PathBuf;

use anyhow::Result;
use cxagent_protocol::{Prompt, build};

use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::input::{self, STDIN};

#[derive(clap::Args)]
pub struct Message {
    /// What to do. It is read from stdin if it is `-` or absent
    #[arg(default_value = STDIN, hide_default_value = true)]
    prompt: String,
    /// Attach a text or image file, or stdin with `-`; may be repeated
    #[arg(long = "file", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Make the answer JSON that satisfies this JSON Schema
    #[arg(long, value_name = "FILE")]
    output_schema: Option<PathBuf>,
}

impl Message {
    pub fn reads_stdin(&self) -> bool {
        self.uses_of_stdin() > 0
    }

    pub fn read(&self, daemon: &Daemon) -> Result<Prompt> {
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
        let attachments =
            self.files.iter().map(|path| input::attachment(path, daemon)).collect::<Result<_>>()?;
        let output_schema = (self.output_schema.as_deref())
            .map(|path| input::json(&input::text(path)?, &path.to_string_lossy()))
            .transpose()?;
        Ok(build!(Prompt { text, attachments: Some(attachments), output_schema }))
    }

    fn uses_of_stdin(&self) -> usize {
        let paths = self.files.iter().chain(&self.output_schema);
        paths.filter(|path| path.as_os_str() == STDIN).count() + usize::from(self.prompt == STDIN)
    }
}
