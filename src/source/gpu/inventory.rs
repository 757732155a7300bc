//! What is remembered about each GPU, through its loss and through reloads of NVML.

use std::collections::BTreeMap;
use std::time::Instant;

use super::families as f;
use crate::clock::unix_now;
use crate::metrics::Samples;

const MAX_REMEMBERED_GPUS: usize = 256;
const MAX_XID_CODES: usize = 256;

#[derive(Clone, Default)]
pub struct Identity {
    pub index: String,
    /// Empty for a GPU that has never answered.
    pub uuid: String,
    /// The remaining labels of `swarmscope_gpu_info`.
    pub details: [String; 6],
}

impl Identity {
    /// Indexes shift when a GPU disappears, so the UUID decides.
    pub fn is(&self, other: &Self) -> bool {
        self.uuid == other.uuid && (!self.uuid.is_empty() || self.index == other.index)
    }
}

#[derive(Default)]
pub struct Remembered {
    pub identity: Identity,
    pub answered_at: Option<Instant>,
    /// Count and last time, by code.
    xids: BTreeMap<u64, (u64, f64)>,
}

#[derive(Default)]
pub struct Inventory(pub Vec<Remembered>);

impl Inventory {
    pub fn remember(&mut self, identity: &Identity) -> &mut Remembered {
        let nameless_twin = |gpu: &Identity| gpu.uuid.is_empty() && gpu.index == identity.index;
        self.0.retain(|gpu| identity.is(&gpu.identity) || !nameless_twin(&gpu.identity));
        let at = self.0.iter().position(|gpu| gpu.identity.is(identity)).unwrap_or_else(|| {
            if self.0.len() == MAX_REMEMBERED_GPUS {
                self.0.remove(0);
            }
            self.0.push(Remembered::default());
            self.0.len() - 1
        });
        self.0[at].identity = identity.clone();
        &mut self.0[at]
    }

    /// Gives a GPU that was lost before the start a series to be down in.
    pub fn expect_gpu_at(&mut self, index: usize) {
        let index = index.to_string();
        if !self.0.iter().any(|gpu| gpu.identity.index == index) {
            self.remember(&Identity { index, ..Identity::default() });
        }
    }
}

impl Remembered {
    pub fn count_xid(&mut self, code: u64) {
        if self.xids.len() < MAX_XID_CODES || self.xids.contains_key(&code) {
            let (count, last_time) = self.xids.entry(code).or_default();
            *count += 1;
            *last_time = unix_now();
        }
    }

    pub fn export(&self, out: &mut Samples) {
        let Identity { index, uuid, details: [name, driver, bus, minor, serial, vbios] } =
            &self.identity;
        if !driver.is_empty() || !uuid.is_empty() {
            out.push(&f::INFO, &[index, uuid, name, driver, bus, minor, serial, vbios], 1.0);
        }
        let age = self.answered_at.map(|time| time.elapsed().as_millis() as f64 / 1e3);
        out.push_some(&f::READING_AGE, &[index, uuid], age);
        for (code, (count, last_time)) in &self.xids {
            let labels = [index, uuid, &*code.to_string()];
            out.push(&f::XID_ERRORS, &labels, *count as f64);
            out.push(&f::XID_TIME, &labels, *last_time);
        }
    }
}
