//! Stored logins: one private file for each server's URL.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use cxagent_os::write_private;
use cxagent_provider::{Network, is_loopback};
use reqwest::header::AUTHORIZATION;
use reqwest::{Url, redirect};
use rmcp::transport::auth::{
    AuthClient, AuthError, AuthorizationManager, AuthorizationMetadata, CredentialRefreshGuard,
    CredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use crate::features::mcp::http::Http;
use crate::features::mcp::server_spec::Endpoint;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Tokens {
    folder: PathBuf,
    /// A refresh token may work only once, and several connections can share it.
    refreshing: Arc<Mutex<()>>,
}

/// The content of a file.
#[derive(Serialize, Deserialize)]
struct Stored {
    registration: Registration,
    credentials: StoredCredentials,
}

/// What a refresh needs. It is never discovered again, so tokens go only where they came from.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    pub metadata: AuthorizationMetadata,
    pub resource: String,
    pub client_secret: Option<String>,
}

impl Tokens {
    pub fn new(state_dir: &Path) -> Self {
        Self { folder: state_dir.join("mcp-tokens"), refreshing: Arc::default() }
    }

    /// Gives a client that sends and refreshes the server's token, if there is a login to it.
    pub async fn authorize(
        &self,
        endpoint: &Endpoint,
        client: &Http,
    ) -> Result<Option<AuthClient<Http>>> {
        if endpoint.headers.contains_key(&AUTHORIZATION) {
            return Ok(None);
        }
        let Some(Stored { registration, credentials }) = read(&self.path(&endpoint.url))? else {
            return Ok(None);
        };
        let mut manager = manager(&registration.resource.parse()?, &endpoint.network).await?;
        manager.set_metadata(registration.metadata.clone());
        // A refresh has no use for the redirect address.
        let mut config = OAuthClientConfig::new(credentials.client_id, &registration.resource);
        config.client_secret = registration.client_secret.clone();
        manager.configure_client(config)?;
        manager.set_credential_store(self.store(&endpoint.url, registration));
        Ok(Some(AuthClient::new(client.clone(), manager)))
    }

    /// Gives the scopes of the stored login, if this authorization server granted it.
    pub fn granted_scopes(&self, url: &Url, metadata: &AuthorizationMetadata) -> Vec<String> {
        match read(&self.path(url)) {
            Ok(Some(stored)) if stored.registration.metadata.issuer == metadata.issuer => {
                stored.credentials.granted_scopes
            }
            // A file that can't be read is no error here, since the new login replaces it.
            _ => Vec::new(),
        }
    }

    pub fn store(&self, url: &Url, registration: Registration) -> impl CredentialStore + use<> {
        TokenFile { path: self.path(url), registration, refreshing: self.refreshing.clone() }
    }

    pub fn remove(&self, url: &Url) -> Result<()> {
        remove(&self.path(url))
    }

    fn path(&self, url: &Url) -> PathBuf {
        self.folder.join(format!("{:x}.json", Sha256::digest(url.as_str())))
    }
}

/// Makes a manager whose requests may go to a private network, where a company's login server is.
pub async fn manager(resource: &Url, network: &Network) -> Result<AuthorizationManager> {
    // This comes first, since it also sets up TLS for the manager's own clients.
    let builder = network.client_builder(true)?.redirect(redirect::Policy::none());
    let mut manager =
        AuthorizationManager::new_allowing_private_addresses(resource.clone()).await?;
    // The manager's own clients would know only the daemon's proxy and certificates.
    if is_loopback(resource) || *network != Network::default() {
        manager.with_client(builder.timeout(REQUEST_TIMEOUT).build()?)?;
    }
    Ok(manager)
}

struct TokenFile {
    path: PathBuf,
    registration: Registration,
    refreshing: Arc<Mutex<()>>,
}

#[async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(read(&self.path).map_err(store_error)?.map(|stored| stored.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let stored = Stored { registration: self.registration.clone(), credentials };
        let written = tokio::task::block_in_place(|| write(&self.path, &stored));
        written.with_context(|| format!("can't write {}", self.path.display())).map_err(store_error)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        remove(&self.path).map_err(store_error)
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        Ok(Some(CredentialRefreshGuard::new(self.refreshing.clone().lock_owned().await)))
    }
}

fn read(path: &Path) -> Result<Option<Stored>> {
    let unreadable = || format!("can't read its login in {}; log in again", path.display());
    let bytes = match fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error).with_context(unreadable),
    };
    // The parser's error is dropped, since it may quote a token.
    let stored = serde_json::from_slice(&bytes).ok().with_context(unreadable)?;
    Ok(Some(stored))
}

fn write(path: &Path, stored: &Stored) -> Result<()> {
    let folder = path.parent().context("it is in no folder")?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    Ok(write_private(path, &serde_json::to_vec(stored)?)?)
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("can't delete {}", path.display())),
    }
}

fn store_error(error: anyhow::Error) -> AuthError {
    AuthError::CredentialStoreError(format!("{error:#}"))
}
