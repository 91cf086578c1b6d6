//! Hosts and addresses: what a connection leads to, and how a user names it.

mod address;
mod domain;
mod endpoint;
#[cfg(test)]
mod tests;

pub use self::address::Reach;
pub use self::domain::Domain;
pub use self::endpoint::{Endpoint, Host};
