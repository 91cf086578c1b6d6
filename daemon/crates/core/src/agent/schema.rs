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
const MAX_MEMORY: u64 = 256 << 20;
const MAX_CPU_SECONDS: u64 = 3;

/// What the helper has found out. It prints one for each stage, and the last that arrives counts.
#[derive(Serialize, Deserialize)]
enum Finding {
    Started,
    Unusable(String),
    Usable,
    Fits,
    Misfit,
    Problems(String),
}

/// What the model is told along with the prompt. It fails for a schema that can't be used.
pub fn instructions(schema: &Value) -> Result<String> {
    let finding = tokio::task::block_in_place(|| ask_helper(schema, None));
    let cause = match finding.map_err(|error| Error::internal(format!("{error:#}")))? {
        Finding::Usable => {
            return Ok(PrivateEntry::framed(&format!(
                include_str!("prompts/schema.md"),
                schema = schema
            )));
        }
        Finding::Unusable(cause) => cause,
        _ => "it takes too much time or memory; make it simpler".into(),
    };
    Err(Error::invalid(format!("outputSchema is no usable JSON Schema: {cause}")))
}

/// The value in an answer, or what is wrong with it.
pub fn check(schema: &Value, answer: &str) -> anyhow::Result<Result<Value, String>> {
    let parsed = serde_json::from_str(answer)
        .or_else(|error| fenced(answer).map_or(Err(error), serde_json::from_str));
    let value: Value = match parsed {
        Ok(value) => value,
        Err(error) => return Ok(Err(format!("it is not JSON ({error})."))),
    };
    if let Err(problem) = session::check_depth(&value) {
        return Ok(Err(problem));
    }
    match problems(schema, &value)? {
        None => Ok(Ok(value)),
        Some(problems) => Ok(Err(problems)),
    }
}

/// What is wrong with a value, if anything.
pub fn problems(schema: &Value, value: &Value) -> anyhow::Result<Option<String>> {
    Ok(match ask_helper(schema, Some(value))? {
        Finding::Fits => None,
        Finding::Problems(text) | Finding::Unusable(text) => Some(text),
        Finding::Misfit => Some(
            "it doesn't fit the schema, and is nested too deeply to say where. \
             Check every level, the innermost first."
                .into(),
        ),
        Finding::Started | Finding::Usable => {
            Some("it is too large or too deeply nested to be checked against the schema.".into())
        }
    })
}

/// The text between the first and the last code fence.
fn fenced(answer: &str) -> Option<&str> {
    let (_language, rest) = answer.split_once("```")?.1.split_once('\n')?;
    Some(rest.rsplit_once("```")?.0)
}

fn ask_helper(schema: &Value, value: Option<&Value>) -> anyhow::Result<Finding> {
    let mut command = helper(CHECK_SCHEMA).into_std();
    command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().context("can't start the check of a schema")?;
    let mut input = format!("{schema}\n");
    input.extend(value.map(Value::to_string));
    let sent = child.stdin.as_mut().context("no pipe")?.write_all(input.as_bytes());
    let output = child.wait_with_output()?;
    sent.context("can't send a schema to its check")?;
    let findings = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let last = findings.map_while(Result::ok).last();
    last.with_context(|| format!("the check of a schema ended with {}", output.status))
}

/// The helper's `main`. It reads a line with a schema, and maybe one with a value.
pub fn check_schema() -> ExitCode {
    match examine() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn examine() -> anyhow::Result<()> {
    let report = |finding: Finding| -> anyhow::Result<()> {
        Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&finding)?)?)
    };
    let mut input = String::new();
    io::stdin().read_to_string(&mut input)?;
    limit(Resource::RLIMIT_CORE, 0)?;
    limit(Resource::RLIMIT_DATA, MAX_MEMORY)?;
    limit(Resource::RLIMIT_CPU, MAX_CPU_SECONDS)?;
    report(Finding::Started)?;

    let (schema, value) = input.split_once('\n').context("no schema")?;
    let validator = match jsonschema::validator_for(&serde_json::from_str(schema)?) {
        Ok(validator) => validator,
        Err(error) => return report(Finding::Unusable(format!("{:.1000}", error.to_string()))),
    };
    report(Finding::Usable)?;
    if value.is_empty() {
        return Ok(());
    }
    let value: Value = serde_json::from_str(value)?;
    if validator.is_valid(&value) {
        return report(Finding::Fits);
    }
    // Saying what is wrong can cost far more than finding that something is.
    report(Finding::Misfit)?;
    let mut problems = Vec::new();
    for problem in validator.iter_errors(&value).take(MAX_PROBLEMS) {
        problems.push(format!("at \"{}\", {:.300}.", problem.instance_path(), problem.to_string()));
    }
    report(Finding::Problems(problems.join(" ")))
}
