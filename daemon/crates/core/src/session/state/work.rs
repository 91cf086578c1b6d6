//! How far a session's work has come: what it changed, whether that passed, and whether it is merged.

use cxagent_protocol::{
    ChangeCount, CheckPurpose, EditMode, EventBody, LastCheck, Merged, SandboxMode,
    SandboxSettings, Settings, Until,
};

use crate::session::private::{TurnKind, TurnRequest};

#[derive(Default)]
pub struct Work {
    pub changes: Option<ChangeCount>,
    /// How long the record of changes was when it was last counted or merged.
    pub(in crate::session) counted: usize,
    pub last_check: Option<LastCheck>,
    pub merge: Option<Merged>,
    /// Whether `worktree.setup` has passed, or the model has begun without one.
    pub is_past_setup: bool,
    /// The overrides of the last turn. A merge runs the agent's code, so it keeps these limits.
    pub overrides: Settings,
    /// The edit mode `contained` and the sandbox mode `always`, if any turn has had them. Nobody
    /// approved what such a turn wrote, so they hold for a merge whatever has been set since.
    pub confinement: Settings,
    /// The check that a prompt named, if the session's own has not been set since.
    pub until: Option<Until>,
}

impl Work {
    pub(super) fn apply(&mut self, body: &EventBody, recorded: usize) {
        match body {
            EventBody::AssistantMessage(_) => self.is_past_setup = true,
            EventBody::CheckFinished(check) if check.purpose == Some(CheckPurpose::Setup) => {
                self.is_past_setup = check.has_passed();
            }
            EventBody::CheckFinished(check) => {
                if let Some(last) = check.as_last() {
                    self.last_check = Some(last);
                }
            }
            EventBody::SessionUpdated(change) => {
                if change.until.is_some() {
                    self.until = None;
                }
                if let Some(count) = change.changes {
                    self.changes = if count.files == 0 { None } else { Some(count) };
                    self.merge = None;
                    self.counted = recorded;
                }
                if let Some(merged) = &change.merge {
                    self.merge = Some(Merged::clone(merged));
                    self.counted = recorded;
                }
            }
            _ => {}
        }
    }

    pub(super) fn start_turn(&mut self, request: &TurnRequest, of_session: &Settings) {
        if matches!(request.kind, TurnKind::Compress | TurnKind::Merge) {
            return;
        }
        // Containment needs trust, and must still hold for what an earlier turn wrote.
        let trust = request.overrides.trust.or(self.overrides.trust);
        self.overrides = Settings { trust, ..request.overrides.clone() };
        if request.until.is_some() {
            self.until.clone_from(&request.until);
        }
        if request.overrides.edits.or(of_session.edits) == Some(EditMode::Contained) {
            self.confinement.edits = Some(EditMode::Contained);
        }
        let mode_in = |settings: &Settings| settings.sandbox.as_ref()?.mode;
        let mode = mode_in(&request.overrides).or(mode_in(of_session));
        if mode == Some(SandboxMode::Always) {
            self.confinement.sandbox = Some(SandboxSettings { mode, ..Default::default() });
        }
    }
}
