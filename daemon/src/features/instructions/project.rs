//! The folders whose files instruct an agent.

use std::io;
use std::path::{Path, PathBuf};

use cxagent_core::agent::AgentContext;
use cxagent_core::session::Result;
use cxagent_permission::is_secret;
use cxagent_protocol::repository::repository_root;

#[derive(Clone)]
pub struct Project {
    cwd: PathBuf,
    /// The root of the repository, or the working directory outside one.
    root: PathBuf,
    is_trusted: bool,
}

/// The folder that symbolic links must stay in. The default lets them lead anywhere.
#[derive(Clone, Default)]
pub struct LinkBoundary(Option<PathBuf>);

impl Project {
    /// `cwd` is a real path.
    pub fn new(cwd: &Path, is_trusted: bool) -> Self {
        Self { cwd: cwd.into(), root: repository_root(cwd).unwrap_or(cwd).into(), is_trusted }
    }

    pub fn of(agent: &AgentContext) -> Result<Self> {
        Ok(Self::new(&agent.session.cwd(), agent.folder()?.trusted == Some(true)))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Gives each folder from the working directory up to the root.
    pub fn levels(&self) -> impl Iterator<Item = &Path> {
        self.cwd.ancestors().take_while(|folder| folder.starts_with(&self.root))
    }

    /// A stranger's repository must not get the user's own files sent to a model.
    pub fn link_boundary(&self) -> LinkBoundary {
        if self.is_trusted { LinkBoundary(None) } else { LinkBoundary(Some(self.root.clone())) }
    }
}

impl LinkBoundary {
    /// Gives the real path. The error is `NotFound` only if there is nothing, not even a link.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        path.symlink_metadata().map_err(|error| match error.kind() {
            io::ErrorKind::NotADirectory => io::ErrorKind::NotFound.into(),
            _ => error,
        })?;
        match path.canonicalize() {
            Ok(real) if real != path && is_secret(&real) => {
                Err(io::Error::other("it links to a file that usually holds secrets"))
            }
            Ok(real) if self.0.as_ref().is_none_or(|root| real.starts_with(root)) => Ok(real),
            Ok(_) => Err(io::Error::other(
                "it links out of a folder that is not trusted; `cxagent trust` allows that",
            )),
            Err(error) => Err(io::Error::other(format!("its link leads nowhere: {error}"))),
        }
    }
}
