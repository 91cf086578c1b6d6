//! The session in which a script is started, and the settings that it gets.

use anyhow::Result;
use cxagent_protocol::client::Error;
use cxagent_protocol::{DeleteSession, Request, Session, SessionKind, Settings, code};

use super::Flags;
use crate::daemon::DaemonClient;
use crate::flags::{SessionFlags, TurnFlags};
use crate::input;

#[derive(clap::Args)]
pub struct TargetSession {
    /// Use this session, which is made if there is none [default: a new one]
    #[arg(long, value_name = "NAME_OR_ID", value_parser = input::id)]
    pub session: Option<String>,
    #[command(flatten)]
    session_flags: SessionFlags,
    #[command(flatten)]
    turn_flags: TurnFlags,
}

impl TargetSession {
    pub fn overrides(&self) -> Result<Settings> {
        self.turn_flags.add_to(self.session_flags.settings())
    }

    /// Gives the session as it was before the call. One that was made for a refused call is removed.
    pub(super) async fn call<R: Request + Clone>(
        &self,
        client: &mut DaemonClient,
        flags: &Flags,
        request: impl FnOnce(String) -> R,
    ) -> Result<(Session, R::Reply)> {
        let (session, is_new) = match self.existing_session(client).await? {
            Some(session) => (session, false),
            None => {
                let cwd = input::folder(flags.cwd.as_deref())?;
                let mut create = self.session_flags.create(cwd, self.session.clone());
                create.env = client.environment();
                create.kind = Some(SessionKind::Script);
                let session = client.open_for_script(create).await?;
                // Another client may have taken the name meanwhile.
                let is_new = session.created == Some(true);
                (session, is_new)
            }
        };
        let reply = client.call(request(session.id.clone())).await;
        if is_new && matches!(reply, Err(Error::Rpc(_))) {
            client.call(DeleteSession { session_id: session.id.clone(), force: None }).await?;
        }
        Ok((session, reply?))
    }

    async fn existing_session(&self, client: &DaemonClient) -> Result<Option<Session>> {
        let Some(name) = &self.session else { return Ok(None) };
        match client.session(name).await {
            Err(Error::Rpc(refusal)) if refusal.code == code::NOT_FOUND => Ok(None),
            found => Ok(Some(found?)),
        }
    }
}
