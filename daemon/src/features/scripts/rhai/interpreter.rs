//! The helper process in which one Rhai script lives.

use std::any::TypeId;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use cxagent_os::inside::{self, receive};
use rhai::{AST, Dynamic, Engine, EvalAltResult, OptimizationLevel, Position, Scope, Stmt};
use serde::Serialize;
use serde_json::Value;

use super::{Call, DIALECTS, Dialect, Fault, Input, Order, Step};

/// The first argument that makes this binary an interpreter.
pub const RUN_RHAI: &str = "__run-rhai";

const MAX_OPERATIONS: u64 = 5_000_000;
const MAX_CALL_DEPTH: usize = 64;
const MAX_EXPRESSION_DEPTH: usize = 256;
/// Enough for those depths without optimisation. It counts as memory.
const STACK_BYTES: usize = 32 << 20;

/// Rhai lets a script catch whatever a callback of `map` or `filter` raises, so these two outlast
/// the errors that they cause.
static OPERATIONS: AtomicU64 = AtomicU64::new(0);
static EARLY_END: OnceLock<Value> = OnceLock::new();

type Raised = Box<EvalAltResult>;

/// The helper's `main`.
pub fn run_rhai() -> ExitCode {
    let live = || -> Result<()> {
        inside::confine()?;
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(serve)?;
        thread.join().ok().context("the interpreter panicked")?
    };
    live().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn serve() -> Result<()> {
    let Order { kind, text } = receive()?;
    let dialect = *DIALECTS.iter().find(|it| it.kind == kind).context("no such dialect")?;
    let engine = engine(dialect);
    let mut scope = Scope::new();
    for name in dialect.variables {
        scope.push(*name, ());
    }
    let ast = match engine.compile_with_scope(&scope, text) {
        Ok(ast) => ast,
        Err(error) => return send::<()>(Err(fault(error.position(), error.err_type()))),
    };
    send(header(dialect, &ast))?;

    let Input::Start { variables, keep } = receive()? else { return Ok(()) };
    for (name, value) in variables {
        scope.set_value(name, dialect.to_rhai(value));
    }
    let ran = engine.eval_ast_with_scope::<Dynamic>(&mut scope, &ast);
    let to_json = |value: &_| dialect.to_json(value).map_err(|why| fault(Position::NONE, why));
    let value = match (EARLY_END.get(), ran) {
        (Some(value), _) => Ok(value.clone()),
        (_, Err(raised)) => Err(explain(dialect, &engine, *raised)),
        (_, Ok(_)) if is_spent() => Err(explain(dialect, &engine, *abort())),
        (_, Ok(value)) => to_json(&value),
    };
    let kept = keep.and_then(|name| scope.get(&name)).map_or(Ok(Value::Null), to_json);
    send(value.and_then(|value| Ok(Step::Ended { value, kept: kept? })))
}

fn engine(dialect: &'static Dialect) -> Engine {
    let mut engine = Engine::new();
    let log = |text: &str, position| drop(call(dialect, "log", vec![text.into()], position));
    engine
        .set_optimization_level(OptimizationLevel::None)
        .set_strict_variables(true)
        .set_max_call_levels(MAX_CALL_DEPTH)
        .set_max_expr_depths(MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_DEPTH)
        .disable_symbol("eval")
        .register_fn("sleep", |_: rhai::INT| no_sleep())
        .register_fn("sleep", |_: rhai::FLOAT| no_sleep())
        // Rhai's own `log` of a float is the logarithm, and would win.
        .register_fn("log", move |number: rhai::FLOAT| log(&number.to_string(), Position::NONE))
        .on_print(move |text| log(text, Position::NONE))
        .on_debug(move |text, _, position| log(text, position))
        .on_progress(|_| {
            OPERATIONS.fetch_add(1, Relaxed);
            (is_spent() || EARLY_END.get().is_some()).then_some(Dynamic::UNIT)
        });
    for &(name, count) in dialect.functions {
        let anything = vec![TypeId::of::<Dynamic>(); count];
        engine.register_raw_fn(name, anything, move |context, arguments| {
            let arguments = arguments.iter().map(|argument| dialect.to_json(argument));
            call(dialect, name, arguments.collect::<Result<_, _>>()?, context.call_position())
        });
    }
    (dialect.extend)(&mut engine);
    engine
}

fn no_sleep() -> Result<(), Raised> {
    Err("a script can't sleep".into())
}

fn is_spent() -> bool {
    OPERATIONS.load(Relaxed) > MAX_OPERATIONS
}

fn abort() -> Raised {
    EvalAltResult::ErrorTerminated(Dynamic::UNIT, Position::NONE).into()
}

fn call(
    dialect: &Dialect,
    function: &str,
    arguments: Vec<Value>,
    position: Position,
) -> Result<Dynamic, Raised> {
    let call = Call { function: function.into(), arguments, line: position.line() };
    match send(Ok(Step::Call(call))).and_then(|()| receive()) {
        Ok(Input::Return(value)) => Ok(dialect.to_rhai(value)),
        Ok(Input::Throw(reason)) => Err(reason.into()),
        Ok(Input::End(value)) => {
            EARLY_END.get_or_init(|| value);
            Err(abort())
        }
        // The daemon is gone.
        Ok(Input::Start { .. }) | Err(_) => std::process::exit(1),
    }
}

/// The value of `meta`, and its line.
fn header(dialect: &Dialect, ast: &AST) -> Result<(Value, usize), Fault> {
    let first = ast.statements().first();
    let position = first.map_or(Position::START, Stmt::position);
    let value = match first {
        Some(Stmt::Var(variable, ..)) if variable.0.name == "meta" => &variable.1,
        _ => {
            let form = r#"it must start with `let meta = #{ name: "…", description: "…" };`"#;
            return Err(fault(position, form));
        }
    };
    let value = value.get_literal_value(None).filter(Dynamic::is_map);
    let value = value.ok_or_else(|| fault(position, "meta must be a map of literals only"))?;
    let value = dialect.to_json(&value).map_err(|reason| fault(position, reason))?;
    Ok((value, position.line().unwrap_or(1)))
}

/// Gives the innermost cause, where it arose.
fn explain(dialect: &Dialect, engine: &Engine, mut raised: EvalAltResult) -> Fault {
    let position = raised.take_position();
    match raised {
        EvalAltResult::ErrorInFunctionCall(_, _, inner, _) => {
            let Fault { line, reason } = explain(dialect, engine, *inner);
            Fault { line: line.or(position.line()), reason }
        }
        EvalAltResult::ErrorTerminated(..) => {
            fault(position, format!("it took over {MAX_OPERATIONS} steps; does a loop never end?"))
        }
        EvalAltResult::ErrorStackOverflow(_) => {
            fault(position, format!("its calls are nested over {MAX_CALL_DEPTH} deep"))
        }
        EvalAltResult::ErrorRuntime(thrown, _) if !thrown.is_unit() => {
            let own = (dialect.own_to_json)(&thrown).map(|json| json.to_string());
            fault(position, own.unwrap_or_else(|| thrown.to_string()))
        }
        // Rhai gives a registered type's path in Rust here.
        EvalAltResult::ErrorMismatchDataType(wanted, given, _) => {
            let [wanted, given] = [&wanted, &given].map(|name| engine.map_type_name(name));
            fault(position, format!("this must be of the type {wanted}, but is {given}"))
        }
        other => fault(position, other),
    }
}

fn fault(position: Position, reason: impl ToString) -> Fault {
    Fault { line: position.line(), reason: reason.to_string() }
}

fn send<T: Serialize>(reply: Result<T, Fault>) -> Result<()> {
    inside::send(&reply)
}
