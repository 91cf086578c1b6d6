//! Answers that must fit a JSON Schema.
//!
//! A few hundred bytes of schema can make a check take exponential time and memory, so each runs in
//! a helper process. The functions that start one block until it ends.

use std::io::{self, Read, Write};
use std::process::{ExitCode, Stdio};

use anyhow::Context;
use cxagent_os::{helper, limit};
use nix::sys::resource::Resource;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::session;
use crate::session::{Error, PrivateEntry, Result};

/// The first argument that makes this binary the checker.
pub const CHECK_SCHEMA: &str = "__check-schema";

const MAX_PROBLEMS: usize = 5;
const MAX_MEMORY_BYTES: u64 = 256 << 20;
const MAX_CPU_SECONDS: u64 = 3;

/// What the helper has found out. It prints one for each stage, and the last that arrives counts.
#[derive(Serialize, Deserialize)]
enum Finding {
    Started,
    InvalidSchema(String),
    ValidSchema,
    Matches,
    Mismatch,
    Problems(String),
}

/// The result of checking an answer against a schema.
pub enum CheckedAnswer {
    Valid(Value),
    /// The text tells the model what is wrong.
    Invalid(String),
}

/// What the model is told along with the prompt. It fails for a schema that can't be used.
pub fn instructions(schema: &Value) -> Result<String> {
    let finding = tokio::task::block_in_place(|| run_helper(schema, None));
    let cause = match finding.map_err(|error| Error::internal(format!("{error:#}")))? {
        Finding::ValidSchema => {
            let text = format!(include_str!("prompts/schema.md"), schema = schema);
            return Ok(PrivateEntry::framed(&text));
        }
        Finding::InvalidSchema(cause) => cause,
        _ => "it takes too much time or memory; make it simpler".into(),
    };
    Err(Error::invalid(format!("outputSchema is no usable JSON Schema: {cause}")))
}

/// Parses an answer, which may be in a code block, and checks it.
pub fn check(schema: &Value, answer: &str) -> anyhow::Result<CheckedAnswer> {
    let mut parsed = serde_json::from_str::<Value>(answer);
    if parsed.is_err()
        && let Some(code) = fenced(answer)
    {
        parsed = serde_json::from_str(code);
    }
    let value = match parsed {
        Ok(value) => value,
        Err(error) => return Ok(CheckedAnswer::Invalid(format!("it is not JSON ({error})."))),
    };
    if let Err(problem) = session::check_depth(&value) {
        return Ok(CheckedAnswer::Invalid(problem.to_string()));
    }
    match problems(schema, &value)? {
        None => Ok(CheckedAnswer::Valid(value)),
        Some(problems) => Ok(CheckedAnswer::Invalid(problems)),
    }
}

/// What is wrong with a value, if anything.
pub fn problems(schema: &Value, value: &Value) -> anyhow::Result<Option<String>> {
    Ok(match run_helper(schema, Some(value))? {
        Finding::Matches => None,
        Finding::Problems(text) | Finding::InvalidSchema(text) => Some(text),
        Finding::Mismatch => Some(
            "it doesn't fit the schema, and is nested too deeply to say where. \
             Check every level, the innermost first."
                .into(),
        ),
        Finding::Started | Finding::ValidSchema => {
            Some("it is too large or too deeply nested to be checked against the schema.".into())
        }
    })
}

/// The text between the first and the last code fence.
fn fenced(answer: &str) -> Option<&str> {
    let (_, after_fence) = answer.split_once("```")?;
    let (_language, rest) = after_fence.split_once('\n')?;
    let (code, _) = rest.rsplit_once("```")?;
    Some(code)
}

fn run_helper(schema: &Value, value: Option<&Value>) -> anyhow::Result<Finding> {
    let mut command = helper(CHECK_SCHEMA).into_std();
    command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().context("can't start the check of a schema")?;
    let mut input = format!("{schema}\n");
    if let Some(value) = value {
        input.push_str(&value.to_string());
    }
    let sent = child.stdin.as_mut().context("no pipe")?.write_all(input.as_bytes());
    let output = child.wait_with_output()?;
    sent.context("can't send a schema to its check")?;
    let findings = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let last = findings.map_while(Result::ok).last();
    last.with_context(|| format!("the check of a schema ended with {}", output.status))
}

/// The helper's `main`. It reads a line with a schema, and maybe one with a value.
pub fn check_schema() -> ExitCode {
    match run_checks() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn run_checks() -> anyhow::Result<()> {
    let report = |finding: Finding| -> anyhow::Result<()> {
        Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&finding)?)?)
    };
    let mut input = String::new();
    io::stdin().read_to_string(&mut input)?;
    limit(Resource::RLIMIT_CORE, 0)?;
    limit(Resource::RLIMIT_DATA, MAX_MEMORY_BYTES)?;
    limit(Resource::RLIMIT_CPU, MAX_CPU_SECONDS)?;
    report(Finding::Started)?;

    let (schema, value) = input.split_once('\n').context("no schema")?;
    let validator = match jsonschema::validator_for(&serde_json::from_str(schema)?) {
        Ok(validator) => validator,
        Err(error) => {
            return report(Finding::InvalidSchema(format!("{:.1000}", error.to_string())));
        }
    };
    report(Finding::ValidSchema)?;
    if value.is_empty() {
        return Ok(());
    }
    let value: Value = serde_json::from_str(value)?;
    if validator.is_valid(&value) {
        return report(Finding::Matches);
    }
    // Saying what is wrong can cost far more than finding that something is.
    report(Finding::Mismatch)?;
    let mut problems = Vec::new();
    for problem in validator.iter_errors(&value).take(MAX_PROBLEMS) {
        problems.push(format!("at \"{}\", {:.300}.", problem.instance_path(), problem.to_string()));
    }
    report(Finding::Problems(problems.join(" ")))
}
