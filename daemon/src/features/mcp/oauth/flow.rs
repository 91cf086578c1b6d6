//! One login: discovery, registration, and the authorization code flow with PKCE.

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use rmcp::transport::auth::{AuthorizationManager, AuthorizationMetadata, OAuthClientConfig};

use super::tokens::{Registration, Tokens, manager};
use crate::features::login::{Callback, parameter};
use crate::features::mcp::server_spec::Endpoint;

pub struct Flow {
    /// The login page, which the user opens in a browser.
    pub url: Url,
    manager: AuthorizationManager,
    callback: Callback,
}

impl Flow {
    /// `challenge` is the `WWW-Authenticate` header of the server's last refusal.
    pub async fn begin(
        endpoint: &Endpoint,
        challenge: Option<&str>,
        tokens: &Tokens,
    ) -> Result<Self> {
        let mut manager = manager(&endpoint.url, &endpoint.network).await?;
        if let Some(issuer) = &endpoint.oauth.issuer {
            manager.set_expected_issuer(issuer)?;
        }
        let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
        manager.set_metadata(metadata.clone());

        let mut scopes = endpoint.oauth.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
            // A login for one more scope must not lose the others.
            scopes.extend(tokens.granted_scopes(&endpoint.url, &metadata));
            scopes.sort();
            scopes.dedup();
        }
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();

        let callback =
            Callback::listen(endpoint.oauth.callback_port.unwrap_or(0), "/callback").await;
        let callback = callback.context("can't listen for the browser; see oauth.callbackPort")?;
        let client = match known_client(endpoint, &metadata, &callback.url) {
            Some(client) => client,
            None => manager.register_client("cxagent", &callback.url, &scopes).await.context(
                "the server did not register cxagent; if it has OAuth, set oauth.clientId",
            )?,
        };
        manager.configure_client(client.clone())?;
        let url = Url::parse(&manager.get_authorization_url(&scopes).await?)?;
        // A browser would hand any other scheme to some program.
        ensure!(matches!(url.scheme(), "http" | "https"), "its login page is no web address");

        let resource = parameter(&url, "resource").unwrap_or_else(|| endpoint.url.to_string());
        let registration = Registration { metadata, resource, client_secret: client.client_secret };
        manager.set_credential_store(tokens.store(&endpoint.url, registration));
        Ok(Self { url, manager, callback })
    }

    /// Waits for the browser, and stores the tokens.
    pub async fn finish(self) -> Result<()> {
        let state = parameter(&self.url, "state").context("the login has no state")?;
        let (manager, state) = (&self.manager, state.as_str());
        let exchange = |code: String, redirect: Url| async move {
            let issuer = parameter(&redirect, "iss");
            manager.exchange_code_for_token_with_issuer(&code, state, issuer.as_deref()).await?;
            anyhow::Ok(())
        };
        self.callback.receive(state, exchange).await
    }
}

/// A client that needs no registration: one that the user registered, or a metadata document.
fn known_client(
    endpoint: &Endpoint,
    metadata: &AuthorizationMetadata,
    redirect: &str,
) -> Option<OAuthClientConfig> {
    let oauth = &endpoint.oauth;
    let takes_documents = metadata.additional_fields.get("client_id_metadata_document_supported");
    let takes_documents = takes_documents.is_some_and(|value| *value == true);
    let client_id = match &oauth.client_id {
        Some(client_id) => client_id,
        None if takes_documents => oauth.client_metadata_url.as_ref()?,
        None => return None,
    };
    let mut client = OAuthClientConfig::new(client_id, redirect);
    client.client_secret = endpoint.client_secret.clone();
    Some(client)
}
