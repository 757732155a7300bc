//! Typed replies, shared by the API and the commands.

pub mod nodes;
pub mod resources;
pub mod rounds;
