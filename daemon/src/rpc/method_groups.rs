//! The methods that the dispatcher treats specially.

use cxagent_protocol::{
    Answer, Cancel, CancelCommands, CloseSession, ConfigureSession, CreateSession, DeleteSession,
    Discover, Fork, GetAsk, GetAttachment, GetChanges, GetDocs, GetSession, GetStatus,
    GetWorkflowRun, Initialize, ListAsks, ListCommands, ListDocs, ListSessions, Provide,
    ReadEvents, ReadOutput, Request, Restart, SearchDocs, SendToolResult, Subscribe,
    SubscribeSession, Wait, WaitForLogin, WaitForMcpLogin, WaitForWorkflow,
};

/// An agent's own commands may call only these, which change nothing.
pub const ALLOWED_FOR_AGENTS: &[&str] = &[
    Initialize::METHOD,
    GetStatus::METHOD,
    Discover::METHOD,
    ListDocs::METHOD,
    GetDocs::METHOD,
    SearchDocs::METHOD,
];

/// These only read, and a short request can have a reply of megabytes. So they go on only while
/// there is room for the reply.
pub const LARGE_REPLY: &[&str] = &[
    ReadEvents::METHOD,
    ReadOutput::METHOD,
    GetChanges::METHOD,
    Wait::METHOD,
    GetSession::METHOD,
    ListSessions::METHOD,
    ListAsks::METHOD,
    GetAsk::METHOD,
    GetAttachment::METHOD,
    GetWorkflowRun::METHOD,
    WaitForWorkflow::METHOD,
];

/// A restart lets a request end first, unless it only reads or is one of these.
pub const NOT_AWAITED_BY_RESTART: &[&str] =
    &[Restart::METHOD, WaitForLogin::METHOD, WaitForMcpLogin::METHOD];

/// The parameter `name` of these is the name of a session.
pub const NAMES_A_SESSION: &[&str] =
    &[CreateSession::METHOD, ConfigureSession::METHOD, Fork::METHOD];

/// These watch or stop a session, so they don't wait for the end of a plugin's command.
pub const OVERTAKING: &[&str] = &[
    GetSession::METHOD,
    ReadEvents::METHOD,
    ReadOutput::METHOD,
    <SubscribeSession as Subscribe>::METHOD,
    ListCommands::METHOD,
    Provide::METHOD,
    Cancel::METHOD,
    CloseSession::METHOD,
    DeleteSession::METHOD,
];

/// A plugin's command may need these to end, so they also pass the requests that wait for it.
pub const INTERRUPTING: &[&str] =
    &[Answer::METHOD, GetAsk::METHOD, SendToolResult::METHOD, CancelCommands::METHOD];
