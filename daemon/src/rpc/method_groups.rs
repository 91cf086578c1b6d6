//! The methods that the dispatcher treats specially.

use cxagent_protocol::{
    Answer, Cancel, CancelCommands, CloseSession, ConfigureSession, CreateSession, DeleteSession,
    Discover, Fork, GetDocs, GetSession, GetStatus, GetWorkflowRun, Initialize, ListAsks,
    ListCommands, ListDocs, ListSessions, ReadEvents, ReadOutput, Request, SearchDocs, Subscribe,
    SubscribeSession, Wait, WaitForWorkflow,
};

/// All that an agent's own commands may call. These change nothing.
pub const HARMLESS: &[&str] = &[
    Initialize::METHOD,
    GetStatus::METHOD,
    Discover::METHOD,
    ListDocs::METHOD,
    GetDocs::METHOD,
    SearchDocs::METHOD,
];

/// These only read, and a short request can have a reply of megabytes. So they go on only while
/// there is room for the reply.
pub const BULKY: &[&str] = &[
    ReadEvents::METHOD,
    ReadOutput::METHOD,
    Wait::METHOD,
    GetSession::METHOD,
    ListSessions::METHOD,
    ListAsks::METHOD,
    GetWorkflowRun::METHOD,
    WaitForWorkflow::METHOD,
];

/// Their `name` is that of a session.
pub const NAMING: &[&str] = &[CreateSession::METHOD, ConfigureSession::METHOD, Fork::METHOD];

/// These watch or stop a session, so they don't wait for the end of a plugin's command.
pub const PASSING: &[&str] = &[
    GetSession::METHOD,
    ReadEvents::METHOD,
    ReadOutput::METHOD,
    <SubscribeSession as Subscribe>::METHOD,
    ListCommands::METHOD,
    Cancel::METHOD,
    CloseSession::METHOD,
    DeleteSession::METHOD,
];

/// A plugin's command may need these to end, so they also pass the requests that wait for it.
pub const INTERRUPTING: &[&str] = &[Answer::METHOD, CancelCommands::METHOD];
