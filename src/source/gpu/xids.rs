//! The errors that NVIDIA's driver has reported, from its events and from the kernel's log.

use std::collections::BTreeMap;

use super::kernel_log::LoggedGpuError;
use crate::clock::unix_now;
use crate::model::faults::{
    EVENT_SECONDS, FaultKind, HardwareFault, Severity, class_of_xid, table,
};

const MAX_CODES: usize = 256;
/// How long a critical error from before the start counts as a fault. A reset leaves no line in the
/// kernel's log, so the hardware may have been repaired since.
const EARLIER_DAMAGE_SECONDS: f64 = 86_400.0;

/// How often one Xid code has occurred.
#[derive(Clone, Copy, Default)]
pub struct XidCount {
    events: u64,
    logged: u64,
    logged_before_start: u64,
    /// When the code last occurred, in Unix seconds.
    pub last_time: f64,
    /// Whether the log has called it fatal, which the code alone does not always tell.
    is_fatal: bool,
}

impl XidCount {
    /// Most errors arrive both as an event and as a log line, so the larger of the two counts is used.
    pub fn count(&self) -> u64 {
        self.logged_before_start + self.events.max(self.logged)
    }

    fn fault(
        &self,
        kind: &'static FaultKind,
        name: String,
        words: Option<&str>,
    ) -> Option<HardwareFault> {
        let is_earlier = self.count() == self.logged_before_start;
        let lasts = match (kind.severity, is_earlier) {
            (Severity::Critical, false) => f64::INFINITY,
            (Severity::Critical, true) => EARLIER_DAMAGE_SECONDS,
            _ => EVENT_SECONDS,
        };
        let times =
            if self.count() > 1 { format!(", {} times", self.count()) } else { String::new() };
        let when = if is_earlier { ", before swarmscope started" } else { "" };
        let words = words.map(|words| format!(": {words}")).unwrap_or_default();
        (unix_now() - self.last_time < lasts)
            .then(|| kind.found(format!("{name}{times}{when}{words}")).at(self.last_time))
    }
}

/// The errors of one GPU, or of a node's NVSwitches, by code.
#[derive(Default)]
pub struct Xids {
    pub by_code: BTreeMap<u64, XidCount>,
    /// When the GPUs were last released (which a reset needs) or their driver was loaded, in Unix
    /// seconds. Earlier errors are not faults.
    pub cleared_at: f64,
}

impl Xids {
    fn tally(&mut self, code: u64) -> Option<&mut XidCount> {
        let has_room = self.by_code.len() < MAX_CODES || self.by_code.contains_key(&code);
        has_room.then(|| self.by_code.entry(code).or_default())
    }

    pub fn add_event(&mut self, code: u64) {
        if let Some(tally) = self.tally(code) {
            tally.events += 1;
            tally.last_time = unix_now();
        }
    }

    pub fn add_logged(&mut self, report: &LoggedGpuError) {
        let cleared_at = self.cleared_at;
        if let Some(tally) = self.tally(report.code) {
            let count = if report.is_before_start {
                &mut tally.logged_before_start
            } else {
                &mut tally.logged
            };
            *count += 1;
            tally.is_fatal = report.is_fatal || (tally.is_fatal && tally.last_time > cleared_at);
            tally.last_time = tally.last_time.max(report.time);
        }
    }

    pub fn last_code(&self) -> Option<u64> {
        let newest = self.by_code.iter().max_by(|a, b| a.1.last_time.total_cmp(&b.1.last_time));
        newest.map(|(&code, _)| code)
    }

    fn uncleared(&self) -> impl Iterator<Item = (u64, &XidCount)> {
        let all = self.by_code.iter().map(|(&code, tally)| (code, tally));
        all.filter(|(_, tally)| tally.last_time > self.cleared_at)
    }

    pub fn gpu_faults(&self) -> impl Iterator<Item = HardwareFault> {
        self.uncleared().filter_map(|(code, tally)| {
            let (kind, words) = class_of_xid(code);
            let kind = if tally.is_fatal { &table::XID_HARDWARE } else { kind };
            Some(tally.fault(kind, format!("Xid {code}"), words)?.in_part(code))
        })
    }

    pub fn switch_faults(&self) -> impl Iterator<Item = HardwareFault> {
        self.uncleared().filter_map(|(code, tally)| {
            let kind = if tally.is_fatal { &table::SWITCH_ERROR } else { &table::SWITCH_NOTICE };
            Some(tally.fault(kind, format!("SXid {code}"), None)?.in_part(code))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults_after(seconds: f64, is_before_start: bool) -> Vec<&'static str> {
        let mut xids = Xids::default();
        for code in [13, 45, 79, 94] {
            let time = unix_now() - seconds;
            xids.add_logged(&LoggedGpuError { code, time, is_before_start, is_fatal: false });
        }
        xids.gpu_faults().map(|fault| fault.kind.name).collect()
    }

    #[test]
    fn only_the_xids_of_broken_hardware_outlast_a_quarter_of_an_hour() {
        let all = ["gpu_xid_program", "gpu_xid_notice", "gpu_xid_hardware", "gpu_xid"];
        assert_eq!(faults_after(0.0, false), all);
        assert_eq!(faults_after(EVENT_SECONDS + 1.0, true), ["gpu_xid_hardware"]);
        assert_eq!(faults_after(EARLIER_DAMAGE_SECONDS + 1.0, false), ["gpu_xid_hardware"]);
        assert_eq!(faults_after(EARLIER_DAMAGE_SECONDS + 1.0, true), [""; 0]);
    }
}
