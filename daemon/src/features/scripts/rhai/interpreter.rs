//! The helper process in which one Rhai script runs.

use std::any::TypeId;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, anyhow};
use cxagent_os::{receive_request, send_reply};
use rhai::{AST, Dynamic, Engine, EvalAltResult, OptimizationLevel, Position, Scope, Stmt};
use serde_json::Value;

use super::dialect::Dialect;
use super::messages::{Call, Reply, Request, ScriptError, Step};
use crate::features::scripts::limits::PROCESS_LIMITS;

const MAX_OPERATIONS: u64 = 5_000_000;
const MAX_CALL_DEPTH: usize = 64;
const MAX_EXPRESSION_DEPTH: usize = 256;
/// The stack holds those depths even in a debug build. It counts against the memory limit.
const STACK_BYTES: usize = 32 << 20;

// Rhai lets a script catch whatever a callback of `map` or `filter` raises. So the two reasons to
// stop a script are kept here, where they outlast the errors that they cause.
static OPERATIONS: AtomicU64 = AtomicU64::new(0);
static EARLY_RESULT: OnceLock<Value> = OnceLock::new();

type RhaiResult<T> = Result<T, Box<EvalAltResult>>;

/// Compiles and runs one script, which is written in one of `dialects`.
pub fn run_interpreter(dialects: &'static [&'static Dialect]) -> ExitCode {
    match serve_on_large_stack(dialects) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn serve_on_large_stack(dialects: &'static [&'static Dialect]) -> Result<()> {
    PROCESS_LIMITS.impose()?;
    let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
    let thread = builder.spawn(move || serve(dialects))?;
    thread.join().map_err(|_| anyhow!("the interpreter panicked"))?
}

