//! Keys, tokens and AWS credentials: where they come from, and how they are renewed.

pub mod aws;
pub mod chatgpt;
mod login_file;
pub mod source;
