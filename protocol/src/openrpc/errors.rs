//! The errors in the OpenRPC document, and the methods that give each.

use serde_json::{Map, Value, json};

use crate::code;

/// The start of every method's name.
const EVERY: &[&str] = &[""];

struct Error {
    name: &'static str,
    code: i32,
    message: &'static str,
    /// Whether every method that takes a `sessionId` can give it.
    is_about_session: bool,
    /// The starts of the names of the other methods that can.
    methods: &'static [&'static str],
}

const ERRORS: &[Error] = &[
    Error {
        name: "InvalidParams",
        code: code::INVALID_PARAMS,
        message: "A parameter is missing, malformed or unknown",
        is_about_session: false,
        methods: EVERY,
    },
    Error {
        name: "Internal",
        code: code::INTERNAL,
        message: "A fault in the daemon",
        is_about_session: false,
        methods: EVERY,
    },
    Error {
        name: "NotFound",
        code: code::NOT_FOUND,
        message: "There is no such thing",
        is_about_session: true,
        methods: &["agent/", "automation/", "docs/get", "mcp/", "rule/", "script/", "workflow/"],
    },
    Error {
        name: "Ambiguous",
        code: code::AMBIGUOUS,
        message: "Several things match, which `data.candidates` lists",
        is_about_session: true,
        methods: &[],
    },
    Error {
        name: "TurnRunning",
        code: code::TURN_RUNNING,
        message: "A turn is running",
        is_about_session: false,
        methods: &[
            "session/command",
            "session/configure",
            "session/continue",
            "session/fork",
            "session/merge",
            "session/prompt",
            "session/redo",
            "session/revert",
            "session/rewind",
            "workflow/",
        ],
    },
    Error {
        name: "AlreadyAnswered",
        code: code::ALREADY_ANSWERED,
        message: "The ask is closed, or the call has ended",
        is_about_session: false,
        methods: &["ask/get", "session/answer", "tool/result"],
    },
    Error {
        name: "Config",
        code: code::CONFIG,
        message: "There is no usable provider, or the config is invalid",
        is_about_session: true,
        methods: &["account/", "mcp/", "model/", "project/", "rule/", "session/create", "setup/"],
    },
    Error {
        name: "UnsupportedVersion",
        code: code::UNSUPPORTED_VERSION,
        message: "The daemon speaks only the versions in `data.supported`",
        is_about_session: false,
        methods: &["initialize"],
    },
    Error {
        name: "Forbidden",
        code: code::FORBIDDEN,
        message: "This client may not do that",
        is_about_session: false,
        methods: EVERY,
    },
    Error {
        name: "OverLimit",
        code: code::OVER_LIMIT,
        message: "The request is over a limit",
        is_about_session: false,
        methods: EVERY,
    },
    Error {
        name: "SwitchedOff",
        code: code::SWITCHED_OFF,
        message: "The feature is switched off",
        is_about_session: false,
        methods: &["automation/", "mcp/", "plugin/", "script/", "session/command", "workflow/"],
    },
    Error {
        name: "Storage",
        code: code::STORAGE,
        message: "Something can't be stored or read",
        is_about_session: true,
        methods: &[
            "folder/", "mcp/", "project/", "rule/", "script/", "session/", "setup/", "stats/",
        ],
    },
    Error {
        name: "NameTaken",
        code: code::NAME_TAKEN,
        message: "The name is taken",
        is_about_session: false,
        methods: &[
            "session/command",
            "session/configure",
            "session/create",
            "session/fork",
            "session/provide",
        ],
    },
    Error {
        name: "McpFailed",
        code: code::MCP_FAILED,
        message: "An MCP server failed",
        is_about_session: false,
        methods: &["mcp/", "session/command"],
    },
];

pub(super) fn all() -> Map<String, Value> {
    let mut all = Map::new();
    for Error { name, code, message, .. } in ERRORS {
        all.insert(name.to_string(), json!({ "code": code, "message": message }));
    }
    all
}

pub(super) fn of_method(method: &str, takes_session: bool) -> Vec<Value> {
    let mut references = Vec::new();
    for error in ERRORS {
        let is_listed = error.methods.iter().any(|start| method.starts_with(start));
        if is_listed || (takes_session && error.is_about_session) {
            references.push(json!({ "$ref": format!("#/components/errors/{}", error.name) }));
        }
    }
    references
}
