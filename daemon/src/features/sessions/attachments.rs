//! Reads the files, texts and images that go along with a prompt, and gives them back later.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use cxagent_core::session::{AttachmentPlace, Error, PendingMessage, Result, Transaction};
use cxagent_core::tool::ImageData;
use cxagent_permission::real_path;
use cxagent_protocol::{
    Attachment, Event, EventBody, FileAttachment, GetAttachment, MAX_LINE_BYTES, ReadEvents,
    StoredAttachment, TextAttachment, code,
};
use cxagent_provider::Image;
use tokio::task::{block_in_place, spawn_blocking};

use super::excerpts::{lines, listing};
use crate::daemon::Daemon;
use crate::features::files::{file, image};

const MAX_ATTACHMENTS: usize = 100;

pub async fn read_attachment(
    daemon: Arc<Daemon>,
    request: GetAttachment,
) -> Result<StoredAttachment> {
    let GetAttachment { session_id, seq, index } = request;
    let session = daemon.sessions.open(&session_id)?;
    let after = Some(seq.saturating_sub(1));
    let before = Some(seq.saturating_add(1));
    let one_event = ReadEvents { session_id, after, before, ..Default::default() };
    let page = daemon.sessions.events(&one_event).await?;
    let event = page.events.first().map(|json| serde_json::from_str(json.get()));
    if !matches!(event, Some(Ok(Event { body: EventBody::UserMessage(_), .. }))) {
        return Err(Error::not_found(format!("this session has no user.message with seq {seq}")));
    }
    spawn_blocking(move || session.attachment(seq, index as usize))
        .await
        .map_err(Error::internal)?
}

/// Attachments that are read and checked, but not yet stored.
#[derive(Default)]
pub struct Attachments {
    message: PendingMessage,
    images: Vec<ImageData>,
}

impl Attachments {
    pub fn read(attachments: Vec<Attachment>, cwd: &Path) -> Result<Self> {
        if attachments.len() > MAX_ATTACHMENTS {
            let message = format!("a prompt takes at most {MAX_ATTACHMENTS} attachments");
            return Err(Error::new(code::OVER_LIMIT, message));
        }
        let mut all = Self::default();
        for attachment in attachments {
            all.add(attachment, cwd)?;
            if all.size_in_bytes() > MAX_LINE_BYTES {
                let message = "the attachments are over the limit of 32 MiB in all";
                return Err(Error::new(code::OVER_LIMIT, message));
            }
        }
        // The log can't hold a path that is not UTF-8, and no edit can reach one.
        all.message.unsaved.retain(|path| path.to_str().is_some());
        Ok(all)
    }

    /// Stores the images, and returns a message that lacks only the prompt's own text.
    pub fn store(mut self, transaction: &mut Transaction) -> PendingMessage {
        for image in self.images {
            let key = transaction.blob(image.base64.into());
            self.message.images.push(Image { media_type: image.media_type, key });
        }
        self.message
    }

    fn size_in_bytes(&self) -> usize {
        let images: usize = self.images.iter().map(|image| image.base64.len()).sum();
        self.message.appendix.len() + images
    }

    fn add(&mut self, attachment: Attachment, cwd: &Path) -> Result<()> {
        match attachment {
            Attachment::File(file) => block_in_place(|| self.add_file(file, cwd)),
            Attachment::Text(text) => self.add_text(text, cwd),
            Attachment::Unsaved(files) => {
                for path in files.paths {
                    // A path that can't be resolved can't be edited either.
                    if let Ok(real) = real_path(&cwd.join(path)) {
                        self.message.unsaved.push(real);
                    }
                }
                Ok(())
            }
            Attachment::Image(image) => match BASE64_STANDARD.decode(image.data) {
                Ok(bytes) => self.add_image(None, &bytes),
                Err(error) => {
                    Err(Error::invalid(format!("an image's data is not base64: {error}")))
                }
            },
        }
    }

