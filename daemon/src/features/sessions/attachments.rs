//! Reading what goes along with a prompt.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use cxagent_core::session::{Error, PendingMessage, Result, Transaction};
use cxagent_core::tool::ImageData;
use cxagent_permission::real_path;
use cxagent_protocol::{Attachment, FileAttachment, TextAttachment, code};
use cxagent_provider::Image;

use crate::features::files::{file, image};

const MAX_ATTACHMENTS: usize = 100;

/// Attachments that are read and checked, but not yet stored.
#[derive(Default)]
pub struct Attached {
    draft: PendingMessage,
    images: Vec<ImageData>,
}

pub fn read(attachments: Vec<Attachment>, cwd: &Path) -> Result<Attached> {
    let mut attached = Attached::default();
    if attachments.len() > MAX_ATTACHMENTS {
        return Err(Error::new(
            code::OVER_LIMIT,
            format!("a prompt takes at most {MAX_ATTACHMENTS} attachments"),
        ));
    }
    for attachment in attachments {
        match attachment {
            Attachment::File(file) => tokio::task::block_in_place(|| attached.add_file(file, cwd))?,
            Attachment::Text(text) => attached.add_text(text, cwd)?,
            Attachment::Unsaved(files) => {
                for path in files.paths {
                    // A path that can't be resolved can't be edited either.
                    attached.draft.unsaved.extend(real_path(&cwd.join(path)).ok());
                }
            }
            Attachment::Image(image) => {
                let bytes = BASE64_STANDARD.decode(image.data);
                let bytes = bytes.map_err(|error| {
                    Error::invalid(format!("an image's data is not base64: {error}"))
                })?;
                attached.add_image("image".into(), &bytes)?;
            }
            _ => return Err(Error::invalid("this daemon doesn't know that type of attachment")),
        }
        let images = attached.images.iter().map(|image| image.base64.len());
        if attached.draft.appendix.len() + images.sum::<usize>() > cxagent_protocol::MAX_LINE_BYTES
        {
            return Err(Error::new(
                code::OVER_LIMIT,
                "the attachments are over the limit of 32 MiB in all",
            ));
        }
    }
    // The log can't hold a path that is not UTF-8, and no edit can reach one.
    attached.draft.unsaved.retain(|path| path.to_str().is_some());
    Ok(attached)
}

impl Attached {
    /// Gives a draft without text.
    pub fn store(self, transaction: &mut Transaction) -> PendingMessage {
        let store = |image: ImageData| Image {
            media_type: image.media_type,
            key: transaction.blob(image.base64.into()),
        };
        PendingMessage { images: self.images.into_iter().map(store).collect(), ..self.draft }
    }

    fn add_file(&mut self, attachment: FileAttachment, cwd: &Path) -> Result<()> {
        let FileAttachment { path, data, .. } = attachment;
        let label = path.display().to_string();
        let bytes = match data {
            Some(data) => (BASE64_STANDARD.decode(data))
                .map_err(|error| unusable(&label, format!("its data is not base64: {error}")))?,
            None => (cwd.join(&path).canonicalize())
                .and_then(|real| file::load(&file::open(&real)?))
                .map_err(|error| unusable(&label, error))?,
        };
        if bytes.len() > file::MAX_LOADED {
            let message = format!(
                "can't attach {label}: it is over the limit of 10 MiB; name it in the prompt instead"
            );
            return Err(Error::new(code::OVER_LIMIT, message));
        }
        if image::image_of(&bytes).is_some() {
            return self.add_image(label, &bytes);
        }
        if let Some(kind) = file::binary_kind(&bytes) {
            return Err(unusable(&label, format!("it is {kind}")));
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0.into();
        self.add_text(
            TextAttachment {
                text,
                path: Some(path),
                start_line: None,
                end_line: None,
                unsaved: None,
            },
            cwd,
        )
    }

    fn add_text(&mut self, attachment: TextAttachment, cwd: &Path) -> Result<()> {
        let TextAttachment { text, path, start_line, end_line, unsaved, .. } = attachment;
        let label = path.as_ref().map_or("text".into(), |path| path.display().to_string());
        let mut about = path.as_ref().map(|_| format!(" path={label:?}")).unwrap_or_default();
        if let Some(start) = start_line {
            about += &format!(
                " lines=\"{start}-{}\"",
                end_line.map(|end| end.to_string()).unwrap_or_default()
            );
        }
        if let Some(path) = path.filter(|_| unsaved == Some(true)) {
            about += " unsaved=\"true\"";
            self.draft
                .unsaved
                .push(real_path(&cwd.join(path)).map_err(|error| unusable(&label, error))?);
        }
        self.draft.appendix += &format!(
            "\n\n<attachment{about}>\n{}\n</attachment>",
            text.trim_end_matches(['\r', '\n'])
        );
        self.draft.labels.push(label);
        Ok(())
    }

    /// The type comes from the bytes, since a provider refuses an image that is labelled wrongly.
    fn add_image(&mut self, label: String, bytes: &[u8]) -> Result<()> {
        let image = image::image_of(bytes)
            .ok_or_else(|| unusable(&label, "it is not a PNG, JPEG, GIF or WebP image"))?;
        image::check_size(bytes).map_err(|problem| unusable(&label, format!("it {problem}")))?;
        self.draft.appendix += &format!("\n\n<attachment image={label:?}/>");
        self.draft.labels.push(label);
        self.images.push(image);
        Ok(())
    }
}

fn unusable(label: &str, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("can't attach {label}: {cause}"))
}
