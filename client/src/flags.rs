//! The flags that become a session's or a turn's settings.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use cxagent_protocol::{
    CreateSession, Delegation, EditMode, Effort, Labels, OnAsk, SandboxMode, SandboxSettings,
    Settings, Work,
};

use crate::input;

const EFFORTS: &[&str] = &["none", "minimal", "low", "medium", "high", "xhigh", "max", "default"];

#[derive(clap::Args, Default, PartialEq)]
pub struct SessionFlags {
    /// Work in a new git worktree of the repository, on a branch of its own
    #[arg(long)]
    worktree: bool,
    /// Start the worktree at this branch, tag or commit [default: HEAD]
    #[arg(long, value_name = "REF", requires = "worktree", value_parser = input::id)]
    base: Option<String>,
    /// Use this instance of the config, or INSTANCE/MODEL; `cxagent models` lists them
    #[arg(long, value_name = "NAME", value_parser = input::id)]
    model: Option<String>,
    /// Use the server at this address, with the model of --model and the key in CXAGENT_API_KEY
    #[arg(long, value_name = "URL", value_parser = base_url)]
    base_url: Option<String>,
    /// Use a scripted stand-in for a model, to try things out
    #[arg(long, conflicts_with_all = ["model", "base_url"])]
    mock: bool,
    /// How much the model reasons; it gets the nearest level that it takes
    #[arg(long, value_name = "LEVEL", value_parser = one_of::<Effort>(EFFORTS))]
    effort: Option<Effort>,
    /// Whether the agent may start sub-agents
    #[arg(long, value_parser = one_of::<Delegation>(&["single", "fan-out"]))]
    mode: Option<Delegation>,
    /// What may be done without asking
    #[arg(long, value_name = "MODE")]
    #[arg(value_parser = one_of::<EditMode>(&["always-ask", "accept-edits", "auto", "contained"]))]
    edits: Option<EditMode>,
    /// Only read and make a plan, until you approve it
    #[arg(long)]
    plan: bool,
    /// Give the agent these instructions, after those of the instruction files
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    instructions: Option<String>,
}

impl SessionFlags {
    /// Builds the request that creates a session. The caller adds the environment.
    pub fn create(&self, cwd: PathBuf, name: Option<String>) -> CreateSession {
        let worktree = true_or_absent(self.worktree);
        let (base, settings) = (self.base.clone(), self.settings());
        CreateSession { cwd, name, worktree, base, settings, ..Default::default() }
    }

    pub fn settings(&self) -> Settings {
        let provider = match &self.base_url {
            Some(url) => Some(format!("{url}#{}", self.model.as_deref().unwrap_or_default())),
            None if self.mock => Some("mock".into()),
            None => self.model.clone(),
        };
        let work = if self.plan { Some(Work::Plan) } else { None };
        Settings {
            provider,
            effort: self.effort,
            delegation: self.mode,
            edits: self.edits,
            work,
            instructions: self.instructions.clone(),
            ..Default::default()
        }
    }
}

#[derive(clap::Args, Default, PartialEq)]
pub struct TurnFlags {
    /// Treat the folder as trusted
    #[arg(long)]
    trust: bool,
    /// Allow calls that match, such as 'run_shell(cargo test *)'; may be repeated
    #[arg(long, value_name = "RULE")]
    allow: Option<Vec<String>>,
    /// Refuse calls that match, whatever else allows them; may be repeated
    #[arg(long, value_name = "RULE")]
    deny: Option<Vec<String>>,
    /// What becomes of an ask [default: wait; deny if this command waits with no terminal]
    #[arg(long, value_name = "POLICY", value_parser = one_of::<OnAsk>(&["wait", "deny", "allow"]))]
    on_ask: Option<OnAsk>,
    /// The same as --on-ask allow
    #[arg(long, short, conflicts_with = "on_ask")]
    yes: bool,
    /// Which commands run in the kernel sandbox
    #[arg(long, value_name = "MODE")]
    #[arg(value_parser = one_of::<SandboxMode>(&["unreviewed", "always", "off"]))]
    sandbox: Option<SandboxMode>,
    /// Let sandboxed commands write in this folder too; may be repeated
    #[arg(long, value_name = "DIR")]
    writable: Option<Vec<PathBuf>>,
    /// Let sandboxed commands use the network
    #[arg(long)]
    network: bool,
    /// Let contained commands reach this host: HOST, *.HOST or HOST:PORT; may be repeated
    #[arg(long, value_name = "HOST")]
    domain: Option<Vec<String>>,
    /// Select tools: `name` keeps one, `-name` removes it, `+name` adds it, and '' offers none
    #[arg(long, value_name = "TERM,TERM", value_delimiter = ',', allow_hyphen_values = true)]
    tools: Option<Vec<String>>,
    /// Stop after this many model requests; 0 is no cap
    #[arg(long, value_name = "N")]
    max_turns: Option<u32>,
}

impl TurnFlags {
    /// Adds these flags to the settings of a [`SessionFlags`].
    pub fn add_to(&self, mut settings: Settings) -> Result<Settings> {
        let mut writable = None;
        if let Some(folders) = &self.writable {
            let absolute = folders.iter().map(|folder| input::absolute(folder));
            writable = Some(absolute.collect::<Result<_>>()?);
        }
        let network = true_or_absent(self.network);
        let domains = self.domain.clone();
        let sandbox = SandboxSettings { mode: self.sandbox, writable, network, domains };
        settings.sandbox = if sandbox == SandboxSettings::default() { None } else { Some(sandbox) };
        settings.tools = self.tools.as_ref().map(|terms| {
            terms
                .iter()
                .map(|term| term.trim().to_owned())
                .filter(|term| !term.is_empty())
                .collect()
        });
        settings.trust = true_or_absent(self.trust);
        settings.allow = self.allow.clone();
        settings.deny = self.deny.clone();
        settings.on_ask = if self.yes { Some(OnAsk::Allow) } else { self.on_ask };
        settings.max_turns = self.max_turns;
        Ok(settings)
    }
}

/// Parses the value of `--label`.
pub fn label(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err("write a label as KEY=VALUE"),
    }
}

/// Gives nothing for no labels, so that a daemon from before an upgrade takes the request.
pub fn labels(given: &[(String, String)]) -> Option<Labels> {
    if given.is_empty() { None } else { Some(given.iter().cloned().collect()) }
}

/// Parses a value of one of the protocol's enums, and names the choices in help, errors and completions.
pub fn one_of<Word>(words: &'static [&'static str]) -> impl TypedValueParser<Value = Word>
where
    Word: FromStr<Err = serde::de::value::Error> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| word.parse::<Word>())
}

/// The daemon knows an address from a name by its scheme, and the model follows a `#`.
fn base_url(text: &str) -> Result<String, &'static str> {
    if !text.contains("://") || text.contains('#') {
        return Err("give a whole URL without a #, such as http://127.0.0.1:8080/v1");
    }
    Ok(text.trim().into())
}

/// A switch that is not given must leave the setting as it is, rather than make it false.
fn true_or_absent(is_given: bool) -> Option<bool> {
    if is_given { Some(true) } else { None }
}

pub fn parse_cost(text: &str) -> Result<f64, &'static str> {
    match text.parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount >= 0.0 => Ok(amount),
        _ => Err("give an amount without a currency, such as 2.50"),
    }
}
