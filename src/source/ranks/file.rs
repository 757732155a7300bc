//! The formats of a rank's file, which docs/probe.md describes. Every later release must read them.

use serde::de::DeserializeOwned;

use crate::model::ranks::{Phase, RankIdentity, RankStatus, Reading, StepRow};

const MAGIC: &[u8; 8] = b"SWSCRANK";
pub const HEAD_BYTES: usize = 2048;
/// The size of a slot in each format, starting with format 1.
const SLOT_BYTES: [usize; 2] = [24576, 57344];
/// A slot begins with its checksum, the number of its write, and two lengths.
pub const SLOT_HEAD_BYTES: usize = 20;
const MAX_RANKS: u32 = 1 << 20;
/// Limits on values: over 30,000 years, and an exabyte. No sum of smaller values overflows.
const MAX_SECONDS: f64 = 1e12;
const MAX_READING: f64 = 1e18;

const FOREIGN: &str = "is not a rank's file; move it out of this folder";
pub const DAMAGED: &str = "is damaged";

/// The start of a file.
pub struct RankFileHeader {
    pub identity: RankIdentity,
    /// The steps that the rank has finished, which may be more than its status says.
    pub steps: u64,
    slot_bytes: usize,
}

/// The field of a `StepRow` that a column of the file goes into.
#[derive(Clone, Copy)]
enum MeasureColumn {
    Phase(usize),
    Reading(usize),
    /// A measure from a newer probe, which is ignored.
    Unknown,
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

fn take_length(bytes: &mut &[u8]) -> Option<usize> {
    take(bytes).map(|length| u32::from_le_bytes(length) as usize)
}

fn json<T: DeserializeOwned>(bytes: &[u8], length: usize) -> Option<T> {
    serde_json::from_slice(bytes.get(..length)?).ok()
}

fn are_times(seconds: &[f64]) -> bool {
    seconds.iter().all(|seconds| (0.0..MAX_SECONDS).contains(seconds))
}

/// A slot's write number (0 before the first write), and how many of its bytes are used.
pub fn slot_head(mut head: &[u8]) -> Option<(u64, usize)> {
    take::<4>(&mut head)?;
    let number = u64::from_le_bytes(take(&mut head)?);
    Some((
        number,
        SLOT_HEAD_BYTES
            .saturating_add(take_length(&mut head)?)
            .saturating_add(take_length(&mut head)?),
    ))
}

impl RankFileHeader {
    pub fn parse(mut head: &[u8]) -> Result<Self, &'static str> {
        take(&mut head).filter(|magic| magic == MAGIC).ok_or(FOREIGN)?;
        let format =
            take_length(&mut head).and_then(|format| format.checked_sub(1)).ok_or(DAMAGED)?;
        let &slot_bytes =
            SLOT_BYTES.get(format).ok_or("was written by a newer swarmscope; upgrade this one")?;
        let (length, steps) = take_length(&mut head).zip(take(&mut head)).ok_or(DAMAGED)?;
        let is_sound = |own: &RankIdentity| {
            own.rank < own.world
                && own.world <= MAX_RANKS
                && own.attempt < u32::MAX
                && are_times(&[own.created, own.interval])
        };
        let identity = json(head, length).filter(is_sound).ok_or(DAMAGED)?;
        Ok(Self { identity, steps: u64::from_le_bytes(steps), slot_bytes })
    }

    /// The offsets of the two slots, and of the text that a signal handler may append.
    pub fn offsets(&self) -> [usize; 3] {
        [0, 1, 2].map(|slots| HEAD_BYTES + slots * self.slot_bytes)
    }

    pub fn slot_bytes(&self) -> usize {
        self.slot_bytes
    }

    /// The columns of a row. Format 1 names no measures, and has just the phases.
    fn columns(&self) -> Vec<MeasureColumn> {
        let column = |name: &String| {
            let phase =
                Phase::ALL.iter().position(|phase| phase.label() == name).map(MeasureColumn::Phase);
            let reading =
                || Reading::NAMES.iter().position(|own| own == name).map(MeasureColumn::Reading);
            phase.or_else(reading).unwrap_or(MeasureColumn::Unknown)
        };
        match &self.identity.measures[..] {
            [] => (0..Phase::ALL.len()).map(MeasureColumn::Phase).collect(),
            names => names.iter().map(column).collect(),
        }
    }

    /// Decodes a slot. `None` if it is torn, or holds values that no rank writes.
    pub fn report(&self, mut slot: &[u8]) -> Option<(RankStatus, Vec<StepRow>)> {
        let (sum, body) = (u32::from_le_bytes(take(&mut slot)?), slot);
        take::<8>(&mut slot)?;
        let (text, rows) = (take_length(&mut slot)?, take_length(&mut slot)?);
        let rows = slot.get(text..)?.get(..rows)?;
        let mut crc = flate2::Crc::new();
        crc.update(&body[..body.len() - slot.len() + text + rows.len()]);
        if crc.sum() != sum {
            return None;
        }
        let status: RankStatus = json(slot, text)?;
        let columns = self.columns();
        let parse = |mut bytes: &[u8]| {
            let mut row =
                StepRow { steps: u64::from_le_bytes(take(&mut bytes)?), ..StepRow::default() };
            for column in &columns {
                let figure = f64::from_le_bytes(take(&mut bytes)?);
                match *column {
                    MeasureColumn::Phase(at) => row.totals.0[at] = figure,
                    MeasureColumn::Reading(at) => row.readings[at] = figure,
                    MeasureColumn::Unknown => {}
                }
            }
            let is_sound =
                are_times(&row.totals.0) && row.readings.iter().all(|own| own.abs() < MAX_READING);
            (is_sound && (1..i64::MAX as u64).contains(&row.steps)).then_some(row)
        };
        let rows = rows.chunks(8 * (1 + columns.len()));
        let mut sound = Vec::with_capacity(rows.len());
        for bytes in rows {
            sound
                .push(parse(bytes).filter(|new| {
                    sound.last().is_none_or(|old: &StepRow| old.steps < new.steps)
                })?);
        }
        let times = [status.seconds, status.idle, status.longest_pause, status.cpu_wait];
        let more = [status.warm_up_seconds, status.warm_up_cpu_wait, status.worker_seconds];
        let is_sound = are_times(&times) && are_times(&more) && are_times(&status.totals.0);
        let counts = status
            .non_finite
            .iter()
            .flat_map(|own| [own.last, own.count])
            .chain(status.begun.values().copied());
        let is_sound = is_sound && counts.chain([status.steps]).all(|count| count < 1 << 48);
        is_sound.then_some((status, sound))
    }
}
