//! Error codes, beyond the standard ones of JSON-RPC.

/// The standard code for parameters that are missing, malformed or unknown.
pub const INVALID_PARAMS: i32 = -32602;
/// The standard code for a fault in the daemon.
pub const INTERNAL: i32 = -32603;

pub const NOT_FOUND: i32 = -32001;
/// `data.candidates` lists what matched.
pub const AMBIGUOUS: i32 = -32002;
pub const TURN_RUNNING: i32 = -32003;
/// An ask is closed already, or a call has ended.
pub const ALREADY_ANSWERED: i32 = -32004;
/// No usable provider, or an invalid config.
pub const CONFIG: i32 = -32005;
/// `data.supported` lists the versions that the daemon speaks.
pub const UNSUPPORTED_VERSION: i32 = -32006;
pub const FORBIDDEN: i32 = -32007;
pub const OVER_LIMIT: i32 = -32008;
pub const SWITCHED_OFF: i32 = -32009;
pub const STORAGE: i32 = -32010;
pub const NAME_TAKEN: i32 = -32011;
/// An MCP server is down, gave no result, or refused a login.
pub const MCP_FAILED: i32 = -32012;
