//! Which function serves which method.

use std::sync::Arc;
use std::time::Duration;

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
use crate::service::{Error, Service};
use crate::{commands, script};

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

pub fn all(service: Arc<Service>, closing: CancellationToken) -> anyhow::Result<Methods> {
    let mut table = Table { module: RpcModule::from_arc(service), closing };
    // The type of a function's parameter names the method.
    macro_rules! serve {
        ($($function:ident,)*) => {
            $(table.call(|service, request| async move { service.$function(request).await })?;)*
        };
    }
    serve! {
        discover,
        status,

        get_config,
        reload_config,
        find_providers,

        get_folder,
        trust_folder,
        find_files,
        list_rules,
        add_rule,
        remove_rule,

        list_mcp_servers,
        reload_mcp_servers,
        start_mcp_login,
        end_mcp_login,

        get_skill,
        list_docs,
        get_docs,
        search_docs,

        create,
        get,
        list,
        configure,
        fork,
        rewind,
        close,
        delete,

        prompt,
        cancel,
        resume,
        list_asks,
        list_tools,
        read_output,
    }
    table.call(commands::run)?;
    table.call(commands::list)?;
    table.call(commands::agents::list)?;
    table.call(commands::agents::get)?;
    table.call(commands::stats::get)?;
    table.call(commands::stats::clear)?;
    table.call(commands::skills::list)?;
    table.call(script::automation::arm)?;
    table.call(script::automation::disarm)?;
    table.call(script::automation::list)?;
    table.call(script::automation::history)?;
    table.call(script::automation::validate)?;
    table.call(script::workflow::validate)?;
    table.call(script::workflow::start)?;
    table.call(script::workflow::list)?;
    table.call(script::workflow::get)?;
    table.call(script::workflow::wait)?;
    table.call(script::workflow::stop)?;
    table.call(script::workflow::resume)?;
    table.call(script::list)?;
    table.call(script::get)?;
    table.call(script::approve)?;
    table.call(script::plugin::list)?;
    table.call(script::plugin::reload)?;
    table.call(script::plugin::cancel_commands)?;
    add_those_that_know_the_peer(&mut table)?;
    add_subscriptions(&mut table)?;
    add_initialize(&mut table)?;
    Ok(table.module.into())
}

fn add_those_that_know_the_peer(table: &mut Table) -> anyhow::Result<()> {
    table.call_with_peer(|service, request: ReadEvents, _| async move {
        service.events(request).await
    })?;
    table.call_with_peer(|service, request: Answer, peer| async move {
        let name = peer.name.lock().clone();
        service.answer(request, name.unwrap_or_else(|| "client".into())).await
    })?;
    table.call_with_peer(|service, request: Shutdown, peer| async move {
        Ok(service.shutdown(&request, peer.gone.clone()))
    })?;
    // These can take minutes or more, so they end with their client.
    macro_rules! serve_while_connected {
        ($($function:ident),*) => {$(
            table.call_with_peer(|service, request, peer| async move {
                let ended = peer.gone.run_until_cancelled(service.$function(request)).await;
                ended.unwrap_or_else(|| Err(Error::invalid("the client has left")))
            })?;
        )*};
    }
    serve_while_connected!(wait, doctor, apply_setup);
    serve_while_connected!(call_mcp_tool, wait_for_mcp_login);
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
    table.subscription(|service, request: SubscribeSession| {
        let follower = service.follow(&request)?;
        Ok(stream::unfold(follower, |mut follower| async {
            Some((follower.next().await, follower))
        }))
    })?;
    table.subscription(|service, _: SubscribeDaemon| {
        let inbox = service.sessions.subscribe();
        Ok(stream::unfold((service, inbox, 0), |(service, inbox, last_size)| async move {
            if last_size >= LARGE_CHANGE {
                tokio::time::sleep(MAX_PAUSE.min(PAUSE_PER_BYTE * last_size as u32)).await;
            }
            let mut change = service.next_change(&inbox).await;
            shorten_queue(&mut change);
            let change = to_raw_value(&change).map_err(Error::internal);
            let size = change.as_ref().map_or(0, |change| change.get().len());
            Some((change.map(|change| vec![change]), (service, inbox, size)))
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
        let reply = Service::initialize(&request, methods.clone());
        *peer.name.lock() = request.client.map(|client| client.name);
        std::future::ready(reply)
    })?;
    Ok(())
}
