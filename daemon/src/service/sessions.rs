//! Making, describing, changing and removing sessions.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_protocol::*;
use serde_json::value::RawValue;

use super::mcp::OwnServers;
use super::settings::{keep_chosen_delegation, shown_settings};
use super::strictness::stricter_settings;
use super::worktrees::Kept;
use super::{Error, Result, Service, hold_order, retention};
use crate::permission::real_path;
use crate::session::{self, Doomed, Handle, Origin, new_id};

impl Service {
    pub async fn create(&self, mut request: CreateSession) -> Result<Session> {
        request.cwd = real_folder(&request.cwd)?;
        if request.kind == Some(SessionKind::Unknown) {
            return Err(Error::invalid("kind must be interactive, script or one-shot"));
        }
        let id = new_id();
        let origin = Origin { id: id.clone(), cwd: request.cwd.clone(), ..Origin::default() };
        let session = match request.worktree {
            Some(true) => hold_order(self.create_in_worktree(origin, &request)).await?,
            _ => self.find_or_make(origin, &request)?,
        };
        let is_new = *session.id == *id;
        if !is_new {
            self.require_as_strict(&session, request.settings)?;
        }
        let mut described = self.describe(&session).await?;
        described.created = Some(is_new);
        Ok(described)
    }

    /// A client that gets an existing session must not rely on a limit that doesn't hold.
    fn require_as_strict(&self, session: &Handle, asked: Settings) -> Result<()> {
        let asked = self.check_settings(asked, &session.cwd)?;
        let snapshot = self.host.config();
        let held = shown_settings(&snapshot.config, session.state().settings.clone());
        let stricter = stricter_settings(&asked, &held, &snapshot.config);
        if stricter.is_empty() {
            return Ok(());
        }
        let message = format!(
            "the name belongs to the session {}, which is less strict in {}; change that with \
             session/configure, send it in a prompt's overrides, or choose another name",
            session.id,
            stricter.join(", ")
        );
        let data = serde_json::json!({ "sessionId": *session.id, "settings": stricter });
        Err(Error::new(code::NAME_TAKEN, message).with_data(data))
    }

    pub(super) fn find_or_make(
        &self,
        origin: Origin,
        request: &CreateSession,
    ) -> Result<Arc<Handle>> {
        let make = || self.make_session(origin, request.clone());
        match &request.name {
            None => make(),
            Some(name) => self.sessions.with_name(name, |holder| match holder {
                None => make(),
                Some(holder) => as_asked_for(holder, name, request),
            }),
        }
    }

    fn make_session(&self, origin: Origin, request: CreateSession) -> Result<Arc<Handle>> {
        let CreateSession { name, kind, env, mcp, settings, .. } = request;
        let mcp = OwnServers::check(mcp)?;
        let settings = self.check_settings(settings, &origin.cwd)?;
        let provider = self.host.config().provider(settings.provider.as_deref()).ok();
        let usual = build!(Settings {
            provider: provider.as_ref().map(|provider| provider.name.clone()),
            edits: Some(EditMode::default()),
            delegation: Some(Delegation::default()),
            on_ask: Some(OnAsk::default()),
        });
        let chosen = session::updated(usual, settings);
        let settings = shown_settings(&self.host.config().config, chosen.clone());
        let env = env.map(super::settings::check_env).transpose()?;
        let context = Some(build!(ContextUse {
            window: provider.and_then(|provider| provider.context_window)
        }));
        let session = self
            .sessions
            .create(origin, build!(SessionUpdated { name, kind, settings, context }))?;
        keep_chosen_delegation(&mut session.edit()?, &chosen)?;
        if let Some(env) = env {
            session.edit()?.set_env(env)?;
        }
        mcp.give_to(session)
    }

    pub async fn get(&self, request: GetSession) -> Result<Session> {
        let session = self.sessions.describe(&self.sessions.resolve(&request.session_id)?).await?;
        Ok(self.complete(vec![session]).remove(0))
    }

