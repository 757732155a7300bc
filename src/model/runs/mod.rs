//! The model that every training source feeds: run > round > participant. No I/O.

mod balance;
mod choice;
mod chunk;
mod curve;
mod export;
mod extremes;
pub mod families;
mod filtered_loss;
pub mod history;
mod intake;
mod labels;
pub mod liveness;
mod names;
mod omissions;
mod params;
mod points;
mod recording;
mod reports;
mod roster;
mod round_series;
mod run;
mod status;
mod store;
mod thinning;
mod timing;
mod timing_series;
mod weights;

pub use balance::{Reason, ValueTally};
pub use choice::choose_runs;
pub use curve::Curve;
pub use export::RunExporter;
pub use labels::ParticipantLabels;
pub use names::ByName;
pub use params::{MAX_PARAMS, Param, Params};
pub use points::{Cursor, Point, Points};
pub use recording::Repeats;
pub use roster::{NodeLoad, Participant, ParticipantActivity};
pub use run::{Run, RunParticipant};
pub use status::{RunState, RunStatus};
pub use store::{Feed, RunStore, Snapshot};
pub use timing::{
    ClientPhase, ClientTurn, Delay, DelayCause, MIN_ROUNDS, Precision, RequestFailure,
    RequestOutcome, Split, Step, median,
};

#[cfg(test)]
mod tests;
