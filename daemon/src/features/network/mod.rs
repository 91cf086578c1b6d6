//! The ways out of a session's private network, and into it.

mod dial;
pub mod exchange;
mod forwards;
mod loopback;
mod methods;
mod proxy;
mod upstream;
mod variables;

pub use self::dial::Dialer;
pub use self::forwards::Forwards;
pub use self::loopback::Passage;
pub use self::methods::{forward, unforward};
pub use self::proxy::Proxy;
pub use self::variables::without_proxy_variables;
