//! The program `cxagentd`: its start, its signals and its end.

mod ephemeral;
mod lock;
mod logging;
mod maintenance;
mod socket;
mod succession;

use std::ffi::OsString;
use std::num::NonZero;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use cxagent_core::agent::{Core, schema};
use cxagent_core::config;
use cxagent_core::store::Store;
use cxagent_os::sandbox;
use cxagent_protocol::paths::Paths;
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};

use self::lock::{AlreadyRunning, Lock};
use self::socket::Socket;
use self::succession::{Estate, Inheritance, Usher};
use crate::capacity::raise_descriptor_limit;
use crate::daemon::{BuildToolset, Daemon, Successor};
use crate::features::{files, plugins, script_dispatch, web};
use crate::rpc::Server;
use crate::{lifecycle, toolset};

/// In a debug build, the nested futures of a turn outgrow the usual 2 MiB. Only what is used takes memory.
const STACK_BYTES: usize = 8 << 20;

/// Turns mostly wait, so more threads would only cost memory.
const MAX_WORKERS: usize = 4;
/// After this long the daemon exits anyway, and the next start closes what is still open.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(15);
/// The daemon checks this often that its socket is still there, for clients that can't signal it.
const SOCKET_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// The cxagent daemon. It runs in the foreground; `cxagent` starts it when none answers.
#[derive(Parser)]
#[command(name = "cxagentd", version)]
struct Options {
    /// Keep the config and the state in this folder
    #[arg(long, env = "CXAGENT_CONFIG_DIR", value_name = "DIR")]
    config_dir: Option<OsString>,
    /// Keep the state in this folder instead, so that the config can be read-only
    #[arg(long, env = "CXAGENT_STATE_DIR", value_name = "DIR")]
    state_dir: Option<OsString>,
    /// Keep a private state in this folder, and stop and remove it when stdin ends
    #[arg(long, hide = true)]
    ephemeral: Option<PathBuf>,
    /// Listen on this socket
    #[arg(long, env = "CXAGENT_SOCKET", value_name = "PATH")]
    socket: Option<OsString>,
}

/// Exits with 3 if another daemon has this config directory, and with 1 for any other failure.
pub fn main() -> ExitCode {
    // The daemon starts its own program again as its helper processes.
    let first_argument = std::env::args_os().nth(1).unwrap_or_default();
    match first_argument.to_str() {
        Some(cxagent_os::FORK_SUPERVISORS) => return cxagent_os::fork_supervisors(),
        Some(sandbox::KEEP_NETWORK) => return sandbox::keep_network(),
        Some(sandbox::TRY_CONTAINMENT) => return sandbox::try_containment(),
        Some(cxagent_permission::PARSE_COMMAND) => return cxagent_permission::parse_command(),
        Some(schema::CHECK_SCHEMA) => return schema::check_schema(),
        Some(files::CONVERT_PDF) => return files::convert_pdf(),
        Some(web::CONVERT_HTML) => return web::convert_html(),
        Some(plugins::RUN_LUA) => {
            return plugins::run_lua(&toolset::built_in_tools(
                cxagent_provider::PromptProfile::Small,
            ));
        }
        Some(script_dispatch::RUN_RHAI) => return script_dispatch::run_rhai(),
        Some(maintenance::MAINTAIN) => return maintenance::main(),
        Some(succession::USHER) => return succession::usher(),
        Some(succession::START_SUCCESSOR) => return succession::start_successor(),
        _ => {}
    }
    let is_successor = first_argument == succession::TAKE_OVER;
    let outcome = if is_successor { take_over() } else { run(&Options::parse()) };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    tracing::error!("{error:#}");
    eprintln!("cxagentd: {error:#}");
    ExitCode::from(if error.is::<AlreadyRunning>() { 3 } else { 1 })
}

