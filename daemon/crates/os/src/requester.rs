//! The environment of the client whose request is being served.
//!
//! It belongs to the request's task, so a method that calls another passes it on, while a turn or
//! a firing, which runs in a task of its own, has only the environment that it was handed.

use crate::env::Env;

tokio::task_local! {
    static ENV: Env;
}

/// Serves a request for the client that has this environment.
pub fn serve<F: Future>(env: Env, request: F) -> impl Future<Output = F::Output> {
    ENV.scope(env, request)
}

/// Gives nothing outside a request.
pub fn env() -> Option<Env> {
    ENV.try_with(Env::clone).ok()
}
