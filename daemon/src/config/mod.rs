//! `config.json`, read once into valid types.

mod model;

pub use model::*;