fn run(options: &Options) -> Result<()> {
    let mut paths = Paths::resolve_with_state(
        given_path(&options.config_dir),
        given_path(&options.state_dir),
        given_path(&options.socket),
    )?;
    if let Some(folder) = &options.ephemeral {
        paths = ephemeral::paths(paths, folder)?;
    }
    let warnings = config::secure_directories(&paths)?;
    let lock = Lock::acquire(&paths)?;
    if let Some(lasting) = &paths.lasting {
        ephemeral::inherit(&lasting.state_dir, &paths.state_dir)?;
    }
    serve_in_runtime(paths, warnings, &lock, None)?;
    if let Some(folder) = &options.ephemeral {
        std::fs::remove_dir_all(folder).context("can't remove the ephemeral state")?;
    }
    Ok(())
}

/// What a daemon that takes over starts from.
struct Takeover {
    listener: OwnedFd,
    estate: Estate,
    usher: Usher,
    /// Why the new program did not start, if this is the old one.
    failure: Option<String>,
}

fn take_over() -> Result<()> {
    let Inheritance { lock, listener, estate, usher } = Inheritance::receive()?;
    // The last daemon may have run in a terminal.
    nix::unistd::setsid()?;
    let paths = estate.paths();
    let warnings = config::secure_directories(&paths)?;
    let lock = Lock::inherit(lock, &paths);
    let failure = std::env::args().nth(2);
    serve_in_runtime(paths, warnings, &lock, Some(Takeover { listener, estate, usher, failure }))
}

fn serve_in_runtime(
    paths: Paths,
    warnings: Vec<String>,
    lock: &Lock,
    takeover: Option<Takeover>,
) -> Result<()> {
    logging::start(&paths.log_file());
    // A daemon must not keep its starter's folder from being unmounted.
    std::env::set_current_dir("/")?;
    raise_descriptor_limit()?;

    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let workers = cores.min(MAX_WORKERS);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(serve(paths, warnings, lock, takeover));
    runtime.shutdown_background();
    outcome
}

/// A variable that is set to nothing counts as unset.
fn given_path(option: &Option<OsString>) -> Option<&Path> {
    match option {
        Some(path) if !path.is_empty() => Some(Path::new(path)),
        _ => None,
    }
}

async fn serve(
    mut paths: Paths,
    mut warnings: Vec<String>,
    lock: &Lock,
    takeover: Option<Takeover>,
) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    // A write past a size limit then fails, as on a full disk, and doesn't end the process.
    let _too_large = signal(SignalKind::from_raw(nix::libc::SIGXFSZ))?;

    let store = Store::open(&paths.state_dir)?;
    let fallback_path = paths.spare_socket();
    let (mut socket, mut predecessor) = match takeover {
        Some(Takeover { listener, estate, usher, failure }) => {
            (Socket::inherit(listener, &paths.socket)?, Some((estate, usher, failure)))
        }
        None => (Socket::open(&paths.socket, &fallback_path)?, None),
    };
    let failure = predecessor.as_mut().and_then(|(_, _, failure)| failure.take());
    warnings.extend(failure.clone());
    paths.socket.clone_from(&socket.path);
    for warning in &warnings {
        tracing::warn!("{warning}");
    }
    let build_toolset: BuildToolset = |daemon, agent| Box::pin(toolset::build(daemon, agent));
    let daemon = Daemon::new(Core::new(paths)?, store, build_toolset, warnings);
    if daemon.core.paths.lasting.is_some() {
        ephemeral::stop_with_client(daemon.stopping.clone());
    }
    if let Some(failure) = failure {
        daemon.restart_failure.get_or_init(|| failure);
    }
    let memory = predecessor.as_mut().map(|(estate, ..)| &mut estate.memory);
    lifecycle::recover(&daemon, memory).context("can't look for interrupted turns")?;
    let server = Server::new(daemon.clone())?;
    lock.publish(&socket.path)?;
    // No work goes on before this, so nothing is done twice if the old program has to stand in.
    let memory = predecessor.map(|(estate, usher, _)| {
        socket.is_own = estate.owns_socket;
        usher.report_ready();
        estate.memory
    });
    // After a handover the service is running already, and the usher speaks for it.
    let is_new_service = memory.is_none();
    lifecycle::resume_work(&daemon, memory).await;
    if is_new_service {
        tell_systemd(NotifyState::Ready);
    }
    tracing::info!("cxagentd {} listens on {}", env!("CARGO_PKG_VERSION"), socket.path.display());

    let housekeeping = tokio::spawn(lifecycle::maintain(daemon.clone()));
    let mut successor = daemon.successor.subscribe();
    loop {
        tokio::select! {
            _ = successor.changed() => break,
            () = server.accept(&socket.listener) => {}
            _ = hangup.recv() => {
                daemon.core.reload_config();
                restore_socket(&mut socket, &fallback_path, lock);
            }
            () = tokio::time::sleep(SOCKET_CHECK_INTERVAL) => {
                if socket.is_lost() && lock.is_lost() && daemon.connections.is_empty() {
                    tracing::error!("stopping, because the socket and the lock file were deleted");
                    break;
                }
                restore_socket(&mut socket, &fallback_path, lock);
                // Subscribers learn of an edit of the config even if nothing else reads it.
                if daemon.core.config_changes.receiver_count() > 0 {
                    daemon.core.config();
                }
            }
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            () = daemon.stopping.cancelled() => break,
        }
    }

    housekeeping.abort();
    let successor = successor.borrow().clone();
    if let Some(successor) = successor {
        return Err(hand_over(&daemon, &server, &socket, lock, successor).await);
    }
    tell_systemd(NotifyState::Stopping);
    drop(socket);
    shut_down(&daemon).await;
    server.close().await;
    tokio::join!(daemon.sessions.store().close(), daemon.core.history.close());
    tracing::info!("stopped");
    Ok(())
}

