//! A TLS server in front of the scripted model. It is also a proxy, which takes every connection
//! itself, so a test can use the real name of a service and still stay on loopback.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::*;

pub struct Front {
    /// Such as `127.0.0.1:4321`.
    pub address: String,
    /// The certificate that a client must trust.
    pub trusted: PathBuf,
    _server: Runtime,
    _folder: TempDir,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Signer {
    Ca,
    Itself,
}

impl Front {
    /// `names` is the certificate's `subjectAltName`, as in `DNS:example.test,IP:127.0.0.1`.
    pub fn start(model: &Model, names: &str, signer: Signer) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path();
        let names = format!("-addext subjectAltName={names}");
        let trusted = if signer == Signer::Ca {
            make_certificate(path, "ca", "");
            let signing = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
            make_certificate(path, "server", &format!("{names} {signing}"));
            path.join("ca.pem")
        } else {
            make_certificate(path, "server", &names);
            path.join("server.pem")
        };
        let certificate = CertificateDer::from_pem_file(path.join("server.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(path.join("server.key")).unwrap();
        #[allow(deprecated, reason = "the daemon uses this one too")]
        let crypto = tokio_rustls::rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(Arc::new(crypto));
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls =
            TlsAcceptor::from(Arc::new(config.with_single_cert(vec![certificate], key).unwrap()));

        let server = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = server.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let model = model.url.replace("http://", "");
        server.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(client, tls.clone(), model.clone()));
            }
        });
        Self { address, trusted, _server: server, _folder: folder }
    }
}

/// A daemon, not yet started, all of whose HTTPS requests end at its scripted model.
pub fn daemon_behind_front(hosts: &[&str]) -> (Daemon, Front) {
    let daemon = Daemon::prepare();
    let names: Vec<_> = hosts.iter().map(|host| format!("DNS:{host}")).collect();
    let front = Front::start(&daemon.model, &names.join(","), Signer::Ca);
    let daemon = daemon
        .with_env("https_proxy", format!("http://{}", front.address))
        .with_env("SSL_CERT_FILE", &front.trusted);
    (daemon, front)
}

fn make_certificate(folder: &Path, name: &str, more: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
         -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
    );
    let mut openssl = Command::new("openssl");
    let made = openssl.args(arguments.split_whitespace()).current_dir(folder).output().unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
}

async fn serve(mut client: TcpStream, tls: TlsAcceptor, model: String) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut first = [0];
    client.peek(&mut first).await?;
    match first[0] {
        b'C' => accept_tunnel(&mut client).await?,
        5 => accept_socks(&mut client).await?,
        _ => {}
    }
    let mut client = tls.accept(client).await?;
    copy_bidirectional(&mut client, &mut TcpStream::connect(model).await?).await?;
    Ok(())
}

async fn accept_tunnel(client: &mut TcpStream) -> io::Result<()> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(client.read_u8().await?);
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await
}

/// Speaks SOCKS 5 without a login, to a client that names its target by a host name.
async fn accept_socks(client: &mut TcpStream) -> io::Result<()> {
    let [_version, methods] = client.read_u16().await?.to_be_bytes();
    client.read_exact(&mut vec![0; methods.into()]).await?;
    client.write_all(&[5, 0]).await?;
    let mut head = [0; 5];
    client.read_exact(&mut head).await?;
    let mut name_and_port = vec![0; usize::from(head[4]) + 2];
    client.read_exact(&mut name_and_port).await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await
}
