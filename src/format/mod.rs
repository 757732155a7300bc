//! Readers of the files that trainers write. Each fills draft runs, which a source then publishes.

pub mod events;
pub mod table;
