//! Takes a chat to the user's editor, the clipboard, the files of images, and the list of sessions.

use anyhow::Result;
use cxagent_protocol::Level;

use super::message::{Errand, Intent, LeaveReason};
use super::model::Chat;
use crate::daemon::ReconnectingClient;
use crate::render::count;
use crate::terminal::clipboard::{self, Content};
use crate::terminal::picker::pick_session;
use crate::terminal::tty::Tty;
use crate::terminal::{external_editor, images};

/// It fails only if the terminal or the daemon does. The chat shows any other failure.
pub async fn run(
    errand: Errand,
    chat: &mut Chat,
    tty: &mut Tty,
    client: &ReconnectingClient,
) -> Result<()> {
    match errand {
        Errand::EditDraft => {
            let draft = chat.composer.editor().text();
            match tty.lend(external_editor::edit(&draft)).await? {
                Ok(text) if text == draft.trim_end_matches('\n') => {}
                Ok(text) => chat.composer.set_text(&text),
                Err(error) => warn(chat, &format!("The draft is unchanged: {error:#}")),
            }
        }
        Errand::PasteClipboard => match clipboard::read().await {
            Ok(Content::Image(image)) => chat.attach(image),
            Ok(Content::Text(text)) => paste(chat, &text),
            Err(error) => {
                let advice = "To attach an image, you can also drop its file here, or write @PATH.";
                warn(chat, &format!("Can't read the clipboard: {error:#}. {advice}"));
            }
        },
        Errand::Copy(text) => {
            let what = format!("the last answer ({})", count(text.lines().count(), "line"));
            let outcome = match clipboard::write(&text).await {
                Ok(()) => format!("Copied {what}"),
                Err(error) => {
                    tty.copy(&text)?;
                    format!("Asked the terminal to copy {what}, since {error:#}")
                }
            };
            chat.conversation.note(Level::Info, &outcome);
        }
        Errand::PickSession => {
            let session = &chat.state.session;
            let folder = session.worktree.as_ref().map_or(&session.cwd, |tree| &tree.source);
            if let Some(id) = pick_session(tty, client, folder, Some(&session.id)).await? {
                chat.intents.push(Intent::Leave(LeaveReason::GoTo(id)));
            }
        }
    }
    Ok(())
}

/// A terminal pastes the path of a file that is dropped on it.
pub fn paste(chat: &mut Chat, text: &str) {
    let dropped = if chat.takes_images() { images::dropped(text) } else { Ok(Vec::new()) };
    match dropped {
        Ok(images) if images.is_empty() => chat.paste(text),
        Ok(images) => {
            for image in images {
                chat.attach(image);
            }
        }
        Err(error) => {
            warn(chat, &format!("{error:#}"));
            chat.paste(text);
        }
    }
}

fn warn(chat: &mut Chat, text: &str) {
    chat.conversation.note(Level::Warning, text);
}
