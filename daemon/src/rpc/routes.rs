//! Which function serves which method.

use std::sync::Arc;
use std::time::Duration;

use cxagent_core::session::Error;
use cxagent_protocol::{
    Answer, Cancel, CancelCommands, CloseSession, ConfigureSession, CreateSession, DaemonEvent,
    DeleteSession, Discover, Fork, GetDocs, GetSession, GetStatus, GetWorkflowRun, Initialize,
    ListAsks, ListCommands, ListDocs, ListSessions, ReadEvents, ReadOutput, Request, SearchDocs,
    Shutdown, Subscribe, SubscribeDaemon, SubscribeSession, Wait, WaitForWorkflow,
};
use futures_util::stream;
use jsonrpsee::core::server::{Methods, RpcModule};
use serde_json::value::to_raw_value;
use tokio_util::sync::CancellationToken;

use super::table::Table;
use crate::daemon::Daemon;
use crate::features::skills::commands;
use crate::features::{
    automations, control, doctor, files, mcp, permissions, plugins, script_dispatch, sessions,
    setup, skills, stats, subagents, undo, workflows,
};
use crate::slash;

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

/// How much of a queued prompt a change of its session holds.
const QUEUED_CHARS: usize = 500;
/// A change of this size or more is followed by a pause, in which further ones merge.
const LARGE_CHANGE: usize = 32 * 1024;
const PAUSE_PER_BYTE: Duration = Duration::from_nanos(500);
const MAX_PAUSE: Duration = Duration::from_millis(250);

pub fn all(daemon: Arc<Daemon>, closing: CancellationToken) -> anyhow::Result<Methods> {
    let mut table = Table { module: RpcModule::from_arc(daemon), closing };
    // The type of a function's parameter names the method.
    macro_rules! serve {
        ($($function:path,)*) => {
            $(table.call(|daemon, request| async move { $function(&daemon, request).await })?;)*
        };
    }
    serve! {
        control::discover,
        control::status,

        control::get_config,
        control::reload_config,
        setup::find_providers,

        permissions::get_folder,
        permissions::trust_folder,
        files::find_files,
        permissions::list_rules,
        permissions::add_rule,
        permissions::remove_rule,

        mcp::list_mcp_servers,
        mcp::reload_mcp_servers,
        mcp::start_mcp_login,
        mcp::end_mcp_login,

        skills::get_skill,
        skills::list_docs,
        skills::get_docs,
        skills::search_docs,

        sessions::create,
        sessions::get,
        sessions::list,
        sessions::configure,
        undo::fork,
        undo::rewind,
        sessions::close,
        sessions::delete,

        sessions::prompt,
        sessions::cancel,
        sessions::resume,
        sessions::list_asks,
        subagents::list_tools,
        sessions::read_output,
    }
    table.call(slash::run)?;
    table.call(slash::list)?;
    table.call(subagents::list_types)?;
    table.call(subagents::get_type)?;
    table.call(stats::get)?;
    table.call(stats::clear)?;
    table.call(commands::list)?;
    table.call(automations::arm)?;
    table.call(automations::disarm)?;
    table.call(automations::list)?;
    table.call(automations::history)?;
    table.call(automations::validate)?;
    table.call(workflows::validate)?;
    table.call(workflows::start)?;
    table.call(workflows::list)?;
    table.call(workflows::get)?;
    table.call(workflows::wait)?;
    table.call(workflows::stop)?;
    table.call(workflows::resume)?;
    table.call(script_dispatch::list)?;
    table.call(script_dispatch::get)?;
    table.call(script_dispatch::approve)?;
    table.call(plugins::list)?;
    table.call(plugins::reload)?;
    table.call(plugins::cancel_commands)?;
    add_those_that_know_the_peer(&mut table)?;
    add_subscriptions(&mut table)?;
    add_initialize(&mut table)?;
    Ok(table.module.into())
}

fn add_those_that_know_the_peer(table: &mut Table) -> anyhow::Result<()> {
    table.call_with_peer(|daemon, request: ReadEvents, _| async move {
        sessions::events(&daemon, request).await
    })?;
    table.call_with_peer(|daemon, request: Answer, peer| async move {
        let name = peer.name.lock().clone();
        sessions::answer(&daemon, request, name.unwrap_or_else(|| "client".into())).await
    })?;
    table.call_with_peer(|daemon, request: Shutdown, peer| async move {
        Ok(control::shutdown(&daemon, &request, peer.gone.clone()))
    })?;
    // These can take minutes or more, so they end with their client.
    macro_rules! serve_while_connected {
        ($($function:path),*) => {$(
            table.call_with_peer(|daemon, request, peer| async move {
                let ended = peer.gone.run_until_cancelled($function(&daemon, request)).await;
                ended.unwrap_or_else(|| Err(Error::invalid("the client has left")))
            })?;
        )*};
    }
    serve_while_connected!(sessions::wait, doctor::doctor, setup::apply_setup);
    serve_while_connected!(mcp::call_mcp_tool, mcp::wait_for_mcp_login);
    Ok(())
}

/// The whole queue goes out with every change of a session, so its texts must be short.
fn shorten_queue(change: &mut DaemonEvent) {
    let DaemonEvent::Changed(changed) = change else { return };
    for queued in &mut changed.session.queue {
        if let Some((cut, _)) = queued.text.char_indices().nth(QUEUED_CHARS) {
            queued.text.replace_range(cut.., "…");
        }
    }
}

fn add_subscriptions(table: &mut Table) -> anyhow::Result<()> {
    table.subscription(|daemon, request: SubscribeSession| {
        let subscriber = sessions::follow(&daemon, &request)?;
        Ok(stream::unfold(subscriber, |mut subscriber| async {
            Some((subscriber.next().await, subscriber))
        }))
    })?;
    table.subscription(|daemon, _: SubscribeDaemon| {
        let inbox = daemon.sessions.subscribe();
        Ok(stream::unfold((daemon, inbox, 0), |(daemon, inbox, last_size)| async move {
            if last_size >= LARGE_CHANGE {
                tokio::time::sleep(MAX_PAUSE.min(PAUSE_PER_BYTE * last_size as u32)).await;
            }
            let mut change = sessions::next_change(&daemon, &inbox).await;
            shorten_queue(&mut change);
            let change = to_raw_value(&change).map_err(Error::internal);
            let size = change.as_ref().map_or(0, |change| change.get().len());
            Some((change.map(|change| vec![change]), (daemon, inbox, size)))
        }))
    })?;
    Ok(())
}

/// It comes last, since it lists the others.
fn add_initialize(table: &mut Table) -> anyhow::Result<()> {
    let mut methods: Vec<String> =
        table.module.method_names().chain([Initialize::METHOD]).map(Into::into).collect();
    methods.sort_unstable();
    table.call_with_peer(move |_, request: Initialize, peer| {
        let reply = control::initialize(&request, methods.clone());
        *peer.name.lock() = request.client.map(|client| client.name);
        std::future::ready(reply)
    })?;
    Ok(())
}
