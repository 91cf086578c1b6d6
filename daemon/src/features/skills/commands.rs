//! The slash commands `/skills` and `/docs`.

use cxagent_core::session::Result;
use cxagent_protocol::{CommandOutput, GetDocs, GetSkill, ListSkills};

use super::methods;
use super::report::list_skills;
use crate::invocation::{Invocation, report};

pub async fn skills(invocation: Invocation) -> Result<CommandOutput> {
    let session_id = Some(invocation.session_id());
    let Invocation { daemon, argument: name, .. } = invocation;
    if name.is_empty() {
        let listed = list_skills(daemon, ListSkills { session_id, cwd: None }).await?;
        return report(listed.text, &listed.found);
    }
    let skill = methods::get_skill(daemon, GetSkill { name, session_id, cwd: None }).await?;
    report(&skill.text, &skill)
}

pub async fn docs(Invocation { daemon, argument, .. }: Invocation) -> Result<CommandOutput> {
    let part = methods::get_docs(daemon, GetDocs { address: Some(argument) }).await?;
    report(&part.text, &part)
}
