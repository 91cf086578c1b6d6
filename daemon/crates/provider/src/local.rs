//! A model server that the daemon runs itself, from an instance's `command`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use cxagent_os::{Env, Launch, Supervised};

use crate::config::ProviderConfig;
use crate::connection::Connection;
use crate::discover::{self, Health};
use crate::error::{Failure, Outage, ProviderError, one_line};
use crate::template::Template;

/// A large model takes minutes to load.
const START_TIMEOUT: Duration = Duration::from_secs(600);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const LOG_TAIL_BYTES: u64 = 400;

pub struct LocalServer {
    state_dir: PathBuf,
    /// A session that gives up waiting leaves the server here, loading, for the next one.
    running: tokio::sync::Mutex<Option<ServerProcess>>,
}

struct ServerProcess {
    process: Supervised,
    instance: String,
    argv: Vec<String>,
    env: BTreeMap<String, String>,
    log: PathBuf,
    /// When the server was started, until it has answered.
    loading_since: Option<Instant>,
}

impl LocalServer {
    pub fn new(state_dir: &Path) -> Self {
        Self { state_dir: state_dir.into(), running: Default::default() }
    }

    /// Starts the server if nothing answers, and waits until it is ready. Returns whether it
    /// is new.
    pub async fn ensure(&self, connection: &Connection, env: &Env) -> Result<bool, ProviderError> {
        let config = &connection.target.config;
        let Some(argv) = &config.command else { return Ok(false) };
        self.start_if_down(argv, connection, env).await.map_err(|error| {
            let cause =
                one_line(&connection.hide_secrets(&format!("its server did not start: {error:#}")));
            let fix = format!(
                "Check providers.{0}.command and providers.{0}.baseUrl.",
                config.instance_name()
            );
            let mut error = ProviderError::new(Failure::Config, config, &cause, &fix);
            error.outage = Some(Outage::Lasting);
            error
        })
    }

    pub async fn stop(&self) {
        if let Some(running) = self.running.lock().await.take() {
            running.stop().await;
        }
    }

    async fn start_if_down(
        &self,
        argv: &[String],
        connection: &Connection,
        env: &Env,
    ) -> Result<bool> {
        let config = &connection.target.config;
        let mut current = self.running.lock().await;
        let was_edited = |running: &mut ServerProcess| {
            running.instance == config.instance_name()
                && (running.argv != argv || running.env != config.env)
        };
        if let Some(outdated) = current.take_if(was_edited) {
            outdated.stop().await;
        }
        let is_alive = current.as_ref().is_some_and(|running| running.process.exit().is_none());
        if !is_alive {
            if discover::health(connection).await != Health::Down {
                return Ok(false);
            }
            *current = Some(ServerProcess::start(argv, config, env, &self.state_dir).await?);
        }
        let Some(running) = current.as_mut() else { return Ok(false) };
        if running.loading_since.is_none() {
            return Ok(false);
        }
        if let Err(error) = running.wait_until_ready(connection).await {
            *current = None;
            return Err(error);
        }
        Ok(true)
    }
}

impl ServerProcess {
    async fn start(
        argv: &[String],
        config: &ProviderConfig,
        client_env: &Env,
        state_dir: &Path,
    ) -> Result<Self> {
        let name =
            config.instance_name().replace(|character: char| !character.is_alphanumeric(), "-");
        let log = state_dir.join(format!("server-{name}.log"));
        let mut options = fs::OpenOptions::new();
        let output = options.write(true).create(true).truncate(true).mode(0o600).open(&log);
        let output = output.with_context(|| format!("cannot write {}", log.display()))?;
        // All clients share the server, so it gets only those of a client's variables that `env` names.
        let mut env = Env::of_daemon();
        for (name, value) in &config.env {
            let template = Template(value.clone());
            match template.expand(client_env) {
                Ok(value) => env = env.with(name, &value),
                Err(variable) => {
                    bail!("the variable {variable}, which env.{name} uses, is not set")
                }
            }
        }
        let stdout = Some(output.try_clone()?.into());
        let stderr = Some(output.into());
        let process =
            Supervised::spawn(Launch { stdout, stderr, ..Launch::new(argv.into(), env) }).await?;
        tracing::info!(
            "started the server of provider {} as process {}",
            config.name,
            process.pid()
        );
        Ok(Self {
            process,
            instance: config.instance_name().into(),
            argv: argv.into(),
            env: config.env.clone(),
            log,
            loading_since: Some(Instant::now()),
        })
    }

    async fn wait_until_ready(&mut self, connection: &Connection) -> Result<()> {
        let start_timeout = connection.target.config.idle_timeout.unwrap_or(START_TIMEOUT);
        while discover::health(connection).await != Health::Up {
            // A launcher script may leave the server running behind it.
            let problem = if let Some(exit) = self.process.exit()
                && (!exit.status.success() || !exit.left_running)
            {
                format!("it ended with {}", exit.status)
            } else if self.loading_since.is_some_and(|since| since.elapsed() > start_timeout) {
                let origin = connection.target.address.origin();
                format!("nothing answered at {origin} in {start_timeout:?}")
            } else {
                tokio::time::sleep(POLL_INTERVAL).await;
                continue;
            };
            let tail = tail(&self.log).unwrap_or_else(|error| error.to_string());
            bail!("{problem}; {} ends with: {tail}", self.log.display());
        }
        self.loading_since = None;
        Ok(())
    }

    async fn stop(self) {
        self.process.stop();
        self.process.ended().await;
    }
}

fn tail(log: &Path) -> std::io::Result<String> {
    let mut file = File::open(log)?;
    let start = file.metadata()?.len().saturating_sub(LOG_TAIL_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(LOG_TAIL_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
