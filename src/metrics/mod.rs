//! Family declarations, collected samples and their text encoding.

mod budget;
#[cfg(any(test, fuzzing))]
pub mod check;
mod encode;
mod exposition;
mod family;
mod label;
mod merger;
mod samples;
mod skips;
mod template;

pub use budget::Budget;
pub use encode::CONTENT_TYPE;
pub use exposition::Exposition;
pub(crate) use family::families;
pub use family::{Family, FamilyKind};
pub use label::{clip, excerpt};
pub use merger::Merger;
pub use samples::{Capacity, Named, Samples, Series};
pub use skips::{Skipped, Skips};
pub use template::Encoder;

#[cfg(test)]
pub use skips::ALL as SKIP_FAMILIES;
