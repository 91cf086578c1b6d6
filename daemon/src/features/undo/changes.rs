//! `session/changes`, which gives the net change of a session, a turn or a run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{Error, Result, Selection, SessionHandle, Version};
use cxagent_permission::{Visibility, holds_secret};
use cxagent_protocol::repository::repository_root;
use cxagent_protocol::{ChangedFile, Changes, FileStatus, GetChanges, MAX_LINE_BYTES, code};
use cxagent_provider::Keys;

use super::disk;
use super::patch::{Patch, Side};
use super::plan::{self, Chain};
use crate::daemon::Daemon;
use crate::features::files::edit::utf16;
use crate::features::files::file;
use crate::order::hold_order;

/// A page ends with the file that takes it past this size.
const PAGE_BYTES: usize = 1024 * 1024;
/// One file's entry must leave room in a reply for the rest of its page.
const MAX_ENTRY_BYTES: usize = MAX_LINE_BYTES - 2 * PAGE_BYTES;

const IS_HIDDEN: &str = "it is a secret or denied file";
const IS_UNKEPT: &str = "no copy of it was kept";
const HOLDS_KEY: &str = "it holds an API key";
const IS_OUTSIDE: &str = "it is outside the project";
const IS_TOO_LARGE: &str = "its diff is too large";

pub async fn changes(daemon: Arc<Daemon>, request: GetChanges) -> Result<Changes> {
    let session = daemon.open_top_level(&request.session_id)?;
    let agent = AgentContext::outside_turn(daemon.core.clone(), session);
    hold_order(gather(&agent, &request)).await
}

async fn gather(agent: &AgentContext, request: &GetChanges) -> Result<Changes> {
    let session = &agent.session;
    let cwd = session.cwd();
    let named = request.path.as_ref().map(|path| disk::resolve(&cwd, path)).transpose()?;
    agent.core.recorder.collect(session).await?;
    let (mut shown, to_undo) = select(session, request)?;
    if let Some(named) = &named {
        shown.changes.retain(|recorded| recorded.change.path.starts_with(named));
    }
    // The contents are read from the database.
    session.committed().await?;

    let describer = Describer {
        session,
        root: repository_root(&cwd).unwrap_or(&cwd).into(),
        visibility: Visibility::new(agent.policy()?).map_err(Error::internal)?,
        keys: agent.core.providers.keys(&agent.config().providers, &agent.env),
    };
    let undoing = plan::backward(&to_undo.changes);
    let mut net = plan::forward(&shown.changes);
    net.retain(|_, chain| {
        (chain.start().is_file() || chain.end().is_file()) && !chain.start().is_like(chain.end())
    });

    let mut page = Changes { root: lossy(&describer.root), ..Changes::default() };
    let mut bytes = 0;
    for (position, (path, chain)) in
        net.iter().enumerate().skip(request.offset.unwrap_or(0) as usize)
    {
        if bytes >= PAGE_BYTES {
            page.next_offset = Some(position as u64);
            break;
        }
        let mut file = describer.describe(path, chain, named.as_deref() == Some(path))?;
        file.conflict = is_conflict(path, undoing.get(path).unwrap_or(chain))?;
        bytes += fit(&mut file)?;
        page.files.push(file);
    }
    page.remarks = shown.remarks.clone();
    Ok(page)
}

/// The changes to show, and those that a rewind of them would undo.
fn select(session: &SessionHandle, request: &GetChanges) -> Result<(Selection, Selection)> {
    let state = session.state();
    Ok(match (&request.turn_id, &request.run_id) {
        (None, None) => (state.all_changes(), state.all_changes()),
        (Some(turn), None) => (state.changes_of_turn(turn)?, state.changes_since(turn)?),
        (None, Some(run)) => (state.changes_of_run(run)?, state.changes_of_run(run)?),
        (Some(_), Some(_)) => {
            return Err(Error::invalid("both a turn and a run are named; choose one"));
        }
    })
}

fn is_conflict(path: &Path, undoing: &Chain) -> Result<bool> {
    if matches!(undoing.start(), Version::Unkept { .. }) || undoing.start().is_like(undoing.end()) {
        return Ok(false);
    }
    let now = disk::version_at(path).map_err(|error| {
        Error::new(code::STORAGE, format!("can't read {}: {error}", path.display()))
    })?;
    Ok(undoing.follow(&now).is_none())
}

