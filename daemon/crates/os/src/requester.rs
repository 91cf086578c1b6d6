//! The environment of the client whose request is being served.
//!
//! It belongs to the request's task, so a method that calls another passes it on, while a turn or
//! a firing, which runs in a task of its own, has only the environment that it was handed.

use crate::env::{Env, REQUESTER};

/// Serves a request for the client that has this environment.
pub fn serve<F: Future>(env: Env, request: F) -> impl Future<Output = F::Output> {
    REQUESTER.scope(env, request)
}

/// Gives the client's environment, or nothing outside a request.
pub fn env() -> Option<Env> {
    REQUESTER.try_with(Env::clone).ok()
}
