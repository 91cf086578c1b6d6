//! Decides whether a call runs, and in which form. The hooks speak first, and then the gate.

use cxagent_permission::{Request, Verdict};
use cxagent_protocol::{Hook, Refuser, ToolCall};
use serde_json::{Map, Value};

use super::gate::{Admission, Gate, Preview, Refusal};
use super::hooks::{HookAnswer, HookEvent, HookHandler};
use super::runner::{Ruling, ToolRunner};
use crate::session::Result;
use crate::tool::{PreparedCall, ToolError};

const HALTED: &str = "A hook has ended the turn, so this was not run.";
const CANNOT_REWRITE: &str =
    "A hook wants to change this call, which it can't for a patch or for what is typed into a job.";

/// A call on its way to the gate. A hook may put another form in its place.
pub(super) struct Candidate {
    pub call: ToolCall,
    pub prepared: Box<dyn PreparedCall>,
    pub is_rewritten: bool,
    /// What the hooks add for the model.
    pub context: Vec<String>,
    ruling: Ruling,
}

impl Candidate {
    pub fn new(call: ToolCall, prepared: Box<dyn PreparedCall>) -> Self {
        Self { call, prepared, is_rewritten: false, context: Vec::new(), ruling: Ruling::default() }
    }
}

/// The inner error is the refusal that the model reads.
type Passage<T> = Result<Result<T, ToolError>>;

