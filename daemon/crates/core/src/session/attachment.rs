//! Reads back an attachment of a message.

use cxagent_protocol::{AttachmentKind, StoredAttachment};

use super::error::{Error, Result};
use super::handle::SessionHandle;
use super::load::{self, damaged};
use super::private::{AttachmentPlace, PendingMessage};
use super::unmarked_attachments;

impl SessionHandle {
    /// An attachment of the committed `user.message` that has this `seq`. This blocks.
    pub fn attachment(&self, seq: u64, index: usize) -> Result<StoredAttachment> {
        let turn = load::fold_before(self, seq)?.turns.running;
        let Some(message) = turn.and_then(|mut turn| turn.unsent.pop_front()) else {
            return Err(damaged(&self.id, "a prompt is missing"));
        };
        let count = message.labels.len();
        if index >= count {
            let message = format!("the message has {count} attachment(s), counted from 0");
            return Err(Error::not_found(message));
        }
        let place = match message.places.get(index) {
            Some(place) => Some(place.clone()),
            None => unmarked_attachments::place(&message, index),
        };
        self.attachment_at(&message, place)
    }

    fn attachment_at(
        &self,
        message: &PendingMessage,
        place: Option<AttachmentPlace>,
    ) -> Result<StoredAttachment> {
        let missing = || damaged(&self.id, "an attachment is missing");
        match place.ok_or_else(missing)? {
            AttachmentPlace::Text { range, ending, path, start_line, end_line, unsaved } => {
                let text = message.appendix.get(range).ok_or_else(missing)?;
                Ok(StoredAttachment {
                    kind: AttachmentKind::Text,
                    text: Some(format!("{text}{ending}")),
                    path,
                    start_line,
                    end_line,
                    unsaved,
                    ..Default::default()
                })
            }
            AttachmentPlace::Image { index, path } => {
                let image = message.images.get(index).ok_or_else(missing)?;
                Ok(StoredAttachment {
                    kind: AttachmentKind::Image,
                    media_type: Some(image.media_type.clone()),
                    data: Some(String::from_utf8(self.blob(&image.key)?).map_err(|_| missing())?),
                    path,
                    ..Default::default()
                })
            }
        }
    }
}
