//! The proxy that the session's own variables name. Its address and password stay in the daemon.

use anyhow::{Context, Result, bail, ensure};
use cxagent_permission::Endpoint;
use cxagent_provider::Network;
use http_body_util::Empty;
use hyper::body::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::upgrade::Upgraded;
use hyper::{Request, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

pub struct Upstream {
    uri: Uri,
    /// The value of `Proxy-Authorization`.
    pub login: Option<HeaderValue>,
}

impl Upstream {
    /// Gives the proxy for an endpoint, unless there is none or `no_proxy` exempts it.
    pub fn towards(
        endpoint: &Endpoint,
        is_tunnel: bool,
        network: &Network,
    ) -> Result<Option<Self>> {
        let Some(url) = network.proxy(is_tunnel) else { return Ok(None) };
        let target: Uri = format!("http://{endpoint}").parse()?;
        let exempting = Matcher::builder().all("http://proxy").no(network.no_proxy()).build();
        if exempting.intercept(&target).is_none() {
            return Ok(None);
        }
        // The matcher ignores a URL that it can't read, and to go direct instead could break a policy.
        let Some(proxy) = Matcher::builder().all(url).build().intercept(&target) else {
            bail!("the session's proxy variable is no URL");
        };
        ensure!(
            proxy.uri().scheme_str() == Some("http"),
            "the session's proxy must have an http:// URL to serve contained commands"
        );
        Ok(Some(Self { uri: proxy.uri().clone(), login: proxy.basic_auth().cloned() }))
    }

    pub async fn connect(&self) -> Result<TcpStream> {
        let host = self.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let connected = TcpStream::connect((host, self.uri.port_u16().unwrap_or(80))).await;
        connected.context("the session's proxy can't be reached")
    }

    /// Has the proxy, to which `stream` leads, open a tunnel.
    pub async fn tunnel(&self, stream: TcpStream, endpoint: &Endpoint) -> Result<Upgraded> {
        let target = endpoint.to_string();
        let mut request = Request::connect(&target).header(header::HOST, &target);
        if let Some(login) = &self.login {
            request = request.header(header::PROXY_AUTHORIZATION, login);
        }
        let request = request.body(Empty::<Bytes>::new())?;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let open = async move {
            let response = sender.send_request(request).await?;
            let status = response.status();
            ensure!(status.is_success(), "the session's proxy answered {status}");
            Ok(hyper::upgrade::on(response).await?)
        };
        let drive = async { Ok(connection.with_upgrades().await?) };
        let (tunnel, ()) = tokio::try_join!(open, drive)?;
        Ok(tunnel)
    }
}
