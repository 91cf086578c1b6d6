//! `cxagent daemon logs`.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::daemon::Daemon;
use crate::output;

const POLL: Duration = Duration::from_millis(200);

/// Print the end of the daemon's log
#[derive(clap::Args)]
pub struct Logs {
    /// How many lines
    #[arg(long, short = 'n', value_name = "N", default_value_t = 100)]
    lines: usize,
    /// Keep printing what is added
    #[arg(long, short)]
    follow: bool,
}

impl Logs {
    pub async fn execute(self, daemon: &Daemon) -> Result<()> {
        let path = daemon.paths.log_file();
        let mut file = File::open(&path).with_context(|| {
            format!("can't read {}, which the daemon writes once it has started", path.display())
        })?;
        let mut unfinished = Vec::new();
        let text = new_lines(&mut file, &mut unfinished)?;
        let last_break = text.rmatch_indices('\n').nth(self.lines);
        output::text(&text[last_break.map_or(0, |(index, _)| index + 1)..])?;
        if !self.follow {
            return Ok(());
        }
        output::exit_when_stdout_closes();
        loop {
            tokio::time::sleep(POLL).await;
            // Rotation puts a new file at the path. The old one is read to its end first.
            let newest = File::open(&path);
            output::text(&new_lines(&mut file, &mut unfinished)?)?;
            if let Ok(newest) = newest
                && newest.metadata()?.ino() != file.metadata()?.ino()
            {
                file = newest;
            }
        }
    }
}

fn new_lines(file: &mut File, unfinished: &mut Vec<u8>) -> Result<String> {
    file.read_to_end(unfinished).context("can't read the log")?;
    let end = unfinished.iter().rposition(|byte| *byte == b'\n').map_or(0, |index| index + 1);
    Ok(String::from_utf8_lossy(unfinished.drain(..end).as_slice()).into_owned())
}