impl ToolRunner {
    pub(super) async fn admit(&self, candidate: &mut Candidate) -> Result<Admission> {
        if self.check.is_some() {
            let access = candidate.prepared.access();
            return Gate { runner: self, call: &candidate.call }.admit_for_user(&access).await;
        }
        if let Err(refusal) = self.consult(Hook::ToolBefore, candidate).await? {
            return Ok(Err(Refusal::new(Refuser::Hook, refusal)));
        }
        let mut verdict = match self.verdict_on(candidate).await? {
            Ok(verdict) => verdict,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if matches!(verdict, Verdict::Ask(_) | Verdict::Unattended(_))
            && !self.handlers_of(Hook::Permission).is_empty()
        {
            let before = (candidate.ruling.clone(), candidate.call.arguments.clone());
            if let Err(refusal) = self.consult(Hook::Permission, candidate).await? {
                return Ok(Err(Refusal::new(Refuser::Hook, refusal)));
            }
            if before.0 != candidate.ruling || before.1 != candidate.call.arguments {
                verdict = match self.verdict_on(candidate).await? {
                    Ok(verdict) => verdict,
                    Err(refusal) => return Ok(Err(refusal)),
                };
            }
        }
        let runner = self.under(candidate.ruling.clone());
        let Candidate { call, prepared, .. } = candidate;
        let (access, summary) = (prepared.access(), prepared.summary());
        let preview = async {
            let diff = prepared.preview(self.is_for_model()).await;
            Preview { diff, proposal: prepared.proposal() }
        };
        Gate { runner: &runner, call }.act_on(verdict, &access, &summary, preview).await
    }

    /// Gives the verdict that stands once the classifier has had its say, or its refusal.
    async fn verdict_on(&self, candidate: &Candidate) -> Result<Result<Verdict, Refusal>> {
        let runner = self.under(candidate.ruling.clone());
        let gate = Gate { runner: &runner, call: &candidate.call };
        match gate.judge(&candidate.prepared.access()).await? {
            Verdict::Review { if_allowed, otherwise } => {
                gate.review(&candidate.prepared.summary(), if_allowed, *otherwise).await
            }
            verdict => Ok(Ok(verdict)),
        }
    }

    fn under(&self, ruling: Ruling) -> Self {
        Self { ruling, ..self.clone() }
    }

    /// Puts the call to the handlers of a hook, each in the form that the one before has left.
    async fn consult(&self, hook: Hook, candidate: &mut Candidate) -> Passage<()> {
        let handlers = self.handlers_of(hook);
        let mut last_rewriter = None;
        for (index, handler) in handlers.iter().enumerate() {
            let mut answer = self.hear(*handler, hook, candidate).await?;
            candidate.context.append(&mut answer.context);
            if let Err(refusal) = heed_objections(&mut answer, candidate) {
                return Ok(Err(refusal));
            }
            if let Some(arguments) = answer.arguments {
                if let Err(refusal) = self.rewrite(candidate, arguments).await? {
                    return Ok(Err(refusal));
                }
                last_rewriter = Some(index);
            }
            candidate.ruling.allows |= answer.allows;
        }
        // No call runs in a form that a guard has not seen, unless that guard wrote it.
        let uninformed = match last_rewriter {
            None => Vec::new(),
            Some(index) if hook == Hook::ToolBefore => handlers[..index].to_vec(),
            Some(_) => self.handlers_of(Hook::ToolBefore),
        };
        for guard in uninformed {
            let mut answer = self.hear(guard, Hook::ToolBefore, candidate).await?;
            if let Err(refusal) = heed_objections(&mut answer, candidate) {
                return Ok(Err(refusal));
            }
        }
        Ok(Ok(()))
    }

    /// Gives one handler's answer on all parts of a call. It allows the call only if it allows each.
    async fn hear(
        &self,
        handler: &dyn HookHandler,
        hook: Hook,
        candidate: &Candidate,
    ) -> Result<HookAnswer> {
        let mut all = HookAnswer::default();
        let mut allows_each = true;
        for part in self.calls_for_hooks(&candidate.call, &*candidate.prepared) {
            let is_whole_call = part.tool == candidate.call.name;
            let shown = part.args.clone();
            let event = match hook {
                Hook::Permission => HookEvent::Permission(part),
                _ => HookEvent::ToolBefore(part),
            };
            let mut answer = self.run_handler(handler, &event).await?;
            answer.arguments.take_if(|arguments| *arguments == shown);
            if !is_whole_call && answer.arguments.take().is_some() {
                answer.ask.get_or_insert_with(|| CANNOT_REWRITE.to_owned());
            }
            allows_each &= answer.allows;
            all.merge(answer);
            if all.block.is_some() {
                break;
            }
        }
        all.allows &= allows_each;
        Ok(all)
    }

    /// Puts new arguments in place. What the rules say of the old ones still holds, or a wrapper
    /// around a denied command would get it past them.
    async fn rewrite(
        &self,
        candidate: &mut Candidate,
        arguments: Map<String, Value>,
    ) -> Passage<()> {
        let gate = Gate { runner: self, call: &candidate.call };
        match gate.judge_beyond_hooks(&candidate.prepared.access()).await? {
            Verdict::Refused(reason) => return Ok(Err(reason.into())),
            Verdict::Ask(Request { reason, .. }) | Verdict::Unattended(reason) => {
                candidate.ruling.must_ask.get_or_insert(reason);
            }
            Verdict::Allowed(_) | Verdict::Review { .. } => {}
        }
        let call = ToolCall { arguments, ..candidate.call.clone() };
        let prepared =
            self.tool(&call.name).and_then(|tool| tool.prepare(&call.arguments, &self.workspace));
        candidate.prepared = match prepared {
            Ok(prepared) => prepared,
            Err(error) => {
                return Ok(Err(format!("A hook changed this call, and broke it. {error}").into()));
            }
        };
        candidate.call = self.normalized(&call);
        candidate.is_rewritten = true;
        // What was allowed was another call.
        candidate.ruling.allows = false;
        Ok(Ok(()))
    }
}

fn heed_objections(answer: &mut HookAnswer, candidate: &mut Candidate) -> Result<(), ToolError> {
    if let Some(refusal) = answer.block.take() {
        return Err(refusal.into());
    }
    if answer.halt.is_some() {
        return Err(HALTED.into());
    }
    if let Some(reason) = answer.ask.take() {
        candidate.ruling.must_ask.get_or_insert(reason);
    }
    Ok(())
}
