//! Ways of reading that several sources share. Nothing here knows what the bytes mean.

mod cores;
mod heartbeat;
pub mod http_client;
pub mod input;
mod json_items;
pub mod lines;
pub mod literal;
pub mod names;
pub mod rotated;
pub mod tail;
pub mod walker;

pub use heartbeat::Heartbeat;
