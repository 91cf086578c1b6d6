//! Starts a supervisor's program.
//!
//! `std::process::Command` would copy the supervisor's memory for each program, since limits must
//! be set before `exec`. That costs a third of what a shell costs.
#![allow(unsafe_code)]

use std::convert::Infallible;
use std::ffi::{CString, NulError, c_char, c_int, c_void};
use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::{env, ptr};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::process::{chdir, ioctl_tiocsctty, setpgid, setsid};

use crate::control::{self, Report, StartRequest};
use crate::watchdog;

/// Only the pages that the child touches take memory.
const STACK_BYTES: usize = 1 << 20;

/// All that the child needs, made beforehand. What it allocated would stay behind after `exec`.
struct Child<'a> {
    request: &'a StartRequest,
    streams: &'a [OwnedFd; 3],
    daemon: &'a UnixStream,
    arguments: StringArray,
    variables: StringArray,
    cwd: Option<CString>,
}

/// Strings in the form that `exec` takes.
struct StringArray {
    _strings: Vec<CString>,
    pointers: Vec<*const c_char>,
}

/// Returns once the program runs, or once the child has told the daemon why it can't.
/// The calling process must have only one thread.
pub fn spawn(request: &StartRequest, streams: &[OwnedFd; 3], daemon: &UnixStream) -> Result<i32> {
    let mut cwd = None;
    if let Some(folder) = &request.cwd {
        ensure!(folder.is_dir(), "the folder {} does not exist", folder.display());
        cwd = Some(CString::new(folder.as_os_str().as_bytes())?);
    }
    let arguments = [&request.program].into_iter().chain(&request.arguments).cloned();
    let arguments = StringArray::new(arguments)?;
    let variables = request.env.iter().map(|(name, value)| format!("{name}={value}"));
    let variables = StringArray::new(variables)?;
    // `execvpe` searches the caller's `PATH`. SAFETY: no other thread can read the environment.
    match request.env.get("PATH") {
        Some(path) => unsafe { env::set_var("PATH", path) },
        None => unsafe { env::remove_var("PATH") },
    }

    // A child that enters a sandbox gets a copy, so that no part of the supervisor is ever in there.
    let memory = if request.sandbox.is_some() { 0 } else { libc::CLONE_VM };
    let child = Child { request, streams, daemon, arguments, variables, cwd };
    let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
    // SAFETY: `CLONE_VFORK` holds this process until the child has called `exec` or has ended. So
    // the child has the stack and the `Child` to itself, and finds no lock taken.
    let pid = unsafe {
        libc::clone(
            child_main,
            stack.as_mut_ptr_range().end.cast(),
            memory | libc::CLONE_VFORK | libc::SIGCHLD,
            ptr::from_ref(&child).cast_mut().cast(),
        )
    };
    Ok(Errno::result(pid).map_err(io::Error::from)?)
}

extern "C" fn child_main(child: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes a `Child`, which it keeps until this process no longer needs it.
    let child = unsafe { &*child.cast::<Child>() };
    let Err(error) = child.become_program();
    control::report(child.daemon, &[Report::Failed { reason: format!("{error:#}") }]);
    libc::EXIT_FAILURE
}

impl Child<'_> {
    fn become_program(&self) -> Result<Infallible> {
        let [stdin, stdout, stderr] = self.streams;
        dup2_stdin(stdin)?;
        dup2_stdout(stdout)?;
        dup2_stderr(stderr)?;
        if let Some(cwd) = &self.cwd {
            chdir(cwd)?;
        }
        // In a group of its own, the program's `kill 0` spares the supervisor. `setsid` makes one too.
        if stdin.is_terminal() {
            setsid()?;
            ioctl_tiocsctty(stdin)?;
        } else {
            setpgid(None, None)?;
        }
        // Rust programs ignore this signal. SAFETY: no handler is installed.
        unsafe { signal(Signal::SIGPIPE, SigHandler::SigDfl) }?;
        SigSet::empty().thread_set_mask()?;

        let StartRequest { sandbox, attributes, .. } = self.request;
        if let Some(sandbox) = sandbox {
            watchdog::offer_to_oom_killer();
            sandbox.enforce().context("the sandbox failed")?;
        }
        // The limits come last, so that they don't hinder the steps above.
        if let Some(attributes) = attributes {
            attributes.apply()?;
        }
        if let Some(sandbox) = sandbox {
            watchdog::cap_processes(sandbox)?;
        }
        let (arguments, variables) = (&self.arguments.pointers, &self.variables.pointers);
        // SAFETY: both arrays hold C strings and end with a null pointer. The first argument is the program.
        unsafe { libc::execvpe(arguments[0], arguments.as_ptr(), variables.as_ptr()) };
        Err(io::Error::last_os_error().into())
    }
}

impl StringArray {
    fn new(texts: impl Iterator<Item = String>) -> Result<Self, NulError> {
        let strings: Vec<_> = texts.map(CString::new).collect::<Result<_, _>>()?;
        let pointers = strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect();
        Ok(Self { _strings: strings, pointers })
    }
}
