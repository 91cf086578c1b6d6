//! OpenAI's "Sign in with ChatGPT" for open-source apps: the login, its renewal and the logout.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::{SignedDuration, Timestamp};
use oauth2::{CsrfToken, PkceCodeChallenge, PkceCodeVerifier};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Response, Url};
use serde::Deserialize;
use url::form_urlencoded;
use uuid::Uuid;

use super::login_file::{Login, LoginFile, Stored};
use super::source::{Credential, is_near};
use crate::error::fault::Fault;
use crate::error::one_line;
use crate::http;
use crate::network::Network;

const AUTHORIZE_URL: &str = "https://auth.openai.com/api/accounts/authorize";
pub const TOKEN_URL: &str = "https://auth.openai.com/api/accounts/oauth/token";
const REVOKE_URL: &str = "https://auth.openai.com/api/accounts/oauth/revoke";
const RESOURCE: &str = "https://api.openai.com/v1";
/// A first login names this client, and the browser comes back with the id of a new one.
const UNREGISTERED_CLIENT: &str = "dynamic_agent_client";
const BASIC_SCOPES: &str = "openid profile email offline_access resource.invoke";
const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
const USUAL_LIFETIME_SECONDS: u32 = 3600;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// The user's ChatGPT account. One login serves every session.
#[derive(Clone)]
pub struct ChatGpt {
    file: LoginFile,
}

/// A login that waits for the browser.
pub struct PendingLogin {
    /// The login page, which the user opens in a browser.
    pub url: Url,
    pub state: String,
    client: Client,
    client_id: String,
    host_id: String,
    redirect_uri: String,
    verifier: PkceCodeVerifier,
}

/// Why there is no token for a request.
pub enum TokenError {
    /// OpenAI can't renew the token for now, and the login stands.
    Unavailable(Fault),
    NeedsLogin(anyhow::Error),
}

impl From<anyhow::Error> for TokenError {
    fn from(error: anyhow::Error) -> Self {
        Self::NeedsLogin(error)
    }
}

/// The answer to a request for tokens.
#[derive(Deserialize)]
struct Grant {
    access_token: String,
    refresh_token: Option<String>,
    expires_in: Option<u32>,
    scope: Option<String>,
}

impl ChatGpt {
    pub fn new(state_dir: &Path) -> Self {
        Self { file: LoginFile::new(state_dir) }
    }

