//! Makes attachments of the images that are copied, or dropped on the terminal.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use cxagent_protocol::{Attachment, FileAttachment, ImageAttachment};
use url::Url;

use super::widget::Image;

/// The daemon takes no larger one.
const MAX_BYTES: u64 = 10 * 1024 * 1024;
/// A longer paste is no list of dropped files.
const MAX_DROP_BYTES: usize = 16 * 1024;
const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

pub fn copied(media_type: &str, bytes: &[u8]) -> Result<Image> {
    ensure!(bytes.len() as u64 <= MAX_BYTES, "its image is over 10 MiB; copy a smaller one");
    let data = BASE64_STANDARD.encode(bytes);
    let attachment = Attachment::Image(ImageAttachment { media_type: media_type.into(), data });
    Ok(Image { name: format!("{} KiB", bytes.len().div_ceil(1024)), attachment })
}

/// The images of a paste that holds nothing but their full paths. They are read at once, since
/// the file of a screenshot may not last, and the daemon may be on another machine.
pub fn dropped(paste: &str) -> Result<Vec<Image>> {
    let paste = paste.trim();
    if paste.len() > MAX_DROP_BYTES {
        return Ok(Vec::new());
    }
    // Terminals differ: some quote or escape each path, and some paste one as it is.
    let paths = match image_path(paste) {
        Some(path) => Some(vec![path]),
        None => shlex::split(&paste.replace('\r', "\n"))
            .and_then(|words| words.iter().map(|word| image_path(word)).collect()),
    };
    let read =
        |path: &PathBuf| read(path).with_context(|| format!("can't attach {}", path.display()));
    paths.iter().flatten().map(read).collect()
}

fn image_path(word: &str) -> Option<PathBuf> {
    let path = if word.starts_with("file://") {
        Url::parse(word).ok()?.to_file_path().ok()?
    } else {
        PathBuf::from(word)
    };
    let extension = path.extension()?.to_str()?.to_lowercase();
    let is_image = path.is_absolute() && EXTENSIONS.contains(&extension.as_str()) && path.is_file();
    if is_image && path.to_str().is_some() { Some(path) } else { None }
}

fn read(path: &Path) -> Result<Image> {
    ensure!(path.metadata()?.len() <= MAX_BYTES, "it is over 10 MiB; use a smaller copy");
    let data = Some(BASE64_STANDARD.encode(std::fs::read(path)?));
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let file = FileAttachment { path: path.into(), data, ..Default::default() };
    Ok(Image { name, attachment: Attachment::File(file) })
}
