//! What passes between a chat and its driver.

use cxagent_protocol::{Answer, Attachment, CommandInfo, ConfigReport, EditMode, Event, Session};

use super::log_segment::LogSegment;
use crate::terminal::view::{ChildWork, Panel};
use crate::terminal::widget::{Chooser, Submission};

/// What the chat wants done.
#[derive(Debug, PartialEq)]
pub enum Intent {
    Do(Action),
    Read(Query),
    /// Adds a text to the input history.
    Remember(String),
    /// Tells the user how the session stands, unless the terminal has the focus.
    Notify,
    /// Clears the screen, and draws the recent part again.
    Redraw,
    Errand(Errand),
    Leave(LeaveReason),
}

/// What takes more of this machine than its screen. No key is read meanwhile.
#[derive(Debug, PartialEq)]
pub enum Errand {
    EditDraft,
    PasteClipboard,
    Copy(String),
    PickSession,
}

/// What the user asks of the daemon. It has to arrive even if the user leaves at once.
#[derive(Debug, PartialEq)]
pub enum Action {
    Prompt(Submission),
    Command(String, Vec<Attachment>),
    /// Runs a line that starts with `!`.
    Shell(String),
    Continue,
    /// Cancels this running turn, and those that this terminal queued.
    Cancel(Option<String>),
    /// Stops the shell commands and the commands of plugins, and no turn.
    StopCommands,
    Answer(Answer),
    SetEdits(EditMode),
}

/// What only the screen needs.
#[derive(Debug, PartialEq)]
pub enum Query {
    Commands,
    Config,
    Files(String),
    Panel,
    /// Reads the part of the log before the event with this `seq`.
    Before(u64),
    /// Reads the description of the session with this id, which need not be the chat's own.
    Session(String),
}

#[derive(Debug, PartialEq)]
pub enum LeaveReason {
    Detached,
    Closed,
    Deleted,
    GoTo(String),
}

/// What comes from the daemon.
pub enum Update {
    Event(Event),
    ChildEvent(String, Event),
    /// What the sub-agent of the call with this id has done.
    ChildEnded(String, ChildWork),
    /// The lines that the turn added and removed, just before its end.
    ChangedLines((u64, u64)),
    Session(Box<Session>),
    Branch(Option<String>),
    /// Changes to the session's description are reported from now on, and some may have been missed.
    Subscribed,
    /// Why there is no connection, or None when there is one again.
    Outage(Option<String>),
    Output {
        line: String,
        text: String,
    },
    /// A list whose values are slash commands.
    Offer(Box<Chooser>),
    Errand(Errand),
    /// The oldest of this terminal's shell commands is over.
    ShellEnded,
    /// Texts that the model never saw.
    Unsent(Vec<String>),
    Failed(String),
    AnswerRefused,
    /// The edit mode as it is, after the daemon refused another.
    Edits(Option<EditMode>),
    Commands(Vec<CommandInfo>),
    Config(ConfigReport),
    Files(String, Vec<String>),
    Panel(Panel),
    LogSegment(u64, LogSegment),
    Leave(LeaveReason),
}