    pub async fn begin_login(&self, redirect_uri: &str, network: &Network) -> Result<PendingLogin> {
        let client =
            network.client_builder(true)?.redirect(reqwest::redirect::Policy::none()).build()?;
        let lock = self.file.lock().await?;
        // A file that can't be read is no error here, since the new login replaces it.
        let mut stored = self.file.read().unwrap_or_default();
        let host_id =
            stored.host_id.get_or_insert_with(|| Uuid::new_v4().urn().to_string()).clone();
        self.file.write(&lock, &stored)?;

        let client_id = stored.login.map_or(UNREGISTERED_CLIENT.into(), |login| login.client_id);
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let state = CsrfToken::new_random().into_secret();
        let mut url = Url::parse(AUTHORIZE_URL)?;
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &client_id)
            .append_pair("redirect_uri", redirect_uri)
            .append_pair("scope", &format!("{BASIC_SCOPES} {PLAN_SCOPE}"))
            .append_pair("resource", RESOURCE)
            .append_pair("state", &state)
            .append_pair("nonce", CsrfToken::new_random().secret())
            .append_pair("code_challenge", challenge.as_str())
            .append_pair("code_challenge_method", "S256")
            .append_pair("ext_agent_host_id", &host_id);
        if client_id == UNREGISTERED_CLIENT {
            url.query_pairs_mut().append_pair("agent_name_hint", "cxagent");
        }
        let redirect_uri = redirect_uri.into();
        Ok(PendingLogin { url, state, client, client_id, host_id, redirect_uri, verifier })
    }

    /// Trades the code that the browser brought for tokens, and stores them.
    pub async fn finish_login(
        &self,
        pending: &PendingLogin,
        code: &str,
        issued_client_id: Option<String>,
    ) -> Result<()> {
        let client_id = issued_client_id.unwrap_or_else(|| pending.client_id.clone());
        ensure!(client_id != UNREGISTERED_CLIENT, "OpenAI did not register cxagent");
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("client_id", client_id.as_str()),
            ("redirect_uri", pending.redirect_uri.as_str()),
            ("code_verifier", pending.verifier.secret().as_str()),
            ("resource", RESOURCE),
        ];
        let grant = request_tokens(&pending.client, &form).await.map_err(describe)?;
        // An answer that names no scopes grants all that were asked for.
        let scopes = grant.scope.as_deref().unwrap_or(PLAN_SCOPE);
        ensure!(
            scopes.split(' ').any(|scope| scope == PLAN_SCOPE),
            "the account did not let cxagent use its plan; allow that on the login page"
        );
        let login = Login {
            client_id,
            expires_at: grant.end(),
            access_token: grant.access_token,
            refresh_token: grant.refresh_token.context("OpenAI gave no refresh token")?,
        };
        let stored = Stored { host_id: Some(pending.host_id.clone()), login: Some(login) };
        self.file.write(&self.file.lock().await?, &stored)
    }

    /// Deletes the tokens, and asks OpenAI to revoke them. It returns a warning if that fails.
    pub async fn log_out(&self, network: &Network) -> Result<Option<String>> {
        let lock = self.file.lock().await?;
        // A file that can't be read is emptied all the same.
        let mut stored = self.file.read().unwrap_or_default();
        let login = stored.login.take();
        self.file.write(&lock, &stored)?;
        drop(lock);
        let Some(login) = login else { return Ok(None) };
        Ok(revoke(&login, network).await.err().map(|error| {
            let cause = format!("{error:#}").replace(&login.refresh_token, "[hidden]");
            format!("the tokens are deleted, but not revoked: {cause}")
        }))
    }

    /// The stored tokens. A file that can't be read has none that a request could have used.
    pub(crate) fn secrets(&self) -> Vec<String> {
        match self.file.read().ok().and_then(|stored| stored.login) {
            Some(login) => vec![login.access_token, login.refresh_token],
            None => Vec::new(),
        }
    }

    /// The access token, renewed first if it is running out or is the `refused` one.
    pub(crate) async fn token(
        &self,
        client: &Client,
        refused: Option<&Credential>,
    ) -> Result<Credential, TokenError> {
        if let Some(token) = usable_token(&login_in(&self.file.read()?)?, refused)? {
            return Ok(token);
        }
        // A refresh token works only once, so a cancelled turn must not lose the next one.
        let renewal = tokio::spawn(self.clone().renew(client.clone(), refused.cloned()));
        renewal.await.context("the renewal of the login stopped")?
    }

    async fn renew(
        self,
        client: Client,
        refused: Option<Credential>,
    ) -> Result<Credential, TokenError> {
        let lock = self.file.lock().await?;
        let mut stored = self.file.read()?;
        let mut login = login_in(&stored)?;
        // Another request may have renewed it during the wait.
        if let Some(token) = usable_token(&login, refused.as_ref())? {
            return Ok(token);
        }
        let form = [
            ("grant_type", "refresh_token"),
            ("refresh_token", login.refresh_token.as_str()),
            ("client_id", login.client_id.as_str()),
            ("resource", RESOURCE),
        ];
        let grant = match request_tokens(&client, &form).await {
            Ok(grant) => grant,
            Err(fault) if is_refusal(&fault) => {
                return Err(describe(fault).context("the login to ChatGPT has ended").into());
            }
            Err(fault) => return Err(TokenError::Unavailable(fault)),
        };
        let token = Credential::key(&grant.access_token);
        login.expires_at = grant.end();
        login.access_token = grant.access_token;
        if let Some(next) = grant.refresh_token {
            login.refresh_token = next;
        }
        stored.login = Some(login);
        self.file.write(&lock, &stored)?;
        Ok(token?)
    }
}

impl Grant {
    fn end(&self) -> Timestamp {
        let seconds = self.expires_in.unwrap_or(USUAL_LIFETIME_SECONDS);
        Timestamp::now() + SignedDuration::from_secs(seconds.into())
    }
}

fn login_in(stored: &Stored) -> Result<Login> {
    stored.login.clone().context("you are not logged in to ChatGPT")
}

fn usable_token(login: &Login, refused: Option<&Credential>) -> Result<Option<Credential>> {
    let token = Credential::key(&login.access_token)?;
    Ok(if is_near(login.expires_at) || refused == Some(&token) { None } else { Some(token) })
}

async fn request_tokens(client: &Client, form: &[(&str, &str)]) -> Result<Grant, Fault> {
    let mut response = post(client, TOKEN_URL, form).await?;
    let mut answer = Vec::new();
    http::read_up_to(MAX_ANSWER_BYTES, &mut response, &mut answer).await?;
    // The parser's error is dropped, since it may quote a token.
    serde_json::from_slice(&answer).map_err(|_| Fault::Broken("the answer has no token".into()))
}

async fn revoke(login: &Login, network: &Network) -> Result<()> {
    let client =
        network.client_builder(true)?.redirect(reqwest::redirect::Policy::none()).build()?;
    let form = [
        ("token", login.refresh_token.as_str()),
        ("token_type_hint", "refresh_token"),
        ("client_id", login.client_id.as_str()),
    ];
    post(&client, REVOKE_URL, &form).await.map_err(describe)?;
    Ok(())
}

async fn post(client: &Client, url: &str, form: &[(&str, &str)]) -> Result<Response, Fault> {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    let request = client.post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    http::send(request.body(body).timeout(REQUEST_TIMEOUT), REQUEST_TIMEOUT).await
}

fn is_refusal(fault: &Fault) -> bool {
    matches!(fault, Fault::Reported(response) if matches!(response.status, Some(400 | 401 | 403)))
}

fn describe(fault: Fault) -> anyhow::Error {
    match fault {
        Fault::Reported(response) => anyhow!("OpenAI answered {}", one_line(&response.body)),
        other => other.into(),
    }
}
