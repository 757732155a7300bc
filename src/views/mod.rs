//! Typed replies, shared by the API and the commands. They are made from snapshots.

pub mod nodes;
pub mod resources;
pub mod rounds;
pub mod runs;
pub mod sources;
pub mod visible_gpus;
