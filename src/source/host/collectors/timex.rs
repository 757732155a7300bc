//! How well the clock is synchronised.

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::fault::{ReadError, ReadErrorKind};
use crate::source::host::kernel_file::Reader;
use crate::source::host::system_calls;

families! {
    SYNCHRONISED: Gauge "node_timex_sync_status" [] "1 if the clock is synchronised.";
    STATE: Gauge "node_timex_*" [] "From adjtimex.";
    PPS_EVENTS: Counter "node_timex_pps_*_total" [] "From adjtimex.";
}

pub fn open(_: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    from_fn(|_, out| read(out))
}

#[cfg(target_os = "linux")]
fn read(out: &mut Samples) -> Result<(), ReadError> {
    const MICRO: f64 = 1e6;
    /// Frequencies are parts per million, with 16 bits of fraction.
    const SCALED_PPM: f64 = 65_536e6;

    let (state, clock) = system_calls::adjtimex()
        .map_err(|_| ReadError { cause: ReadErrorKind::Refused("adjtimex"), file: None })?;
    let fine = if clock.status & libc::STA_NANO == 0 { MICRO } else { 1e9 };
    out.push(&SYNCHRONISED, &[], (state != libc::TIME_ERROR).into());
    for (family, key, value) in [
        (&STATE, "offset_seconds", clock.offset as f64 / fine),
        (&STATE, "frequency_adjustment_ratio", 1.0 + clock.freq as f64 / SCALED_PPM),
        (&STATE, "maxerror_seconds", clock.maxerror as f64 / MICRO),
        (&STATE, "estimated_error_seconds", clock.esterror as f64 / MICRO),
        (&STATE, "status", clock.status.into()),
        (&STATE, "loop_time_constant", clock.constant as f64),
        (&STATE, "tick_seconds", clock.tick as f64 / MICRO),
        (&STATE, "tai_offset_seconds", clock.tai.into()),
        (&STATE, "pps_frequency_hertz", clock.ppsfreq as f64 / SCALED_PPM),
        (&STATE, "pps_jitter_seconds", clock.jitter as f64 / fine),
        (&STATE, "pps_shift_seconds", clock.shift.into()),
        (&STATE, "pps_stability_hertz", clock.stabil as f64 / SCALED_PPM),
        (&PPS_EVENTS, "jitter", clock.jitcnt as f64),
        (&PPS_EVENTS, "calibration", clock.calcnt as f64),
        (&PPS_EVENTS, "error", clock.errcnt as f64),
        (&PPS_EVENTS, "stability_exceeded", clock.stbcnt as f64),
    ] {
        out.push_keyed(family, key, &[], value);
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn read(_: &mut Samples) -> Result<(), ReadError> {
    Err(ReadError { cause: ReadErrorKind::Missing, file: None })
}
