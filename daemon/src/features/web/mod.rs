//! The tools that fetch pages and send HTTP requests.

mod address;
mod charset;
mod exchange;
mod markdown;
mod request;
#[cfg(test)]
mod tests;
mod tools;

pub use self::exchange::send;
pub use self::markdown::{CONVERT_HTML, convert_html};
pub use self::request::Request;
pub use self::tools::{FETCH, REQUEST};
