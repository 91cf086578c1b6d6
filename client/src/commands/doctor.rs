//! `cxagent doctor`.

use anyhow::Result;
use cxagent_protocol::{Check, CheckResult, RunDoctor};

use crate::daemon::{Daemon, DaemonClient};
use crate::exit::Exit;
use crate::output::{self, BOLD, DIM, GREEN, Line, RED, YELLOW};
use crate::{input, render};

/// Check the daemon, the config, each provider, the MCP servers and the sandbox, and say how to fix what fails
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent doctor --json | jq '.[].result'")]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Instead, repair a damaged database: save what is whole, and keep the damaged file
    #[arg(long, conflicts_with = "json")]
    repair: bool,
}

impl Doctor {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        if self.repair {
            return super::backup::repair(daemon).await;
        }
        let (checks, exit_on_failure) = match daemon.connect().await {
            Ok(client) => {
                if output::has_status_line() {
                    output::status(&Line::new(DIM, "Asking each provider for a tool call…"));
                }
                let cwd = if daemon.is_remote() { None } else { input::folder(None).ok() };
                let mut checks =
                    client.call(RunDoctor { cwd, env: client.environment() }).await?.checks;
                checks.insert(0, reached(&client));
                (checks, Exit::Failed)
            }
            Err(error) => (vec![unreached(&error)], Exit::NoDaemon),
        };
        if self.json {
            output::json(&checks)?;
        } else {
            output::print(checks.iter().flat_map(describe))?;
        }
        let has_failed = checks.iter().any(|check| check.result == CheckResult::Failed);
        Ok(if has_failed { exit_on_failure } else { Exit::Success })
    }
}

fn reached(client: &DaemonClient) -> Check {
    let info = &client.info;
    let fix = client.other_build();
    let result = if fix.is_some() { CheckResult::Warning } else { CheckResult::Ok };
    let detail =
        format!("version {}, pid {}, on {}", info.version, info.pid, client.socket.display());
    Check { name: "daemon".into(), result, detail, fix }
}

fn unreached(error: &anyhow::Error) -> Check {
    Check {
        name: "daemon".into(),
        result: CheckResult::Failed,
        detail: format!("{error:#}"),
        fix: Some("see `cxagent daemon logs`, or run `cxagentd` in the foreground".into()),
    }
}

fn describe(check: &Check) -> Vec<Line> {
    let mark = match check.result {
        CheckResult::Ok => Line::new(GREEN, "ok       "),
        CheckResult::Warning => Line::new(YELLOW, "warning  "),
        CheckResult::Unknown => Line::new(YELLOW, "unknown  "),
        CheckResult::Failed => Line::new(RED, "failed   "),
    };
    let margin = Line::from(" ".repeat(mark.width()));
    let mut lines = render::labelled(BOLD, &format!("{}: ", check.name), &check.detail);
    lines.extend(check.fix.iter().flat_map(|fix| render::labelled(DIM, "fix: ", fix)));
    let margins = std::iter::once(mark).chain(std::iter::repeat(margin));
    margins.zip(lines).map(|(margin, line)| margin.join(line)).collect()
}