fn serve(dialects: &[&'static Dialect]) -> Result<()> {
    let Some(Request::Compile { kind, text }) = receive_request()? else { return Ok(()) };
    let dialect =
        *dialects.iter().find(|dialect| dialect.kind == kind).context("no such dialect")?;
    let engine = new_engine(dialect);
    let mut scope = Scope::new();
    for name in dialect.variables {
        scope.push(*name, ());
    }
    let ast = match engine.compile_with_scope(&scope, text) {
        Ok(ast) => ast,
        Err(error) => {
            let error = error_at(error.position(), error.err_type());
            return Ok(send_reply(&Reply::Failed(error))?);
        }
    };
    send_reply(&read_header(dialect, &ast).unwrap_or_else(Reply::Failed))?;

    let Some(Request::Start { variables, keep }) = receive_request()? else { return Ok(()) };
    for (name, value) in variables {
        scope.set_value(name, dialect.to_rhai(value));
    }
    let reply = evaluate(dialect, &engine, scope, &ast, keep).unwrap_or_else(Reply::Failed);
    Ok(send_reply(&reply)?)
}

/// Reads the value of `meta` from the first statement, without running it.
fn read_header(dialect: &Dialect, ast: &AST) -> Result<Reply, ScriptError> {
    let first = ast.statements().first();
    let position = first.map_or(Position::START, Stmt::position);
    let expression = match first {
        Some(Stmt::Var(variable, ..)) if variable.0.name == "meta" => &variable.1,
        _ => {
            let message = r#"it must start with `let meta = #{ name: "…", description: "…" };`"#;
            return Err(error_at(position, message));
        }
    };
    let meta = match expression.get_literal_value(None) {
        Some(meta) if meta.is_map() => meta,
        _ => return Err(error_at(position, "meta must be a map of literals only")),
    };
    let header = dialect.to_json(&meta).map_err(|error| error_at(position, error))?;
    Ok(Reply::Compiled { header, header_line: position.line().unwrap_or(1) })
}

/// Runs the script to its end.
fn evaluate(
    dialect: &Dialect,
    engine: &Engine,
    mut scope: Scope,
    ast: &AST,
    keep: Option<String>,
) -> Result<Reply, ScriptError> {
    let to_json =
        |value: &Dynamic| dialect.to_json(value).map_err(|error| error_at(Position::NONE, error));
    let evaluated = engine.eval_ast_with_scope::<Dynamic>(&mut scope, ast);
    let value = match (EARLY_RESULT.get(), evaluated) {
        (Some(value), _) => value.clone(),
        (None, Err(error)) => return Err(explain(dialect, engine, *error)),
        (None, Ok(_)) if is_out_of_operations() => return Err(too_many_steps(Position::NONE)),
        (None, Ok(value)) => to_json(&value)?,
    };
    let kept = match keep.and_then(|name| scope.get(&name)) {
        Some(variable) => to_json(variable)?,
        None => Value::Null,
    };
    Ok(Reply::Stopped(Step::Ended { value, kept }))
}

fn new_engine(dialect: &'static Dialect) -> Engine {
    let mut engine = Engine::new();
    // Rhai's callbacks for printing can't raise an error.
    let log = |text: &str, position| drop(call_daemon(dialect, "log", vec![text.into()], position));
    engine
        .set_optimization_level(OptimizationLevel::None)
        .set_strict_variables(true)
        .set_max_call_levels(MAX_CALL_DEPTH)
        .set_max_expr_depths(MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_DEPTH)
        .disable_symbol("eval")
        .register_fn("sleep", |_: rhai::INT| refuse_sleep())
        .register_fn("sleep", |_: rhai::FLOAT| refuse_sleep())
        // Rhai's own `log` of a float is the logarithm, and would win.
        .register_fn("log", move |number: rhai::FLOAT| log(&number.to_string(), Position::NONE))
        .on_print(move |text| log(text, Position::NONE))
        .on_debug(move |text, _, position| log(text, position))
        .on_progress(|_| {
            OPERATIONS.fetch_add(1, Relaxed);
            // Any value makes Rhai stop the script.
            let must_stop = is_out_of_operations() || EARLY_RESULT.get().is_some();
            if must_stop { Some(Dynamic::UNIT) } else { None }
        });
    for &(name, argument_count) in dialect.functions {
        let any_types = vec![TypeId::of::<Dynamic>(); argument_count];
        engine.register_raw_fn(name, any_types, move |context, arguments| {
            let mut values = Vec::new();
            for argument in arguments.iter() {
                values.push(dialect.to_json(argument).map_err(|error| error.to_string())?);
            }
            call_daemon(dialect, name, values, context.call_position())
        });
    }
    (dialect.register_types)(&mut engine);
    engine
}

fn refuse_sleep() -> RhaiResult<()> {
    Err("a script can't sleep".into())
}

fn is_out_of_operations() -> bool {
    OPERATIONS.load(Relaxed) > MAX_OPERATIONS
}

fn call_daemon(
    dialect: &Dialect,
    function: &str,
    arguments: Vec<Value>,
    position: Position,
) -> RhaiResult<Dynamic> {
    let call = Call { function: function.into(), arguments, line: position.line() };
    let answer = send_reply(&Reply::Stopped(Step::Call(call))).and_then(|()| receive_request());
    match answer {
        Ok(Some(Request::Return(value))) => Ok(dialect.to_rhai(value)),
        Ok(Some(Request::Throw(message))) => Err(message.into()),
        Ok(Some(Request::End(value))) => {
            EARLY_RESULT.get_or_init(|| value);
            Err(EvalAltResult::ErrorTerminated(Dynamic::UNIT, Position::NONE).into())
        }
        // The daemon is gone, or out of step.
        Ok(None | Some(Request::Compile { .. } | Request::Start { .. })) | Err(_) => {
            std::process::exit(1)
        }
    }
}

/// Returns the innermost cause of an error, and where it arose.
fn explain(dialect: &Dialect, engine: &Engine, mut error: EvalAltResult) -> ScriptError {
    let position = error.take_position();
    match error {
        EvalAltResult::ErrorInFunctionCall(_, _, inner, _) => {
            let ScriptError { line, message } = explain(dialect, engine, *inner);
            ScriptError { line: line.or(position.line()), message }
        }
        EvalAltResult::ErrorTerminated(..) => too_many_steps(position),
        EvalAltResult::ErrorStackOverflow(_) => {
            error_at(position, format!("its calls are nested over {MAX_CALL_DEPTH} deep"))
        }
        EvalAltResult::ErrorRuntime(thrown, _) if !thrown.is_unit() => {
            match (dialect.custom_to_json)(&thrown) {
                Some(json) => error_at(position, json),
                None => error_at(position, thrown),
            }
        }
        // Rhai names a custom type by its Rust path here.
        EvalAltResult::ErrorMismatchDataType(expected, actual, _) => {
            let expected = engine.map_type_name(&expected);
            let actual = engine.map_type_name(&actual);
            error_at(position, format!("this must be of the type {expected}, but is {actual}"))
        }
        other => error_at(position, other),
    }
}

fn too_many_steps(position: Position) -> ScriptError {
    error_at(position, format!("it took over {MAX_OPERATIONS} steps; does a loop never end?"))
}

fn error_at(position: Position, message: impl ToString) -> ScriptError {
    ScriptError { line: position.line(), message: message.to_string() }
}
