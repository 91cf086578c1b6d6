//! Changes to a list of messages that both the log and a single request need.

use std::sync::Arc;

use cxagent_provider::{Image, Message};

/// All images of the messages, oldest first. An image's place in this order is its position.
pub fn images(messages: &[Arc<Message>]) -> impl Iterator<Item = &Image> {
    messages.iter().flat_map(|message| match &**message {
        Message::User { images, .. } | Message::Tool { images, .. } => images.as_slice(),
        Message::Assistant { .. } => &[],
    })
}

/// Takes out the images at these positions, and adds the note to each message that lost one.
pub fn drop_images(messages: &mut [Arc<Message>], positions: &[usize], note: &str) {
    let mut position = 0;
    let mut first_changed = messages.len();
    for (index, message) in messages.iter_mut().enumerate() {
        let (Message::User { text, images } | Message::Tool { output: text, images, .. }) =
            Arc::make_mut(message)
        else {
            continue;
        };
        let count = images.len();
        images.retain(|_| {
            let is_kept = !positions.contains(&position);
            position += 1;
            is_kept
        });
        if images.len() < count {
            text.push('\n');
            text.push_str(note);
            first_changed = first_changed.min(index);
        }
    }
    drop_stale_reasoning(&mut messages[first_changed..]);
}

/// Drops the reasoning of messages whose past has changed, since providers refuse it then. It stays
/// for the models that refuse a message without it.
pub fn drop_stale_reasoning(messages: &mut [Arc<Message>]) {
    for message in messages {
        if let Message::Assistant { reasoning, .. } = Arc::make_mut(message) {
            reasoning.take_if(|reasoning| !reasoning.is_required());
        }
    }
}
