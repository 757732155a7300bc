//! Typed replies, shared by the API and the commands. They are made from snapshots.

pub mod board;
pub mod curves;
pub mod goal;
mod groups;
pub mod listing;
pub mod nodes;
mod params;
mod participant_rounds;
pub mod printout;
pub mod resources;
pub mod rounds;
pub mod run_list;
pub mod run_table;
pub mod runs;
pub mod sources;
mod spread;
mod statistics;
mod target;
pub mod visible_gpus;
pub mod who;
