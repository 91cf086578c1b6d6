//! The variables that point a command's programs to its proxy.

use std::net::SocketAddr;

use cxagent_os::Env;

/// Programs differ in which spelling they read. Yarn has names of its own, and npm prefers its own
/// to a proxy in `.npmrc`.
const PROXY_NAMES: [&str; 10] = [
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "npm_config_proxy",
    "npm_config_https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
];
const LOOPBACK: &str = "localhost,127.0.0.1,::1";

/// Drops the session's own proxy settings, which may hold a password, under any tool's name for them.
/// A variable such as `GOPROXY` names a mirror, and stays.
pub fn without_proxy_variables(env: Env) -> Env {
    env.retain(|name, _| {
        let name = name.to_ascii_lowercase();
        !name.ends_with("_proxy") && name != "npm_config_noproxy"
    })
}

/// Programs reach the session's loopback directly, unless the user has listed a port of the
/// machine's. Only the proxy can then tell which of the two is meant.
pub fn pointed_to(proxy: SocketAddr, is_loopback_listed: bool, mut env: Env) -> Env {
    let url = format!("http://{proxy}");
    for name in PROXY_NAMES {
        env = env.with(name, &url);
    }
    if !is_loopback_listed {
        env = env.with("no_proxy", LOOPBACK).with("NO_PROXY", LOOPBACK);
    }
    // Node's own `fetch` reads the variables only when it is told to.
    env.with("NODE_USE_ENV_PROXY", "1")
}
