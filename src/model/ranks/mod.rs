//! The ranks of one job, and what their timing shows. No I/O.

pub mod families;
