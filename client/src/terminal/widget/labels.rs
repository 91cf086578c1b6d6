//! The labels that stand in a draft for long texts and for images.

use cxagent_protocol::Attachment;

use crate::output::is_unsafe;
use crate::render::count;

/// So many outlast their draft, for a prompt that comes back or is recalled.
const KEPT_LABELS: usize = 20;

pub struct Image {
    /// What its label calls it.
    pub name: String,
    pub attachment: Attachment,
}

#[derive(Default)]
pub struct Labels {
    /// Oldest first.
    all: Vec<(String, Hidden)>,
    texts_made: usize,
    images_made: usize,
}

enum Hidden {
    Paste(String),
    /// The middle of a long text of the user's own, which may hold other labels.
    Middle(String),
    Image(Attachment),
}

impl Labels {
    /// This and the next two give the new label.
    pub fn add_paste(&mut self, text: &str) -> String {
        let label = self.text_label("paste", text);
        self.add(label, Hidden::Paste(text.into()))
    }

    pub fn add_middle(&mut self, text: &str) -> String {
        let label = self.text_label("text", text);
        self.add(label, Hidden::Middle(text.into()))
    }

    pub fn add_image(&mut self, image: Image) -> String {
        self.images_made += 1;
        let name = image.name.replace(|character| character == '@' || is_unsafe(character), "_");
        let label = format!("[image {}: {name:.40}]", self.images_made);
        self.add(label, Hidden::Image(image.attachment))
    }

    /// Puts back all that the user wrote. Pastes stay labels.
    pub fn with_middles(&self, mut text: String) -> String {
        for (label, hidden) in &self.all {
            if let Hidden::Middle(middle) = hidden {
                text = text.replace(label, middle);
            }
        }
        text
    }

    pub fn with_pastes(&self, mut text: String) -> String {
        for (label, hidden) in &self.all {
            if let Hidden::Paste(paste) = hidden {
                text = text.replace(label, paste);
            }
        }
        text
    }

    /// Gives each paste that the text still holds its label again.
    pub fn without_pastes(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (label, hidden) in self.all.iter().rev() {
            let Hidden::Paste(paste) = hidden else { continue };
            text = text.replace(paste, label);
            // A prompt loses the blanks at its end.
            if !paste.trim_end().is_empty()
                && let Some(start) = text.strip_suffix(paste.trim_end())
            {
                text = format!("{start}{label}");
            }
        }
        text
    }

    pub fn images_in(&self, text: &str) -> Vec<Attachment> {
        let images = self.all.iter().filter_map(|(label, hidden)| match hidden {
            Hidden::Image(image) if text.contains(label) => Some(image.clone()),
            _ => None,
        });
        images.collect()
    }

    /// The length in characters of the label with which a text ends.
    pub fn length_at_end_of(&self, text: &str) -> Option<usize> {
        let mut labels = self.all.iter().map(|(label, _)| label);
        labels.find(|label| text.ends_with(*label)).map(|label| label.chars().count())
    }

    /// Call this only while no draft needs the labels.
    pub fn forget_old(&mut self) {
        self.all.drain(..self.all.len().saturating_sub(KEPT_LABELS));
    }

    fn text_label(&mut self, noun: &str, text: &str) -> String {
        self.texts_made += 1;
        let size = match text.lines().count() {
            ..2 => count(text.chars().count(), "character"),
            lines => count(lines, "line"),
        };
        format!("[{noun} {}: {size}]", self.texts_made)
    }

    fn add(&mut self, label: String, hidden: Hidden) -> String {
        self.all.push((label.clone(), hidden));
        label
    }
}
