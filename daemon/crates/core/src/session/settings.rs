//! How two sets of settings combine.

use cxagent_protocol::{SandboxSettings, Settings};

/// The settings after a change. What the change names is replaced.
pub fn updated(old: Settings, change: Settings) -> Settings {
    let sandbox = merge(old.sandbox, change.sandbox, |old, change| SandboxSettings {
        mode: change.mode.or(old.mode),
        writable: change.writable.or(old.writable),
        network: change.network.or(old.network),
        domains: change.domains.or(old.domains),
    });
    Settings {
        provider: change.provider.or(old.provider),
        effort: change.effort.or(old.effort),
        edits: change.edits.or(old.edits),
        work: change.work.or(old.work),
        delegation: change.delegation.or(old.delegation),
        tools: change.tools.or(old.tools),
        max_turns: change.max_turns.or(old.max_turns),
        trust: change.trust.or(old.trust),
        allow: change.allow.or(old.allow),
        deny: change.deny.or(old.deny),
        sandbox,
        on_ask: change.on_ask.or(old.on_ask),
        instructions: change.instructions.or(old.instructions),
    }
}

/// The fields of `new` that differ from `old`, each with its whole value.
pub fn difference(old: &Settings, new: Settings) -> Settings {
    fn changed<T: PartialEq>(old: &Option<T>, new: Option<T>) -> Option<T> {
        if new == *old { None } else { new }
    }
    Settings {
        provider: changed(&old.provider, new.provider),
        effort: changed(&old.effort, new.effort),
        edits: changed(&old.edits, new.edits),
        work: changed(&old.work, new.work),
        delegation: changed(&old.delegation, new.delegation),
        tools: changed(&old.tools, new.tools),
        max_turns: changed(&old.max_turns, new.max_turns),
        trust: changed(&old.trust, new.trust),
        allow: changed(&old.allow, new.allow),
        deny: changed(&old.deny, new.deny),
        sandbox: changed(&old.sandbox, new.sandbox),
        on_ask: changed(&old.on_ask, new.on_ask),
        instructions: changed(&old.instructions, new.instructions),
    }
}

/// The settings during a turn. Its rules, writable folders and domains add to the session's.
pub fn overridden(mut session: Settings, mut turn: Settings) -> Settings {
    turn.allow = joined(session.allow.take(), turn.allow);
    turn.deny = joined(session.deny.take(), turn.deny);
    if let (Some(session), Some(turn)) = (&mut session.sandbox, &mut turn.sandbox) {
        turn.writable = joined(session.writable.take(), turn.writable.take());
        turn.domains = joined(session.domains.take(), turn.domains.take());
    }
    updated(session, turn)
}

fn joined<T: Clone>(first: Option<Vec<T>>, second: Option<Vec<T>>) -> Option<Vec<T>> {
    merge(first, second, |first, second| [first, second].concat())
}

/// Combines two values if both are there, and otherwise returns whichever is.
fn merge<T>(first: Option<T>, second: Option<T>, combine: impl FnOnce(T, T) -> T) -> Option<T> {
    match (first, second) {
        (Some(first), Some(second)) => Some(combine(first, second)),
        (first, second) => first.or(second),
    }
}
