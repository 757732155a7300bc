//! The clock and the time zone, for both back ends.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::families::{TIME, TIME_ZONE};
use crate::clock::unix_now;
use crate::metrics::Samples;

pub struct Clock {
    zone: TimeZone,
}

impl Clock {
    pub fn new() -> Self {
        Self { zone: TimeZone::try_system().unwrap_or(TimeZone::UTC) }
    }

    pub fn read(&self, out: &mut Samples) {
        out.push(&TIME, &[], unix_now());
        let offset = self.zone.to_offset_info(Timestamp::now());
        out.push(&TIME_ZONE, &[offset.abbreviation()], offset.offset().seconds().into());
    }
}
