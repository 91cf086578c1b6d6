//! Carries out a plan. It blocks. After an error or a crash a new plan finishes the work, since a
//! path that is right is left alone, and all that is replaced is in the session's blobs.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{
    DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown, symlink,
};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cxagent_core::session::{SessionHandle, Version, digest};

use super::disk::{Pinned, read_version};
use super::plan::{Plan, Step, Verdict};
use crate::features::files::{edit, file};

/// The owner needs these rights on a folder to change what is in it.
const WRITE_AND_SEARCH: u32 = 0o300;
const USUAL_UMASK: u32 = 0o022;

/// Makes sure that the session has every content that the plan writes or replaces.
pub fn secure_contents(plan: &Plan, session: &SessionHandle) -> Result<()> {
    let mut contents = session.content_writer();
    for (path, step) in &plan.0 {
        let Verdict::Write { now, target } = &step.verdict else { continue };
        let shown = path.display();
        if let Some(key) = target.blob() {
            ensure!(session.has_blob(key)?, "can't restore {shown}: its content is not stored");
        }
        // The first release didn't store what an edit wrote.
        if let Some(key) = now.blob()
            && !session.has_blob(key)?
        {
            let content = file::open(path).and_then(|opened| file::load(&opened));
            contents.add(content.with_context(|| format!("can't read {shown}"))?)?;
        }
    }
    contents.finish()?;
    Ok(())
}

/// A path that someone has changed since the plan was made becomes a conflict.
pub fn apply(plan: &mut Plan, session: &SessionHandle) -> Result<()> {
    let umask = session.env().attributes().map_or(USUAL_UMASK, |attributes| attributes.umask);
    let writer = Writer { session, umask };
    // Removals go from the inside out, and all else from the outside in.
    for (path, step) in plan.0.iter_mut().rev() {
        if step.verdict.clears() {
            writer.take(path, step)?;
        }
    }
    for (path, step) in &mut plan.0 {
        if !step.verdict.clears() {
            writer.take(path, step)?;
        }
    }
    Ok(())
}

struct Writer<'a> {
    session: &'a SessionHandle,
    /// This applies where the record has no mode.
    umask: u32,
}

impl Writer<'_> {
    fn take(&self, path: &Path, step: &mut Step) -> Result<()> {
        let Verdict::Write { now, target } = &step.verdict else { return Ok(()) };
        let _lock = edit::Lock::acquire(path);
        let written = self.write_if_unchanged(path, now, target, step.chain.is_edit);
        if !written.with_context(|| format!("can't restore {}", path.display()))? {
            step.verdict = Verdict::Conflict;
        }
        Ok(())
    }

    fn write_if_unchanged(
        &self,
        path: &Path,
        now: &Version,
        target: &Version,
        is_edit: bool,
    ) -> io::Result<bool> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        let Some(folder) = Pinned::folder(folder)? else { return Ok(false) };
        let place = folder.path().join(name);
        let written = with_write_access(&folder, || {
            if read_version(&place)? != *now {
                return Ok(false);
            }
            self.write(&place, now, target, is_edit)?;
            Ok(true)
        });
        match written {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(false),
            written => written,
        }
    }

    fn write(
        &self,
        place: &Path,
        now: &Version,
        target: &Version,
        is_edit: bool,
    ) -> io::Result<()> {
        if now.has_content_of(target) {
            return target.mode().map_or(Ok(()), |mode| set_mode(&Pinned::new(place)?, mode));
        }
        match target {
            Version::Absent if now.is_folder() => fs::remove_dir(place),
            Version::Absent => fs::remove_file(place),
            Version::Folder { mode } => {
                if *now != Version::Absent {
                    fs::remove_file(place)?;
                }
                let mode = mode.unwrap_or(0o777 & !self.umask);
                let (user, group) = owner_for(place)?;
                DirBuilder::new().mode(mode).create(place)?;
                _ = lchown(place, Some(user), Some(group));
                set_mode(&Pinned::new(place)?, mode)
            }
            Version::Link { target } => move_in(place, now, |temp| {
                let (user, group) = owner_for(place)?;
                symlink(target, temp)?;
                _ = lchown(temp, Some(user), Some(group));
                Ok(())
            }),
            Version::File { digest, mode } => {
                let content = self.session.blob(digest).map_err(io::Error::other)?;
                // An edit kept the file's hard links and attributes, and so does its undoing. A
                // command may have put a hard link there, through which no write must go.
                if is_edit && now.blob().is_some() && now.mode() == *mode {
                    return edit::replace(place, &file::load(&file::open(place)?)?, &content);
                }
                let mode = mode.unwrap_or(0o666 & !self.umask);
                move_in(place, now, |temp| create_file(temp, &content, mode, place))
            }
            Version::Unkept { .. } => Err(io::Error::other("its content was not kept")),
        }
    }
}

/// Opens a read-only folder of ours for as long as the work takes.
fn with_write_access<T>(folder: &Pinned, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let mode = folder.mode()?;
    let is_closed = mode & WRITE_AND_SEARCH != WRITE_AND_SEARCH;
    // Another user's folder can't be opened, and the work then says what it lacks.
    if !is_closed || set_mode(folder, mode | WRITE_AND_SEARCH).is_err() {
        return work();
    }
    let result = work();
    set_mode(folder, mode)?;
    result
}

fn set_mode(pinned: &Pinned, mode: u32) -> io::Result<()> {
    if pinned.mode()? == mode {
        return Ok(());
    }
    fs::set_permissions(pinned.path(), Permissions::from_mode(mode))
}

/// Makes a file or link beside its place, and renames it there. The temporary name follows from the
/// real one, so that the next attempt clears away what a crash left.
fn move_in(
    place: &Path,
    now: &Version,
    make: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<()> {
    let name = place.file_name().unwrap_or_default();
    let temp = place.with_file_name(format!(".cxagent-{:.16}", digest(name.as_bytes())));
    // There is usually nothing to remove.
    _ = fs::remove_file(&temp);
    let moved = make(&temp).and_then(|()| {
        if now.is_folder() {
            fs::remove_dir(place)?;
        }
        fs::rename(&temp, place)
    });
    if moved.is_err() {
        _ = fs::remove_file(&temp);
    }
    moved
}

/// What is made gets the owner of what it replaces, or else of the folder. Only root may give a
/// file away, so setting this may fail, and the file then stays ours.
fn owner_for(place: &Path) -> io::Result<(u32, u32)> {
    let model = fs::symlink_metadata(place).or_else(|_| fs::metadata(place.with_file_name("")))?;
    Ok((model.uid(), model.gid()))
}

fn create_file(path: &Path, content: &[u8], mode: u32, place: &Path) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(content)?;
    let (user, group) = owner_for(place)?;
    _ = fchown(&file, Some(user), Some(group));
    file.set_permissions(Permissions::from_mode(mode))
}
