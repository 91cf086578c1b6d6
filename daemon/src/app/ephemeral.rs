//! The private daemon of `run --ephemeral`, which ends with its client and leaves no state.

use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, thread};

use anyhow::{Context, Result};
use cxagent_protocol::paths::Paths;
use tokio_util::sync::CancellationToken;

/// What the user has decided. The run gets copies, so that it can change none of it.
const DECISIONS: &[&str] = &["folders.json", "guards", "projects"];
/// What is known of the providers, so that the run waits for them and is not refused again.
const EXPERIENCE: &[&str] = &["answered", "lessons"];
/// These are shared, since refreshing a copy of a login would end the original.
const LOGINS: &[&str] = &["logins", "mcp-tokens"];

/// The places of a daemon that stands in for `lasting`, with its state in `folder`.
pub fn paths(lasting: Paths, folder: &Path) -> io::Result<Paths> {
    let own = Paths::resolve_with_state(Some(&lasting.config_dir), Some(folder), None)?;
    Ok(Paths { lasting: Some(Box::new(lasting)), ..own })
}

/// Takes over the stored trust, rules and approvals. After a crash they are there already.
pub fn inherit(lasting_state: &Path, own_state: &Path) -> Result<()> {
    for name in DECISIONS.iter().chain(EXPERIENCE) {
        let source = lasting_state.join(name);
        copy_missing(&source, &own_state.join(name))
            .with_context(|| format!("can't copy {}", source.display()))?;
    }
    for name in LOGINS {
        let logins = lasting_state.join(name);
        if logins.is_dir() && !own_state.join(name).exists() {
            symlink(logins, own_state.join(name)).context("can't share the logins")?;
        }
    }
    Ok(())
}

fn copy_missing(source: &Path, target: &Path) -> io::Result<()> {
    let metadata = match source.metadata() {
        Ok(metadata) => metadata,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(error),
    };
    if metadata.is_dir() {
        fs::create_dir_all(target)?;
        for entry in source.read_dir()? {
            let entry = entry?;
            copy_missing(&entry.path(), &target.join(entry.file_name()))?;
        }
    } else if !target.exists() {
        fs::copy(source, target)?;
        // A lesson lapses by the age of its file.
        fs::File::open(target)?.set_modified(metadata.modified()?)?;
    }
    Ok(())
}

/// Stdin is a pipe from the client, so it ends however the client does.
pub fn stop_with_client(stopping: CancellationToken) {
    thread::spawn(move || {
        if let Err(error) = io::copy(&mut io::stdin(), &mut io::sink()) {
            tracing::warn!("can't watch the client: {error}");
        }
        stopping.cancel();
    });
}
