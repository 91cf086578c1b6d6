//! The limits of the helper process in which a script runs.

use cxagent_os::HelperLimits;
use nix::sys::resource::Resource;

pub const PROCESS_LIMITS: HelperLimits = HelperLimits {
    cpu_seconds: 10,
    memory_resource: Resource::RLIMIT_DATA,
    memory_mib: 256,
    reply_mib: 16,
};