    fn add_file(&mut self, attachment: FileAttachment, cwd: &Path) -> Result<()> {
        let FileAttachment { path, data, start_line, end_line } = attachment;
        let label = path.display().to_string();
        let has_range = start_line.is_some() || end_line.is_some();
        if data.is_none() && !has_range && cwd.join(&path).is_dir() {
            let text = listing(&cwd.join(&path)).map_err(|error| unusable(&label, error))?;
            let listed = TextAttachment { text, path: Some(path), ..Default::default() };
            return self.add_text(listed, cwd);
        }
        let bytes = match data {
            Some(data) => BASE64_STANDARD
                .decode(data)
                .map_err(|error| unusable(&label, format!("its data is not base64: {error}")))?,
            None => read_file(&cwd.join(&path)).map_err(|error| unusable(&label, error))?,
        };
        if bytes.len() > file::MAX_LOADED_BYTES {
            let message = format!(
                "can't attach {label}: it is over the limit of 10 MiB; name it in the prompt instead"
            );
            return Err(Error::new(code::OVER_LIMIT, message));
        }
        if image::is_image(&bytes) && !has_range {
            return self.add_image(Some(path), &bytes);
        }
        if let Some(kind) = file::binary_kind(&bytes) {
            return Err(unusable(&label, format!("it is {kind}")));
        }
        let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
        let whole = TextAttachment { text: text.into(), path: Some(path), ..Default::default() };
        if !has_range {
            return self.add_text(whole, cwd);
        }
        let first = start_line.unwrap_or(1);
        let (text, last) =
            lines(&whole.text, first, end_line).map_err(|error| unusable(&label, error))?;
        let part = TextAttachment { text, start_line: Some(first), end_line: Some(last), ..whole };
        self.add_text(part, cwd)?;
        if let Some(label) = self.message.labels.last_mut() {
            *label += &if first == last { format!(":{first}") } else { format!(":{first}-{last}") };
        }
        Ok(())
    }

    fn add_text(&mut self, attachment: TextAttachment, cwd: &Path) -> Result<()> {
        let TextAttachment { text, path, start_line, end_line, unsaved } = attachment;
        let mut label = "text".to_owned();
        let mut attributes = String::new();
        if let Some(path) = &path {
            label = path.display().to_string();
            attributes += &format!(" path={label:?}");
        }
        if let Some(start) = start_line {
            let end = end_line.map(|end| end.to_string()).unwrap_or_default();
            attributes += &format!(" lines=\"{start}-{end}\"");
        }
        if let Some(path) = &path
            && unsaved == Some(true)
        {
            attributes += " unsaved=\"true\"";
            let real = real_path(&cwd.join(path)).map_err(|error| unusable(&label, error))?;
            self.message.unsaved.push(real);
        }
        let (text, ending) = text.split_at(text.trim_end_matches(['\r', '\n']).len());
        let appendix = &mut self.message.appendix;
        *appendix += &format!("\n\n<attachment{attributes}>\n");
        let range = appendix.len()..appendix.len() + text.len();
        *appendix += &format!("{text}\n</attachment>");
        let ending = ending.to_owned();
        let place = AttachmentPlace::Text { range, ending, path, start_line, end_line, unsaved };
        self.message.places.push(place);
        self.message.labels.push(label);
        Ok(())
    }

    fn add_image(&mut self, path: Option<PathBuf>, bytes: &[u8]) -> Result<()> {
        let label = path.as_ref().map_or("image".into(), |path| path.display().to_string());
        if !image::is_image(bytes) {
            return Err(unusable(&label, "it is not a PNG, JPEG, GIF or WebP image"));
        }
        let image =
            image::prepare(bytes).map_err(|problem| unusable(&label, format!("it {problem}")))?;
        self.message.appendix += &format!("\n\n<attachment image={label:?}/>{}", image.remark);
        self.message.labels.push(label);
        self.message.places.push(AttachmentPlace::Image { index: self.images.len(), path });
        self.images.push(image.data);
        Ok(())
    }
}

fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    let opened = file::open(&path.canonicalize()?)?;
    file::load(&opened)
}

fn unusable(label: &str, cause: impl Display) -> Error {
    Error::invalid(format!("can't attach {label}: {cause}"))
}
