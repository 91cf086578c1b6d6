//! The daemon's side of a supervised process tree.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::{Notify, oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::control::{self, Report, StartRequest};
use crate::descriptor;
use crate::env::Env;
use crate::helper::SERVICE_VARIABLES;
use crate::idle_supervisors::{Idle, Reports, next_report, report_of_start, split};
use crate::parcel::Parcel;
use crate::process_tree::CommandMark;
use crate::sandbox::Sandbox;

/// A program and all that it starts. None of it outlives this value, or the daemon.
pub struct Supervised {
    pid: i32,
    supervisor_pid: i32,
    stop: CancellationToken,
    /// The sender is dropped when the whole tree is gone.
    exit: watch::Receiver<Option<Exit>>,
    /// This gets the supervisor back, if that may run another program.
    spare: Option<oneshot::Receiver<Idle>>,
    release: Arc<Release>,
}

/// How a tree that runs on is given up, for the next daemon.
#[derive(Default)]
struct Release {
    wanted: Notify,
    /// The supervisor's socket, once nobody reads from it any more.
    socket: parking_lot::Mutex<Option<OwnedFd>>,
}

/// What to start.
pub struct Launch {
    /// The program is looked up on the `PATH` of `env`.
    pub argv: Vec<String>,
    pub env: Env,
    pub cwd: Option<PathBuf>,
    pub sandbox: Option<Sandbox>,
    /// The program acts for an agent, so [`super::descends_from_command`] holds for its tree.
    pub acts_for_agent: bool,
    /// If this is a terminal, it becomes the program's controlling one.
    pub stdin: Option<OwnedFd>,
    /// The supervisor holds these two open as well, until the tree is gone.
    pub stdout: Option<OwnedFd>,
    pub stderr: Option<OwnedFd>,
}

/// How the program itself ended.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub status: ExitStatus,
    /// Something that the program started lived on.
    pub left_running: bool,
}

impl Launch {
    /// Describes a start with no input, no output and no sandbox.
    pub fn new(argv: Vec<String>, env: Env) -> Self {
        Self {
            argv,
            env,
            cwd: None,
            sandbox: None,
            acts_for_agent: false,
            stdin: None,
            stdout: None,
            stderr: None,
        }
    }
}

impl Exit {
    /// Stands in when a supervisor was killed before it could report.
    fn killed() -> Self {
        Self { status: ExitStatus::from_raw(Signal::SIGKILL as i32), left_running: false }
    }
}

impl Supervised {
    /// Returns once the program runs.
    pub async fn spawn(launch: Launch) -> Result<Self> {
        let program = launch.argv.first().context("the command is empty")?.clone();
        let (supervisor, pid) =
            Supervisor::start(launch).await.with_context(|| format!("cannot start {program}"))?;
        Ok(Self::following(supervisor, pid, None))
    }

    fn following(supervisor: Supervisor, pid: i32, exit: Option<Exit>) -> Self {
        let supervisor_pid = supervisor.pid;
        let stop = CancellationToken::new();
        let (sender, exit) = watch::channel(exit);
        let (give_back, spare) = oneshot::channel();
        let release = Arc::<Release>::default();
        tokio::spawn(supervisor.follow(pid, stop.clone(), sender, give_back, release.clone()));
        Self { pid, supervisor_pid, stop, exit, spare: Some(spare), release }
    }

    /// The program's process id, which is also that of its process group.
    pub fn pid(&self) -> i32 {
        self.pid
    }

    /// Gives a process whose TERM does what [`Self::stop`] does, even to what has left the group.
    /// It then ends with the tree, so that a late TERM can't hit another program.
    pub fn reserve_supervisor(&mut self) -> i32 {
        self.spare = None;
        self.supervisor_pid
    }

    /// Begins to end the tree: TERM at once, and KILL two seconds later.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// How the program itself ended, if it has.
    pub fn exit(&self) -> Option<Exit> {
        *self.exit.borrow()
    }

    /// Waits for the program itself.
    pub fn exited(&self) -> impl Future<Output = Exit> + Send + use<> {
        let mut exit = self.exit.clone();
        async move {
            match exit.wait_for(Option::is_some).await.as_deref() {
                Ok(Some(exit)) => *exit,
                _ => Exit::killed(),
            }
        }
    }

    /// Waits until the whole tree is gone.
    pub fn ended(&self) -> impl Future<Output = Exit> + Send + use<> {
        let mut exit = self.exit.clone();
        async move {
            while exit.changed().await.is_ok() {}
            exit.borrow().unwrap_or_else(Exit::killed)
        }
    }
}

/// Passing a job's tree to the next daemon.
impl Supervised {
    /// Stops following the tree, unless it is being ended. [`Self::ended`] then resolves.
    pub fn release(&self) {
        self.release.wanted.notify_one();
    }

    pub fn is_released(&self) -> bool {
        self.release.socket.lock().is_some()
    }

    /// Ends a released tree that can't be passed on after all, and waits until it is gone.
    pub async fn end_released(&self) {
        let socket = self.release.socket.lock().take();
        // A failure closes the socket, which ends the tree too.
        let Some(Ok((mut reports, control_socket))) = socket.map(|socket| split(socket.into()))
        else {
            return;
        };
        drop(control_socket);
        while let Some(Report::Exited { .. }) = next_report(&mut reports).await {}
    }

