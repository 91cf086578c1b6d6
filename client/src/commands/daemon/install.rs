//! `cxagent daemon install`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use directories::BaseDirs;

use crate::daemon::{self, Daemon};
use crate::exit::Exit;
use crate::output;

const SERVICE: &str = include_str!("../../../systemd/cxagent.service");
const SOCKET: &str = include_str!("../../../systemd/cxagent.socket");

const NEXT_STEPS: &str = "\
To hand the daemon over to systemd:
  cxagent daemon stop --when-idle
  systemctl --user daemon-reload
  systemctl --user enable --now cxagent.socket";

/// Write systemd user units that start the daemon on the first connection
#[derive(clap::Args)]
pub struct Install {
    /// Replace units that differ
    #[arg(long)]
    force: bool,
}

impl Install {
    pub fn execute(self, daemon: &Daemon) -> Result<()> {
        let home = BaseDirs::new().context("there is no home directory; set HOME")?;
        let folder = home.config_dir().join("systemd/user");
        let units = [
            ("cxagent.service", with_setting(SERVICE, "ExecStart=", &command_line(daemon)?)),
            (
                "cxagent.socket",
                with_setting(SOCKET, "ListenStream=", &escape(&daemon.paths.socket)?),
            ),
        ];
        let units = units.map(|(name, text)| (folder.join(name), text));
        for (path, text) in &units {
            if !self.force && fs::read(path).is_ok_and(|present| present != text.as_bytes()) {
                let path = path.display();
                return Err(Exit::Usage.because(format!("{path} differs; --force replaces it")));
            }
        }
        for (path, text) in &units {
            fs::create_dir_all(&folder)
                .and_then(|()| fs::write(path, text))
                .with_context(|| format!("can't write {}", path.display()))?;
            output::note(format!("Wrote {}", path.display()));
        }
        for line in NEXT_STEPS.lines() {
            output::note(line);
        }
        Ok(())
    }
}

fn with_setting(unit: &str, key: &str, value: &str) -> String {
    let line = |line: &str| {
        if line.starts_with(key) { format!("{key}{value}\n") } else { format!("{line}\n") }
    };
    unit.lines().map(line).collect()
}

fn command_line(daemon: &Daemon) -> Result<String> {
    let words = std::iter::once(daemon::program()?).chain(daemon.flags());
    let quote = |word: &Path| -> Result<String> {
        Ok(format!("\"{}\"", escape(word)?.replace('\\', "\\\\").replace('"', "\\\"")))
    };
    // The colon keeps systemd from expanding a `$` in a path.
    Ok(format!(":{}", words.map(|word| quote(&word)).collect::<Result<Vec<_>>>()?.join(" ")))
}

fn escape(path: &Path) -> Result<String> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    let text = text.with_context(|| format!("a unit can't hold the path {path:?}; rename it"))?;
    Ok(text.replace('%', "%%"))
}