    pub async fn describe(&self, session: &Handle) -> Result<Session> {
        Ok(self.complete(vec![session.describe().await?]).remove(0))
    }

    pub async fn list(&self, request: ListSessions) -> Result<SessionPage> {
        let after = request.cursor.map(|cursor| cursor.parse()).transpose();
        let after = after.map_err(|_| Error::invalid("cursor must be the nextCursor of a page"))?;
        // The folder may be gone, and its sessions are still listed.
        let cwd = request
            .cwd
            .map(|cwd| real_path(absolute(&cwd)?).map_err(|error| bad_folder(&cwd, error)))
            .transpose()?;
        let limit = request.limit.unwrap_or(100).clamp(1, 1000);
        let cwd = cwd.as_deref().map(Path::to_string_lossy);
        let mut rows = self.sessions.store().list(cwd.as_deref(), after, limit + 1)?;
        let has_more = rows.len() > limit as usize;
        rows.truncate(limit as usize);
        let next_cursor = rows.last().filter(|_| has_more).map(|row| row.cursor.to_string());
        let mut sessions = Vec::new();
        for row in &rows {
            sessions.push(self.sessions.describe_row(row).await);
        }
        // The row of a session at work is as old as its turn.
        sessions.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
        Ok(build!(SessionPage { sessions: self.complete(sessions), next_cursor }))
    }

    /// Fills in the fields that don't follow from a session's log.
    pub(super) fn complete(&self, mut sessions: Vec<Session>) -> Vec<Session> {
        let config = self.host.config().config.clone();
        // An unreadable store trusts nothing here. The next turn reports it.
        let look_up = self.host.folders.lookups().ok();
        let mut trust = HashMap::new();
        for session in &mut sessions {
            let stored = |cwd: &PathBuf| look_up.as_ref()?(cwd).ok()?.trusted;
            session.trusted = (session.settings.trust)
                .or_else(|| *trust.entry(session.cwd.clone()).or_insert_with_key(stored))
                .unwrap_or(false);
            session.expires_at = retention::expires_at(session, &config);
            session.settings = shown_settings(&config, std::mem::take(&mut session.settings));
            let has_had_turn = !session.title.is_empty() && session.turn_id.is_none();
            if has_had_turn && session.last_outcome.is_none() {
                // A damaged log is reported when it is loaded, and must not spoil a listing.
                session.last_outcome = self.sessions.read_last_outcome(session).unwrap_or(None);
            }
        }
        sessions
    }

    pub async fn configure(&self, request: ConfigureSession) -> Result<Session> {
        let ConfigureSession { session_id, name, cwd, env, mcp, settings, .. } = request;
        let session = self.open_top_level(&session_id)?;
        let mcp = OwnServers::check(mcp)?;
        let change = || {
            self.change(&session, name.clone(), cwd, env, settings)?;
            mcp.give_to(session.clone())
        };
        match name.as_deref() {
            None | Some("") => change()?,
            Some(name) => self.sessions.with_name(name, |holder| match holder {
                Some(holder) if holder.id != session.id => Err(name_taken(name, &holder)),
                _ => change(),
            })?,
        };
        self.describe(&session).await
    }

    pub async fn events(&self, request: ReadEvents) -> Result<EventPage<Box<RawValue>>> {
        self.sessions.events(&request).await
    }

    pub async fn close(self: &Arc<Self>, request: CloseSession) -> Result<Done> {
        self.shut(&*self.open_top_level(&request.session_id)?).await
    }

    pub async fn delete(self: &Arc<Self>, request: DeleteSession) -> Result<Deleted> {
        let id = self.sessions.resolve(&request.session_id)?;
        let loaded = self.open_top_level(&id);
        let doomed = self.sessions.doom(&id);
        let shut = match loaded {
            Ok(session) => self.shut(&session).await,
            Err(error) => Err(error),
        };
        // A damaged session can't be loaded, and on a full disk its closing can't be stored.
        if let Err(error) = shut
            && error.code != code::STORAGE
        {
            return Err(error);
        }
        let kept = self.erase(&[doomed], request.force == Some(true)).await?.pop();
        Ok(kept.map(Deleted::from).unwrap_or_default())
    }