    /// The tree must be released or gone.
    pub(super) fn pack(&self, parcel: &mut Parcel) -> Result<()> {
        if let Some(socket) = &*self.release.socket.lock() {
            parcel.put_descriptor("supervisor", socket)?;
        }
        let exit = self.exit().map(|exit| (exit.status.into_raw(), exit.left_running));
        parcel.put("tree", (self.pid, self.supervisor_pid, exit))
    }

    pub(super) fn unpack(parcel: &mut Parcel) -> Result<Self> {
        let (pid, supervisor_pid, exit): (i32, i32, Option<(i32, bool)>) = parcel.take("tree")?;
        let exit = exit.map(|(status, left_running)| Exit {
            status: ExitStatus::from_raw(status),
            left_running,
        });
        if !parcel.has("supervisor") {
            let (stop, release) = Default::default();
            let exit = watch::channel(exit).1;
            return Ok(Self { pid, supervisor_pid, stop, exit, spare: None, release });
        }
        let (reports, control_socket) = split(parcel.take_descriptor("supervisor")?.into())?;
        let supervisor = Supervisor {
            pid: supervisor_pid,
            reports,
            control_socket: Some(control_socket),
            mark: Some(CommandMark::new(supervisor_pid)),
        };
        Ok(Self::following(supervisor, pid, exit))
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.stop();
        if let Some(Ok(spare)) = self.spare.as_mut().map(oneshot::Receiver::try_recv) {
            spare.keep();
        }
    }
}

struct Supervisor {
    pid: i32,
    reports: Reports,
    /// The supervisor ends its tree when this is dropped.
    control_socket: Option<OwnedWriteHalf>,
    mark: Option<CommandMark>,
}

impl Supervisor {
    async fn start(launch: Launch) -> Result<(Self, i32)> {
        let mut argv = launch.argv.into_iter();
        let env = launch.env.iter().filter(|(name, _)| !SERVICE_VARIABLES.contains(&name.as_str()));
        let request = StartRequest {
            program: argv.next().unwrap_or_default(),
            arguments: argv.collect(),
            cwd: launch.cwd,
            env: env.map(|(name, value)| (name.clone(), value.clone())).collect(),
            attributes: launch.env.attributes().cloned(),
            sandbox: launch.sandbox,
        };
        let line = control::line(&request)?;
        let streams = [or_null(launch.stdin)?, or_null(launch.stdout)?, or_null(launch.stderr)?];
        let mut supervisor = Self::request(&line, streams, launch.acts_for_agent).await?;
        let Report::Started { pid } = report_of_start(&mut supervisor.reports).await? else {
            bail!("its supervisor did not report");
        };
        Ok((supervisor, pid))
    }

    async fn request(line: &[u8], streams: [OwnedFd; 3], acts_for_agent: bool) -> Result<Self> {
        let streams = streams.each_ref().map(AsFd::as_fd);
        while let Some(idle) = Idle::take() {
            match Self::wake(idle, line, &streams, acts_for_agent).await {
                // Somebody has killed it. It had no whole request, so it has started nothing.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
                requested => return Ok(requested?),
            }
        }
        Ok(Self::wake(Idle::fork().await?, line, &streams, acts_for_agent).await?)
    }

    async fn wake(
        Idle { pid, socket }: Idle,
        line: &[u8],
        streams: &[BorrowedFd<'_>],
        acts_for_agent: bool,
    ) -> io::Result<Self> {
        // The mark comes before the request, so that no command ever runs unmarked.
        let mark = acts_for_agent.then(|| CommandMark::new(pid));
        let sent = descriptor::send_before(&socket, streams, line)?;
        let (reports, mut control_socket) = split(socket)?;
        control_socket.write_all(&line[sent..]).await?;
        Ok(Self { pid, reports, control_socket: Some(control_socket), mark })
    }

    async fn follow(
        mut self,
        pid: i32,
        stop: CancellationToken,
        exit: watch::Sender<Option<Exit>>,
        give_back: oneshot::Sender<Idle>,
        release: Arc<Release>,
    ) {
        loop {
            tokio::select! {
                // A release comes last, so that no report is left in the buffer.
                biased;
                () = stop.cancelled(), if self.control_socket.is_some() => self.control_socket = None,
                report = next_report(&mut self.reports) => match report {
                    Some(Report::Exited { wait_status, left_running }) => {
                        let status = ExitStatus::from_raw(wait_status);
                        exit.send_replace(Some(Exit { status, left_running }));
                    }
                    Some(Report::Done) => break,
                    _ => {
                        tracing::warn!("the supervisor of process {pid} died; killing that process group");
                        // The group may be gone already.
                        _ = killpg(Pid::from_raw(pid), Signal::SIGKILL);
                        return;
                    }
                },
                () = release.wanted.notified(), if self.control_socket.is_some() => {
                    if let Some(control_socket) = self.control_socket
                        && let Ok(whole) = Idle::new(self.pid, self.reports, control_socket)
                    {
                        *release.socket.lock() = Some(whole.socket.into());
                    }
                    return;
                }
            }
        }
        // The next program may set the same mark again.
        drop(self.mark);
        // What a program left running may have outlasted every KILL.
        let has_left_nothing = exit.borrow().is_some_and(|exit| !exit.left_running);
        if has_left_nothing
            && let Some(control_socket) = self.control_socket
            && let Ok(idle) = Idle::new(self.pid, self.reports, control_socket)
        {
            _ = give_back.send(idle);
        }
    }
}

fn or_null(stream: Option<OwnedFd>) -> io::Result<OwnedFd> {
    match stream {
        Some(stream) => Ok(stream),
        None => Ok(File::options().read(true).write(true).open("/dev/null")?.into()),
    }
}
