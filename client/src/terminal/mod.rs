//! The interactive terminal: a chat with one session, and the overview of all.
//!
//! `view` folds events into rows, `widget` turns keys into rows and decisions, and neither does I/O.
//! `chat` and `top` connect them to the daemon and, through `tty`, to the terminal.

mod alerts;
mod chat;
mod clipboard;
mod external_editor;
mod highlight;
mod history;
mod images;
mod keyboard;
mod picker;
mod project_question;
mod prompts;
mod questions;
mod screen;
mod theme;
mod top;
mod tty;
mod view;
mod widget;

use anyhow::Result;
use cxagent_protocol::prompt_history::PromptHistory;
use cxagent_protocol::{ConfigReport, Session};

use crate::daemon::{Daemon, ReconnectingClient};
use crate::exit::Exit;
use crate::output::Line;
use crate::render::name_or_id;
use chat::{ChatContext, LeaveReason};
pub use picker::pick_session;
pub use project_question::ask_for_approval;
pub use questions::ask_for_trust;
pub use top::top;
pub use tty::Tty;
use view::muted;

#[derive(clap::Args, Default, PartialEq)]
pub struct ThemeFlag {
    /// The colours: cxagent, Ocean, Light or Plain [default: the config's `theme`]
    #[arg(long, value_name = "NAME")]
    theme: Option<String>,
}

impl ThemeFlag {
    pub fn apply(&self, config: &ConfigReport) {
        theme::choose(self.theme.as_deref().unwrap_or(&config.ui.theme));
    }
}

/// Attaches to a session until the user leaves it, and then says how to come back.
pub async fn attach(
    tty: &mut Tty,
    daemon: &Daemon,
    client: &ReconnectingClient,
    id: &str,
    is_watching: bool,
    first_prompt: Option<String>,
) -> Result<Exit> {
    let history = PromptHistory::new(&daemon.paths);
    let (session, leave_reason) = ChatContext { tty, client, history: &history, is_watching }
        .attach_and_send(id, first_prompt)
        .await?;
    let state = match leave_reason {
        LeaveReason::Deleted => return Err(Exit::Failed.because("the session was deleted")),
        LeaveReason::Closed => "The session is closed. To open it again: ",
        _ if session.turn_id.is_some() => "Detached, and the turn goes on. To come back: ",
        _ if !session.workflows.is_empty() => "Detached, and the workflow goes on. To come back: ",
        _ => "Detached. To come back: ",
    };
    let way_back = muted(state).then(theme::theme().accent, attach_command(daemon, &session));
    tty.draw(&[Line::default(), way_back], &[])?;
    Ok(Exit::Success)
}

/// A command line that works in another shell too.
fn attach_command(daemon: &Daemon, session: &Session) -> String {
    let mut words = vec!["cxagent".to_owned()];
    let flags = match &daemon.host {
        Some(host) => [&["--host".into(), host.name.clone().into()], &host.flags[..]].concat(),
        None => daemon.flags().into_iter().map(Into::into).collect(),
    };
    words.extend(["attach".into(), name_or_id(session).into()]);
    words.extend(flags.iter().map(|flag| flag.to_string_lossy().into_owned()));
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" "))
}
