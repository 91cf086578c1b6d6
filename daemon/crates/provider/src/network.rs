//! The proxy and the CA certificates that an environment chooses for HTTP requests.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use cxagent_os::Env;
use reqwest::{Client, ClientBuilder, NoProxy, Proxy, Url};
use rustls::pki_types::CertificateDer;

use crate::address::is_loopback;
use crate::{certificates, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How HTTP requests leave this machine. It has no `Debug`, because a proxy's URL may hold a password.
#[derive(Clone, Default, PartialEq)]
pub struct Network {
    http_proxy: Option<String>,
    https_proxy: Option<String>,
    no_proxy: Option<String>,
    cert_file: Option<PathBuf>,
    cert_dirs: Vec<PathBuf>,
}

impl Network {
    /// Each variable comes from `env`, or else from the daemon's environment.
    pub fn of(env: &Env) -> Self {
        let proxy = |name| {
            let url = proxy_variable(env, name).or_else(|| proxy_variable(env, "all_proxy"))?;
            // GNOME writes this scheme, which the library would ignore and so go round the proxy.
            Some(match url.strip_prefix("socks://") {
                Some(address) => format!("socks5h://{address}"),
                None => url,
            })
        };
        let paths = |name| env.lookup(name).filter(|paths| !paths.is_empty());
        // A relative path starts where the client is, and the daemon is in `/`.
        let folder = Path::new(env.get("PWD").unwrap_or("/"));
        let cert_dirs = paths("SSL_CERT_DIR").unwrap_or_default();
        let cert_dirs = cert_dirs.split(':').filter(|dir| !dir.is_empty());
        Self {
            http_proxy: proxy("http_proxy"),
            https_proxy: proxy("https_proxy"),
            no_proxy: proxy_variable(env, "no_proxy"),
            cert_file: paths("SSL_CERT_FILE").map(|file| folder.join(file)),
            cert_dirs: cert_dirs.map(|dir| folder.join(dir)).collect(),
        }
    }

    pub fn without_proxy(self) -> Self {
        Self { http_proxy: None, https_proxy: None, no_proxy: None, ..self }
    }

    /// The settings for reaching `url`. Loopback is never reached through a proxy.
    pub fn towards(self, url: &Url) -> Self {
        if is_loopback(url) { self.without_proxy() } else { self }
    }

    /// The URL of the proxy for `https`, or else for `http`. It may hold a password.
    pub fn proxy(&self, uses_tls: bool) -> Option<&str> {
        if uses_tls { self.https_proxy.as_deref() } else { self.http_proxy.as_deref() }
    }

    pub fn no_proxy(&self) -> &str {
        self.no_proxy.as_deref().unwrap_or_default()
    }

    pub fn has_proxy_for(&self, url: &Url) -> bool {
        self.proxy(url.scheme() == "https").is_some()
    }

    pub fn client_builder(&self, uses_tls: bool) -> Result<ClientBuilder> {
        let uses_tls =
            uses_tls || self.http_proxy.as_ref().is_some_and(|url| url.starts_with("https:"));
        let mut builder = common_client_builder().no_proxy();
        let exempt = self.no_proxy.as_deref().and_then(NoProxy::from_string);
        // The library's error would quote the URL, and with it any password.
        if let Some(url) = &self.http_proxy {
            let proxy = Proxy::http(url).ok().context("http_proxy or all_proxy is no URL")?;
            builder = builder.proxy(proxy.no_proxy(exempt.clone()));
        }
        if let Some(url) = &self.https_proxy {
            let proxy = Proxy::https(url).ok().context("https_proxy or all_proxy is no URL")?;
            builder = builder.proxy(proxy.no_proxy(exempt));
        }
        // Loading the system's certificates is slow, and fails where there are none.
        if !uses_tls {
            return Ok(builder.tls_certs_only([]));
        }
        Ok(builder.tls_backend_preconfigured(tls::trusting(self.certificates()?)?))
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        if self.cert_file.is_none() && self.cert_dirs.is_empty() {
            return certificates::of_system();
        }
        certificates::at(self.cert_file.as_deref(), &self.cert_dirs)
    }
}

/// Applies the settings that all of the daemon's HTTP clients have in common.
fn common_client_builder() -> ClientBuilder {
    // This fails only when a provider is installed already.
    tls::crypto().install_default().ok();
    Client::builder()
        .user_agent(concat!("cxagent/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .referer(false)
}

/// Reads a variable whose name may be in either case. An empty value in `env` hides the daemon's.
fn proxy_variable(env: &Env, lowercase: &str) -> Option<String> {
    let uppercase = lowercase.to_uppercase();
    let names = [lowercase, uppercase.as_str()];
    let mut values: Vec<_> =
        names.iter().filter_map(|name| env.get(name)).map(String::from).collect();
    if values.is_empty() {
        values = names.iter().filter_map(|name| env.lookup(name)).collect();
    }
    values.into_iter().find(|value| !value.is_empty())
}
