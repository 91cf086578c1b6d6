//! Runs one turn in the current folder, and streams the answer.
//!
//! ```text
//! cxagent daemon start
//! cargo run --example ask -- 'what is in this folder?'
//! ```

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;

use cxagent_protocol::client::Connection;
use cxagent_protocol::paths::Paths;
use cxagent_protocol::{
    CloseSession, CreateSession, EventBody, OnAsk, Outcome, Prompt, Settings, build,
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let text = std::env::args().nth(1).ok_or("usage: ask PROMPT")?;
    ask(&Paths::from_env()?, std::env::current_dir()?, text, &mut io::stdout()).await
}

pub async fn ask(
    paths: &Paths,
    cwd: PathBuf,
    text: String,
    answer: &mut impl Write,
) -> Result<(), Box<dyn Error>> {
    let daemon = Connection::connect(paths.live_socket()).await?;
    let settings = build!(Settings { on_ask: Some(OnAsk::Deny) });
    let session_id = daemon.call(build!(CreateSession { cwd, settings })).await?.id;
    daemon.call(build!(Prompt { session_id: session_id.clone(), text })).await?;

    let mut events = daemon.events(&session_id, 0).await?;
    let ended = loop {
        match events.next().await?.body {
            EventBody::AssistantDelta(delta) => {
                write!(answer, "{}", delta.text)?;
                answer.flush()?;
            }
            EventBody::TurnEnded(ended) => break ended,
            _ => {}
        }
    };
    writeln!(answer)?;
    daemon.call(build!(CloseSession { session_id })).await?;
    match ended.outcome {
        Outcome::Completed => Ok(()),
        outcome => Err(ended.error.map_or(outcome.to_string(), |error| error.message).into()),
    }
}