/// Drops what makes an entry too large for a reply, and returns its size.
fn fit(file: &mut ChangedFile) -> Result<usize> {
    let size = |file: &ChangedFile| {
        serde_json::to_vec(file).map(|json| json.len()).map_err(Error::internal)
    };
    let whole = size(file)?;
    if whole <= MAX_ENTRY_BYTES {
        return Ok(whole);
    }
    file.before = None;
    file.after = None;
    if size(file)? > MAX_ENTRY_BYTES {
        file.diff.clear();
        file.caveat = Some(IS_TOO_LARGE.into());
    }
    size(file)
}

fn lossy(path: &Path) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}

struct Describer<'a> {
    session: &'a SessionHandle,
    root: PathBuf,
    visibility: Visibility,
    keys: Keys,
}

/// What a diff can show of a version.
enum Content {
    NoFile,
    Known(Side),
    Unkept,
}

impl Content {
    fn side(&self) -> Option<&Side> {
        match self {
            Self::Known(side) => Some(side),
            Self::NoFile | Self::Unkept => None,
        }
    }
}

impl Describer<'_> {
    fn describe(&self, path: &Path, chain: &Chain, with_texts: bool) -> Result<ChangedFile> {
        let status = match (chain.start().is_file(), chain.end().is_file()) {
            (false, _) => FileStatus::Added,
            (true, true) => FileStatus::Modified,
            (true, false) => FileStatus::Removed,
        };
        let mut file = ChangedFile {
            path: lossy(path),
            status,
            uncertain: chain.is_uncertain,
            ..ChangedFile::default()
        };
        let contents = [self.content(path, chain.start())?, self.content(path, chain.end())?];
        let [old, new] = contents.each_ref().map(Content::side);
        let sides = || old.into_iter().chain(new);
        if self.visibility.hides(path) || sides().any(|side| holds_secret(path, &side.content)) {
            return Ok(ChangedFile { caveat: Some(IS_HIDDEN.into()), ..file });
        }
        if contents.iter().any(|content| matches!(content, Content::Unkept)) {
            return Ok(ChangedFile { caveat: Some(IS_UNKEPT.into()), ..file });
        }

        let name = path.strip_prefix(&self.root).unwrap_or_else(|_| {
            file.caveat = Some(IS_OUTSIDE.into());
            path.strip_prefix("/").unwrap_or(path)
        });
        let patch = Patch::new(name, old, new).map_err(Error::internal)?;
        // A key can't be taken out of a binary patch.
        if patch.is_binary && sides().any(|side| self.holds_key(&side.content)) {
            return Ok(ChangedFile { caveat: Some(HOLDS_KEY.into()), ..file });
        }
        if self.keys.occur_in(&patch.text) {
            file.caveat = Some(HOLDS_KEY.into());
        }
        file.diff = self.without_keys(patch.text);
        file.lines_added = patch.lines_added;
        file.lines_removed = patch.lines_removed;
        if with_texts {
            file.before = old.and_then(Side::text).map(|text| self.without_keys(text.into()));
            file.after = new.and_then(Side::text).map(|text| self.without_keys(text.into()));
        }
        Ok(file)
    }

    fn content(&self, path: &Path, version: &Version) -> Result<Content> {
        Ok(match version {
            Version::Absent | Version::Folder { .. } => Content::NoFile,
            Version::Unkept { .. } => Content::Unkept,
            Version::Link { target } => Content::Known(Side::link(target)),
            Version::File { digest, mode } if self.session.has_blob(digest)? => {
                Content::Known(Side::file(self.session.blob(digest)?, *mode))
            }
            // The first release didn't store what an edit wrote, but the file may still have it.
            Version::File { mode, .. } => match file::open(path).and_then(|file| file::load(&file))
            {
                Ok(content) if Version::file(&content, None).has_content_of(version) => {
                    Content::Known(Side::file(content, *mode))
                }
                _ => Content::Unkept,
            },
        })
    }

    fn holds_key(&self, content: &[u8]) -> bool {
        let content = utf16::to_utf8(content).unwrap_or(content.into());
        self.keys.occur_in(&String::from_utf8_lossy(&content))
    }

    fn without_keys(&self, mut text: String) -> String {
        self.keys.hide(&mut text);
        text
    }
}
