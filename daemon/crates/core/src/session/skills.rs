//! The skills in force: those whose text is in the conversation, however that has changed.

use std::sync::Arc;

use cxagent_protocol::SessionUpdated;
use cxagent_provider::Message;

use super::error::Result;
use super::private::SkillLoad;
use super::state::State;
use super::transaction::Transaction;

impl State {
    /// Each result in the context that holds a skill's text, oldest first.
    pub fn skill_results(&self) -> impl Iterator<Item = (&SkillLoad, &Message)> {
        let conversation = &self.conversation;
        // A result joins the messages only when all calls of its step have finished.
        let early = conversation.open_calls.iter().filter_map(|call| call.result.as_ref());
        let messages = conversation.messages.iter().map(Arc::as_ref).chain(early);
        messages.filter_map(|message| Some((self.load_in(message)?, message)))
    }

    /// The text that the model got last for an address, if it still has any.
    pub fn skill_at(&self, address: &str) -> Option<&SkillLoad> {
        self.skill_results().map(|(load, _)| load).filter(|load| load.address == address).last()
    }

    /// The skills in force that have no text left from this message on.
    pub fn skills_dropped_by(&self, cut: usize) -> Vec<&str> {
        let kept =
            self.conversation.messages[cut..].iter().filter_map(|message| self.load_in(message));
        let kept: Vec<_> = kept.map(|load| &load.skill).collect();
        self.skills.iter().filter(|name| !kept.contains(name)).map(String::as_str).collect()
    }

    fn load_in(&self, message: &Message) -> Option<&SkillLoad> {
        let Message::Tool { call_id, .. } = message else { return None };
        self.skill_loads.get(call_id)
    }
}

impl Transaction<'_> {
    /// Tells clients of the skills in force, if those have changed.
    pub fn report_skills(&mut self) -> Result<()> {
        let mut skills: Vec<_> = self.skill_results().map(|(load, _)| load.skill.clone()).collect();
        skills.sort_unstable();
        skills.dedup();
        if skills != self.skills {
            self.emit(SessionUpdated { skills: Some(skills), ..Default::default() })?;
        }
        Ok(())
    }
}