async fn shut_down(daemon: &Daemon) {
    if tokio::time::timeout(SHUTDOWN_TIMEOUT, lifecycle::shut_down(daemon)).await.is_err() {
        tracing::error!("some work didn't stop in time");
    }
}

/// Ends this daemon in favour of another. It returns only if that fails.
async fn hand_over(
    daemon: &Daemon,
    server: &Server,
    socket: &Socket,
    lock: &Lock,
    successor: Successor,
) -> anyhow::Error {
    let unsaved = daemon.sessions.provisions().unsaved();
    // Clients go first, so that none is told of a stop.
    server.close().await;
    let released = tokio::time::timeout(SHUTDOWN_TIMEOUT, lifecycle::release(daemon)).await;
    let parcels = released.unwrap_or_else(|_| {
        tracing::error!("the jobs were not released in time");
        Vec::new()
    });
    shut_down(daemon).await;
    tracing::info!("handing over to {}", successor.program.display());
    let estate = Estate {
        successor,
        config_dir: daemon.core.paths.config_dir.clone(),
        state_dir: daemon.core.paths.state_dir.clone(),
        socket: socket.path.clone(),
        owns_socket: socket.is_own,
        memory: lifecycle::memory(daemon, unsaved, parcels),
    };
    tokio::join!(daemon.sessions.store().close(), daemon.core.history.close());
    succession::become_usher(lock.descriptor(), socket.listener.as_fd(), &estate)
}

/// Listens again if the socket's file is gone. Without the lock, its place is the next daemon's.
fn restore_socket(socket: &mut Socket, fallback_path: &Path, lock: &Lock) {
    if !socket.is_lost() || lock.is_lost() {
        return;
    }
    let published = socket.replacement(fallback_path).and_then(|replacement| {
        *socket = replacement;
        lock.publish(&socket.path)
    });
    match published {
        Ok(()) => tracing::info!("listens again, on {}", socket.path.display()),
        Err(error) => tracing::error!("{error:#}"),
    }
}

/// Does nothing unless systemd started the daemon.
fn tell_systemd(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("can't reach systemd: {error}");
    }
}
