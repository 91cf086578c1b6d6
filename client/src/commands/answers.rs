//! `cxagent approve`, `cxagent deny` and `cxagent answer`.

use anyhow::Result;
use cxagent_protocol::{self as protocol, Ask, AskKind, Decision, EditMode};

use super::asks::matching;
use crate::daemon::Daemon;
use crate::exit::Exit;
use crate::flags::one_of;
use crate::output::{self, DIM};
use crate::render::{self, short_id};
use crate::{input, turn};

/// Allow what an ask requests
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent approve review --always")]
pub struct Approve {
    /// An ask, or a session that has exactly one
    #[arg(value_parser = input::id)]
    id: String,
    /// Also store the ask's rule, so that such calls need no approval again
    #[arg(long)]
    always: bool,
    /// Store this rule in place of the ask's
    #[arg(long, value_name = "RULE")]
    rule: Option<String>,
    /// Carry out a plan in this edit mode
    #[arg(long, value_name = "MODE")]
    #[arg(value_parser = one_of::<EditMode>(&["always-ask", "accept-edits", "auto", "contained"]))]
    edits: Option<EditMode>,
}

impl Approve {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let always = self.always || self.rule.is_some();
        let decision = if always { Decision::Always } else { Decision::Allow };
        let answer = |ask: &Ask| {
            Ok(protocol::Answer {
                rule: self.rule.clone(),
                edits: self.edits,
                ..decide(ask, decision, None)?
            })
        };
        let ask = respond(daemon, &self.id, answer).await?;
        output::notes(render::labelled(DIM, "Allowed: ", &ask.summary));
        output::notes(match self.rule.as_ref().or(ask.rule.as_ref()) {
            _ if !always => Vec::new(),
            Some(rule) => render::labelled(DIM, "From now on: ", rule),
            None => render::warning("no rule can cover this call, so it is allowed only once"),
        });
        Ok(Exit::Success)
    }
}

/// Refuse what an ask requests
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent deny review --reason 'use the staging database'")]
pub struct Deny {
    /// An ask, or a session that has exactly one
    #[arg(value_parser = input::id)]
    id: String,
    /// Tell the model why, or what to do instead
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Deny {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let ask = respond(daemon, &self.id, |ask| decide(ask, Decision::Deny, self.reason)).await?;
        output::notes(render::labelled(DIM, "Denied: ", &ask.summary));
        Ok(Exit::Success)
    }
}

/// Answer the agent's questions, or send its plan back with a remark
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent answer review 2 'only the parser'")]
pub struct Answer {
    /// An ask, or a session that has exactly one
    #[arg(value_parser = input::id)]
    id: String,
    /// One for each question: your own words, the numbers of options, or '' to skip it
    #[arg(required = true, value_name = "TEXT")]
    texts: Vec<String>,
}

impl Answer {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        let ask = respond(daemon, &self.id, |ask| self.answers(ask)).await?;
        output::notes(render::labelled(DIM, "Answered: ", &ask.summary));
        Ok(Exit::Success)
    }

    fn answers(&self, ask: &Ask) -> Result<protocol::Answer, String> {
        let id = short_id(&ask.ask_id);
        if ask.kind == AskKind::Plan {
            return decide(ask, Decision::Deny, Some(self.texts.join(" ")));
        }
        let Some(questions) = &ask.questions else {
            return Err(format!("this asks for permission; use `cxagent approve {id}` or `deny`"));
        };
        if questions.len() != self.texts.len() {
            let has = render::count(questions.len(), "question");
            return Err(format!("this ask has {has}; give one quoted text for each"));
        }
        let answers = questions.iter().zip(&self.texts);
        let answers = answers.map(|(question, text)| turn::choices(question, text)).collect();
        Ok(protocol::Answer { answers: Some(answers), ..Default::default() })
    }
}

fn decide(
    ask: &Ask,
    decision: Decision,
    reason: Option<String>,
) -> Result<protocol::Answer, String> {
    if ask.kind == AskKind::Question {
        let id = short_id(&ask.ask_id);
        return Err(format!("this is a question; use `cxagent answer {id} TEXT`"));
    }
    Ok(protocol::Answer { decision: Some(decision), reason, ..Default::default() })
}

/// Answers the one ask that the id stands for, and returns it.
async fn respond(
    daemon: &Daemon,
    id: &str,
    answer: impl FnOnce(&Ask) -> Result<protocol::Answer, String>,
) -> Result<Ask> {
    let client = daemon.connect().await?;
    let open = match <[_; 1]>::try_from(matching(&client, id).await?) {
        Ok([open]) => open,
        Err(asks) if asks.is_empty() => {
            return Err(Exit::Usage.because(format!("the session `{id}` has no open ask")));
        }
        Err(asks) => {
            let list: String = asks
                .iter()
                .map(|open| format!("\n{}  {}", open.ask.ask_id, open.ask.summary))
                .collect();
            return Err(
                Exit::Usage.because(format!("`{id}` stands for several asks; name one:{list}"))
            );
        }
    };
    let mut answer = answer(&open.ask).map_err(|misuse| Exit::Usage.because(misuse))?;
    answer.session_id = open.session_id;
    answer.ask_id = open.ask.ask_id.clone();
    client.call(answer).await?;
    Ok(open.ask)
}
