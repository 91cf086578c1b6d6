//! What the chat and `top` both do with a text before they send it.

use std::path::Path;

use cxagent_protocol::client::Error;
use cxagent_protocol::{Attachment, FileAttachment, FindFiles, Prompt};

use super::widget::Mention;
use crate::daemon::ReconnectingClient;

/// A prompt may start with a path, which has more slashes than a command.
pub fn is_command(text: &str) -> bool {
    let first_word = text.split(char::is_whitespace).next().unwrap_or_default();
    first_word.strip_prefix('/').is_some_and(|name| !name.contains('/'))
}

pub fn new_prompt(client: &ReconnectingClient, session_id: &str, text: &str) -> Prompt {
    Prompt {
        session_id: session_id.into(),
        text: text.into(),
        env: client.environment.clone(),
        // With a key, a prompt that a crash left unanswered can be sent again.
        key: Some(format!("{:032x}", fastrand::u128(..))),
        ..Default::default()
    }
}

/// The files of a session's folder, as the daemon sees them.
pub struct Files<'a> {
    pub client: &'a ReconnectingClient,
    pub cwd: &'a Path,
}

impl Files<'_> {
    pub async fn find(&self, query: &str, limit: u32) -> Result<Vec<String>, Error> {
        let request = FindFiles { path: self.cwd.into(), query: query.into(), limit: Some(limit) };
        Ok(self.client.call_with_retry(request).await?.files)
    }

    /// A mention that names no file stays text.
    pub async fn attachments(&self, mentions: &[Mention]) -> Result<Vec<Attachment>, Error> {
        let mut attachments = Vec::new();
        for mention in mentions {
            if let Some(file) = self.mentioned(mention).await?
                && !attachments.contains(&file)
            {
                attachments.push(file);
            }
        }
        Ok(attachments)
    }

    /// A file whose name ends in what looks like lines is taken whole.
    async fn mentioned(&self, mention: &Mention) -> Result<Option<Attachment>, Error> {
        let mut file = FileAttachment::default();
        if self.exists(&mention.0).await? {
            file.path = mention.0.as_str().into();
        } else if let Some((path, first, last)) = mention.with_lines()
            && self.exists(path).await?
        {
            file.path = path.into();
            file.start_line = Some(first);
            file.end_line = Some(last);
        } else {
            return Ok(None);
        }
        Ok(Some(Attachment::File(file)))
    }

    async fn exists(&self, path: &str) -> Result<bool, Error> {
        Ok(self.find(path, 1).await?.iter().any(|found| found == path))
    }
}
