//! The format of a rank's file, which docs/pytorch.md describes. Every later release must read it.

use serde::de::DeserializeOwned;

use crate::model::ranks::{Identity, Phases, Row, Status};

const MAGIC: &[u8; 8] = b"SWSCRANK";
const VERSION: u32 = 1;
pub const HEAD_BYTES: usize = 2048;
const SLOT_BYTES: usize = 24576;
/// Anything beyond this was added by the rank's handler of SIGTERM.
pub const FILE_BYTES: usize = HEAD_BYTES + 2 * SLOT_BYTES;
const ROW_BYTES: usize = 72;
const MAX_RANKS: u32 = 1 << 20;
/// Over 30,000 years. No sum of such times overflows.
const MAX_SECONDS: f64 = 1e12;

const FOREIGN: &str = "is not a rank's file; move it out of this folder";
const DAMAGED: &str = "is damaged";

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

/// With the steps that it has finished, which may be more than its status says.
pub fn identity(mut head: &[u8]) -> Result<(Identity, u64), &'static str> {
    take(&mut head).filter(|magic| magic == MAGIC).ok_or(FOREIGN)?;
    if take(&mut head).map(u32::from_le_bytes).ok_or(DAMAGED)? != VERSION {
        return Err("is from a later swarmscope; upgrade this one");
    }
    let (length, steps) = take_length(&mut head).zip(take(&mut head)).ok_or(DAMAGED)?;
    let is_sound = |own: &Identity| {
        own.rank < own.world
            && own.world <= MAX_RANKS
            && own.attempt < u32::MAX
            && are_times(&[own.created, own.interval])
    };
    Ok((json(head, length).filter(is_sound).ok_or(DAMAGED)?, u64::from_le_bytes(steps)))
}

/// From the newer of the two slots that is whole. A rank that has only just started has neither.
pub fn report(slots: &[u8]) -> Result<(Status, Vec<Row>), &'static str> {
    let number =
        |slot: &&[u8]| slot.get(4..).and_then(|mut rest| take(&mut rest)).map(u64::from_le_bytes);
    let mut written: Vec<_> =
        slots.chunks(SLOT_BYTES).take(2).filter(|slot| number(slot) > Some(0)).collect();
    written.sort_by_key(number);
    let is_new = written.is_empty() && slots.len() >= 2 * SLOT_BYTES;
    written.into_iter().rev().find_map(read_slot).or(is_new.then(Default::default)).ok_or(DAMAGED)
}

fn read_slot(mut slot: &[u8]) -> Option<(Status, Vec<Row>)> {
    let (sum, body) = (u32::from_le_bytes(take(&mut slot)?), slot);
    take::<8>(&mut slot)?;
    let (text, rows) = (take_length(&mut slot)?, take_length(&mut slot)?);
    let rows = slot.get(text..)?.get(..rows)?;
    let mut crc = flate2::Crc::new();
    crc.update(&body[..body.len() - slot.len() + text + rows.len()]);
    let status: Status = json(slot, text).filter(|_| crc.sum() == sum)?;
    let row = |mut row: &[u8]| {
        let steps = u64::from_le_bytes(take(&mut row)?);
        let totals =
            Phases(std::array::from_fn(|_| take(&mut row).map_or(f64::NAN, f64::from_le_bytes)));
        (are_times(&totals.0) && (1..i64::MAX as u64).contains(&steps))
            .then_some(Row { steps, totals })
    };
    let mut sound = Vec::with_capacity(rows.len() / ROW_BYTES);
    for bytes in rows.chunks(ROW_BYTES) {
        sound.push(
            row(bytes).filter(|new| sound.last().is_none_or(|old: &Row| old.steps < new.steps))?,
        );
    }
    let times = [status.seconds, status.idle, status.longest_pause, status.cpu_wait];
    let more = [status.warm_up_seconds, status.warm_up_cpu_wait, status.worker_seconds];
    (are_times(&times) && are_times(&more) && are_times(&status.totals.0))
        .then_some((status, sound))
}
