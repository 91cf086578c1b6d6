//! The trust and the rules that are stored for folders.

use cxagent_protocol::*;

use super::sessions::real_folder;
use super::{Error, Result, Service};

impl Service {
    pub async fn get_folder(&self, request: GetFolder) -> Result<Folder> {
        let path = real_folder(&request.path)?;
        let trusted = self.host.folders.lookup(&path).map_err(storage)?.trusted;
        Ok(build!(Folder { path, trusted }))
    }

    pub async fn trust_folder(&self, request: TrustFolder) -> Result<Folder> {
        let path = real_folder(&request.path)?;
        self.host.folders.trust(&path, request.trusted).map_err(storage)?;
        Ok(build!(Folder { path, trusted: Some(request.trusted) }))
    }
}

fn storage(error: anyhow::Error) -> Error {
    Error::new(code::STORAGE, format!("{error:#}"))
}
