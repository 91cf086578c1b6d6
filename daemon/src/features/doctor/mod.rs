//! Checks the installation, and says how to mend it.

mod methods;

pub use self::methods::{doctor, failed, ok, warning, window_advice};
