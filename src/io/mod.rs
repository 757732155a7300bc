//! Ways of reading that several sources share. Nothing here knows what the bytes mean.

mod cores;
pub mod http_client;
mod json_items;
pub mod lines;
pub mod literal;
mod pulse;
pub mod tail;
pub mod walker;

pub use pulse::Pulse;