    async fn shut(self: &Arc<Self>, session: &Handle) -> Result<Done> {
        let ending = {
            let mut edit = session.edit()?;
            let (_, ending) = edit.cancel(None)?;
            edit.set_automations(Vec::new())?;
            if !edit.is_closed {
                edit.emit(build!(SessionUpdated { status: Some(Status::Closed) }))?;
            }
            ending
        };
        tokio::join!(session.jobs().end_all(), self.extension.release(self, &session.id));
        if let Some(turn_id) = ending {
            session.ended(&turn_id).await?;
        }
        // The turn may have left a job behind as it ended.
        if session.state().is_closed {
            session.hold(None);
            session.jobs().end_all().await;
        }
        session.committed().await.map(|()| Done::default())
    }

    /// Gives the worktrees that stay.
    pub(super) async fn erase(&self, doomed: &[Doomed<'_>], force: bool) -> Result<Vec<Kept>> {
        let mut worktrees = Vec::new();
        for Doomed { id, .. } in doomed {
            // A damaged session is deleted all the same.
            worktrees.extend(self.sessions.describe(id).await.ok().and_then(|it| it.worktree));
        }
        let ids: Vec<&str> = doomed.iter().map(|doomed| &*doomed.id).collect();
        self.forget_prompts(&ids).await?;
        self.sessions.delete(doomed).await?;
        let kept = self.release_worktrees(worktrees, force).await;
        for dir in doomed.iter().map(|doomed| self.host.log_dir(&doomed.id, None)) {
            if let Err(error) = tokio::fs::remove_dir_all(&dir).await
                && error.kind() != ErrorKind::NotFound
            {
                let message =
                    format!("the session is deleted, but {} remains: {error}", dir.display());
                return Err(Error::new(code::STORAGE, message));
            }
        }
        Ok(kept)
    }

    /// A session that clients may drive. A sub-agent's is its parent's to drive.
    pub fn open_top_level(&self, text: &str) -> Result<Arc<Handle>> {
        let session = self.sessions.open(text)?;
        match &session.parent_id {
            None => Ok(session),
            Some(parent) => {
                Err(Error::invalid(format!("{text} is a sub-agent; use its parent, {parent}")))
            }
        }
    }
}

/// The real path of a folder that a client names.
pub fn real_folder(path: &Path) -> Result<PathBuf> {
    let real = absolute(path)?.canonicalize().map_err(|error| bad_folder(path, error))?;
    match real.to_str() {
        _ if !real.is_dir() => Err(bad_folder(path, "it is a file")),
        None => Err(bad_folder(path, "its real path is not UTF-8")),
        Some(_) => Ok(real),
    }
}

fn absolute(path: &Path) -> Result<&Path> {
    if path.is_absolute() { Ok(path) } else { Err(bad_folder(path, "give an absolute path")) }
}

fn bad_folder(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("can't use the folder {}: {cause}", path.display()))
}

/// The session that has the name already serves a request for the same folder.
pub(super) fn as_asked_for(
    holder: Arc<Handle>,
    name: &str,
    request: &CreateSession,
) -> Result<Arc<Handle>> {
    let worktree = holder.state().origin.worktree.clone();
    let fits = match worktree {
        Some(worktree) => [&worktree.source, &holder.cwd].contains(&&request.cwd),
        None => holder.cwd == request.cwd && request.worktree != Some(true),
    };
    if fits { Ok(holder) } else { Err(name_taken(name, &holder)) }
}

pub(super) fn name_taken(name: &str, holder: &Handle) -> Error {
    let (id, cwd) = (&holder.id, holder.cwd.display());
    let fix = if holder.cwd.is_dir() {
        "choose another, or rename that one".to_owned()
    } else {
        format!("that folder is gone, and `--resume {id} --cwd DIR` moves the session")
    };
    let message = format!("the name {name:?} belongs to the session {id} in {cwd}; {fix}");
    Error::new(code::NAME_TAKEN, message)
}
