//! What is remembered about each GPU, through its loss and through reloads of its driver.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::families as f;
use super::reading::Identity;
use super::series::GpuSeries;
use crate::clock::unix_now;
use crate::model::faults::{EVENT_SECONDS, Finding, Severity, class_of_xid};

const MAX_REMEMBERED_GPUS: usize = 256;
const MAX_XID_CODES: usize = 256;

/// A GPU and its place in its driver's list.
#[derive(Default)]
pub struct Seat {
    pub index: u32,
    /// Empty for a GPU that has never answered.
    pub identity: Identity,
}

impl Seat {
    /// Indexes shift when a GPU disappears, so the UUID decides.
    pub fn has_same_gpu(&self, other: &Self) -> bool {
        let uuid = &self.identity.uuid;
        *uuid == other.identity.uuid && (!uuid.is_empty() || self.index == other.index)
    }
}

/// A GPU that has been seen, whether or not it still answers.
#[derive(Default)]
pub struct Remembered {
    pub seat: Arc<Seat>,
    pub answered_at: Option<Instant>,
    /// Count and last time, by code.
    xids: BTreeMap<u64, (u64, f64)>,
    pub last_xid: Option<u64>,
    /// When the GPU was last let go of, which a reset needs. Xids from before are no faults.
    pub released_at: f64,
}

/// All the GPUs of one maker that have been seen.
#[derive(Default)]
pub struct Inventory(pub Vec<Remembered>);

impl Inventory {
    pub fn remember(&mut self, seat: &Arc<Seat>) -> &mut Remembered {
        let is_own = |gpu: &Remembered| gpu.seat.has_same_gpu(seat);
        let nameless_twin = |gpu: &Seat| gpu.identity.uuid.is_empty() && gpu.index == seat.index;
        self.0.retain(|gpu| is_own(gpu) || !nameless_twin(&gpu.seat));
        let at = self.0.iter().position(is_own).unwrap_or_else(|| {
            if self.0.len() == MAX_REMEMBERED_GPUS {
                self.0.remove(0);
            }
            self.0.push(Remembered::default());
            self.0.len() - 1
        });
        self.0[at].seat = seat.clone();
        &mut self.0[at]
    }

    /// Gives a GPU that was lost before the start a series to be down in.
    pub fn expect_gpu_at(&mut self, index: u32) {
        if !self.0.iter().any(|gpu| gpu.seat.index == index) {
            // It keeps its place in lists such as `CUDA_VISIBLE_DEVICES=0,1,2`.
            let identity = Identity { runtime_indexes: vec![index], ..Identity::default() };
            self.remember(&Arc::new(Seat { index, identity }));
        }
    }

    /// One more than the highest index.
    pub fn span(&self) -> u32 {
        self.0.iter().map(|gpu| gpu.seat.index + 1).max().unwrap_or(0)
    }
}

impl Remembered {
    pub fn count_xid(&mut self, code: u64) {
        self.last_xid = Some(code);
        if self.xids.len() < MAX_XID_CODES || self.xids.contains_key(&code) {
            let (count, last_time) = self.xids.entry(code).or_default();
            *count += 1;
            *last_time = unix_now();
        }
    }

    /// Broken hardware does not mend, so those Xids have no term.
    pub fn xid_faults(&self, now: f64) -> impl Iterator<Item = Finding> {
        self.xids.iter().filter_map(move |(&code, &(count, time))| {
            let (kind, words) = class_of_xid(code);
            let is_current = kind.severity == Severity::Critical || now - time < EVENT_SECONDS;
            (is_current && time > self.released_at).then(|| {
                let times = if count > 1 { format!(", {count} times") } else { String::new() };
                let words = words.map(|words| format!(": {words}")).unwrap_or_default();
                kind.found(format!("Xid {code}{times}{words}")).in_part(code).at(time)
            })
        })
    }

    pub fn export(&self, series: &mut GpuSeries) {
        let Identity { uuid, name, driver_version, pci_bus_id, minor, serial, vbios, .. } =
            &self.seat.identity;
        if !driver_version.is_empty() || !uuid.is_empty() {
            series.push(&f::INFO, &[name, driver_version, pci_bus_id, minor, serial, vbios], 1.0);
        }
        let age = self.answered_at.map(|time| time.elapsed().as_millis() as f64 / 1e3);
        series.push_some(&f::READING_AGE, age);
        for (code, (count, last_time)) in &self.xids {
            let code = code.to_string();
            series.push(&f::XID_ERRORS, &[&code], *count as f64);
            series.push(&f::XID_TIME, &[&code], *last_time);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_xids_of_broken_hardware_outlast_a_quarter_of_an_hour() {
        let mut gpu = Remembered::default();
        [13, 45, 79, 94].into_iter().for_each(|code| gpu.count_xid(code));
        let after = |seconds| {
            Vec::from_iter(gpu.xid_faults(unix_now() + seconds).map(|fault| fault.kind.name))
        };
        assert_eq!(
            after(0.0),
            ["gpu_xid_program", "gpu_xid_notice", "gpu_xid_hardware", "gpu_xid"]
        );
        assert_eq!(after(EVENT_SECONDS + 1.0), ["gpu_xid_hardware"]);
    }
}
