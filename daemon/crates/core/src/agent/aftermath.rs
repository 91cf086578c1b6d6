//! Runs the hooks that follow a call, and keeps the model abreast of the files that they change.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cxagent_protocol::Hook;
use nix::fcntl::OFlag;
use tokio::task::spawn_blocking;

use super::hooks::{CallInfo, HookEvent};
use super::runner::ToolRunner;
use crate::lines::Diff;
use crate::session::{Error, Result, content_hash};
use crate::tool::{ToolEffect, ToolResult};

const MAX_FILE_BYTES: u64 = 10 * 1024 * 1024;
const MAX_DIFF_BYTES: usize = 4000;
const DIFF_TIME_LIMIT: Duration = Duration::from_millis(200);

/// Files as they were before some hooks ran.
pub(super) struct Originals(Vec<Original>);

struct Original {
    path: PathBuf,
    content: Vec<u8>,
    /// Whether the model knows this very content.
    is_seen: bool,
}

/// A file that a hook has changed, as a formatter does.
pub(super) struct Reworked {
    pub path: PathBuf,
    /// If the model knew the old content, this is the hash of the new one. The model may then go on
    /// as if it had read the file again.
    pub seen_hash: Option<String>,
    pub report: String,
}

impl ToolRunner {
    /// Returns the result as the handlers leave it.
    pub(super) async fn run_after_hooks(
        &self,
        parts: Vec<CallInfo>,
        mut result: ToolResult,
        duration: Duration,
    ) -> Result<ToolResult> {
        let handlers = self.handlers_of(Hook::ToolAfter);
        if handlers.is_empty() {
            return Ok(result);
        }
        let originals = Originals::read(edited_files(&result)).await?;
        let mut output = result.text.clone();
        let mut additions = Vec::new();
        for call in parts {
            for handler in &handlers {
                let event = HookEvent::ToolAfter {
                    call: call.clone(),
                    ok: !result.is_error,
                    output: output.clone(),
                    exit_code: result.exit_code,
                    duration_ms: duration.as_millis().try_into().unwrap_or(u64::MAX),
                };
                let answer = self.run_handler(*handler, &event).await?;
                output = answer.output.unwrap_or(output);
                additions.extend(answer.block);
                additions.extend(answer.context);
            }
        }
        // A plugin may parse the result of its call, so only the model's results are changed.
        if !self.is_for_model() {
            return Ok(result);
        }
        for Reworked { path, seen_hash, mut report } in originals.compare(self).await? {
            if let Some(content_hash) = seen_hash {
                result.effects.push(ToolEffect::FileSeen { path, content_hash });
            }
            self.workspace.keys.hide(&mut report);
            additions.push(report);
        }
        result.text = output;
        Ok(result.with_additions(additions))
    }
}

/// Gives the files that a call wrote, each with its hash if the model knows all of it.
fn edited_files(result: &ToolResult) -> Vec<(PathBuf, Option<String>)> {
    let hash_of = |changed: &Path| {
        result.effects.iter().find_map(|effect| match effect {
            ToolEffect::FileSeen { path, content_hash } if path == changed => {
                Some(content_hash.clone())
            }
            _ => None,
        })
    };
    let mut files = Vec::new();
    for effect in &result.effects {
        if let ToolEffect::FileChanged { path, .. } = effect {
            files.push((path.clone(), hash_of(path)));
        }
    }
    files
}

impl Originals {
    /// Takes each file with the hash of what the model has seen of it.
    pub async fn read(files: Vec<(PathBuf, Option<String>)>) -> Result<Self> {
        if files.is_empty() {
            return Ok(Self(Vec::new()));
        }
        let reading = spawn_blocking(move || {
            let mut originals = Vec::new();
            for (path, seen_hash) in files {
                if let Some(content) = read_in_place(&path) {
                    let is_seen = seen_hash == Some(content_hash(&content));
                    originals.push(Original { path, content, is_seen });
                }
            }
            Self(originals)
        });
        reading.await.map_err(Error::internal)
    }

    pub async fn compare(self, runner: &ToolRunner) -> Result<Vec<Reworked>> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        let cwd = runner.workspace.cwd.clone();
        let comparing = spawn_blocking(move || {
            self.0.into_iter().filter_map(|original| original.compare(&cwd)).collect()
        });
        comparing.await.map_err(Error::internal)
    }
}

impl Original {
    fn compare(self, cwd: &Path) -> Option<Reworked> {
        let Self { path, content: old, is_seen } = self;
        let new = read_in_place(&path).filter(|new| *new != old)?;
        let name = path.strip_prefix(cwd).unwrap_or(&path).display();
        let mut report =
            format!("A hook has changed {name}. Read it before you replace text in it.");
        // The lines of a file that the model has not read may be none of its business.
        if is_seen && let (Ok(old), Ok(new)) = (str::from_utf8(&old), str::from_utf8(&new)) {
            let diff = Diff::until(Instant::now() + DIFF_TIME_LIMIT, old, new, 1);
            if let Some(diff) = diff.unified_within(MAX_DIFF_BYTES) {
                report = format!("A hook has changed {name}. Base further edits on this:\n{diff}");
            }
        }
        let seen_hash = if is_seen { Some(content_hash(&new)) } else { None };
        Some(Reworked { path, seen_hash, report })
    }
}

/// Reads the file at a real path. A hook in the sandbox could have put a link to any file there.
fn read_in_place(path: &Path) -> Option<Vec<u8>> {
    let file = File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path).ok()?;
    let opened = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
    let metadata = file.metadata().ok()?;
    if opened != path || !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return None;
    }
    let mut content = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut content).ok()?;
    Some(content)
}
