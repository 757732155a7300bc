//! The scalars in a run's events.

use std::collections::HashSet;
use std::ops::Range;

use half::{bf16, f16};
use prost::Message;

use crate::clock::unix_now;
use crate::model::runs::Run;

mod wire {
    include!(concat!(env!("OUT_DIR"), "/tensorboard.rs"));
}
use wire::Event;

const SESSION_START: i32 = 1;
const MAX_SCALAR_TAGS: usize = 4_000;

/// Picks the scalars out of one run's events.
#[derive(Default)]
pub struct Scalars {
    /// A tensor is a scalar if its tag's plugin is `scalars`, which only its first event need say.
    tensor_tags: HashSet<Vec<u8>>,
    /// The highest step, and when it was first written.
    frontier: Option<(i64, f64)>,
}

/// Decoded events that wait to be applied.
#[derive(Default)]
pub struct Batch {
    entries: Vec<Entry>,
    tags: String,
    pub bytes: usize,
}

enum Entry {
    Plain { wall_time: f64, step: i64, tag: Range<usize>, value: f32 },
    Other(Box<Event>),
}

impl Batch {
    /// Returns false if the payload is no event.
    pub fn add(&mut self, payload: &[u8]) -> bool {
        let entry = match plain_scalar(payload) {
            Some((wall_time, step, tag, value)) => {
                self.tags.push_str(tag);
                Entry::Plain {
                    wall_time,
                    step,
                    tag: self.tags.len() - tag.len()..self.tags.len(),
                    value,
                }
            }
            None => match Event::decode(payload) {
                Ok(event) => Entry::Other(event.into()),
                Err(_) => return false,
            },
        };
        self.entries.push(entry);
        self.bytes += payload.len() + 1;
        true
    }
}

/// The time, step, tag and value of an event laid out as `add_scalar` writes it, which nearly all
/// are. Reading those in place takes a third of the time of decoding them.
fn plain_scalar(payload: &[u8]) -> Option<(f64, i64, &str, f32)> {
    let (wall_time, mut rest) = payload.strip_prefix(&[0x09])?.split_first_chunk()?;
    rest = rest.strip_prefix(&[0x10])?;
    let step = prost::encoding::decode_varint(&mut rest).ok()? as i64;
    let [0x2a, summary @ ..0x80, 0x0a, entry, 0x0a, length, tag @ .., 0x15, a, b, c, d] = rest
    else {
        return None;
    };
    let fits = [summary, entry, length].map(|&byte| usize::from(byte))
        == [9, 7, 0].map(|around| tag.len() + around);
    let tag = str::from_utf8(tag).ok().filter(|_| fits)?;
    Some((f64::from_le_bytes(*wall_time), step, tag, f32::from_le_bytes([*a, *b, *c, *d])))
}

impl Scalars {
    pub fn apply(&mut self, batch: &mut Batch, run: &mut Run) {
        let now = unix_now();
        for entry in batch.entries.drain(..) {
            let event = match entry {
                Entry::Other(event) => event,
                Entry::Plain { wall_time, step, tag, value } => {
                    run.continue_from(step, &batch.tags[tag], value.into());
                    self.note_time(step, wall_time, now, run);
                    continue;
                }
            };
            if event.session_log.is_some_and(|log| log.status == SESSION_START) {
                run.rewind(event.step);
                self.frontier = None;
            }
            for value in event.summary.iter().flat_map(|summary| &summary.values) {
                if let Some(number) =
                    value.simple_value.map(f64::from).or_else(|| self.tensor_value(value))
                {
                    run.continue_from(event.step, &String::from_utf8_lossy(&value.tag), number);
                    self.note_time(event.step, event.wall_time, now, run);
                }
            }
        }
        batch.tags.clear();
        batch.bytes = 0;
    }

    fn note_time(&mut self, step: i64, time: f64, now: f64, run: &mut Run) {
        if !time.is_normal() {
            return;
        }
        run.status.started_at.get_or_insert(time);
        run.note_progress(time.min(now));
        match self.frontier {
            Some((highest, _)) if step <= highest => return,
            Some((_, since)) if time > since => run.set_duration(step, time - since),
            _ => {}
        }
        run.set_time(step, time);
        self.frontier = Some((step, time));
    }

    /// A new file's first step follows a restart, whose pause is no round's duration.
    pub fn begin_file(&mut self) {
        self.frontier = None;
    }

    fn tensor_value(&mut self, value: &wire::Value) -> Option<f64> {
        let plugin = value.metadata.as_ref().and_then(|metadata| metadata.plugin.as_ref());
        if !self.tensor_tags.contains(&value.tag) {
            plugin.filter(|plugin| plugin.name == "scalars")?;
            if self.tensor_tags.len() < MAX_SCALAR_TAGS && value.tag.len() <= 4096 {
                self.tensor_tags.insert(value.tag.clone());
            }
        }
        only_number(value.tensor.as_ref()?)
    }
}

/// `None` unless the tensor holds exactly one number.
fn only_number(tensor: &wire::Tensor) -> Option<f64> {
    fn only<T: Copy, const N: usize>(
        list: &[T],
        content: &[u8],
        read: fn([u8; N]) -> T,
    ) -> Option<T> {
        match list {
            [one] => Some(*one),
            _ => content.try_into().ok().map(read),
        }
    }
    let content = &tensor.content;
    let half_bits = || {
        only(&tensor.half_bits, content, |bytes| u16::from_le_bytes(bytes).into())
            .map(|bits| bits as u16)
    };
    // TensorFlow's numbers for its types.
    Some(match tensor.dtype {
        1 => only(&tensor.floats, content, f32::from_le_bytes)?.into(),
        2 => only(&tensor.doubles, content, f64::from_le_bytes)?,
        3 => only(&tensor.ints, content, i32::from_le_bytes)?.into(),
        9 => only(&tensor.longs, content, i64::from_le_bytes)? as f64,
        10 => only(&tensor.bools, content, |[byte]| byte != 0)?.into(),
        14 => bf16::from_bits(half_bits()?).into(),
        19 => f16::from_bits(half_bits()?).into(),
        22 => only(&tensor.unsigned_ints, content, u32::from_le_bytes)?.into(),
        23 => only(&tensor.unsigned_longs, content, u64::from_le_bytes)? as f64,
        _ => return None,
    })
}

/// Whatever is read in place must be what the decoder gives.
#[cfg(any(test, fuzzing))]
pub fn assert_both_ways_agree(payload: &[u8]) {
    let Some((wall_time, step, tag, number)) = plain_scalar(payload) else { return };
    let event = Event::decode(payload).unwrap();
    let [value] = &event.summary.unwrap().values[..] else { panic!("not one value") };
    assert_eq!((event.wall_time.to_bits(), event.step), (wall_time.to_bits(), step));
    assert_eq!(
        (&*value.tag, value.simple_value.map(f32::to_bits)),
        (tag.as_bytes(), Some(number.to_bits()))
    );
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert_eq, proptest};

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_plain_scalar_reads_the_same_in_place(
            step in 1..i64::MAX, tag in "[a-z/]{1,140}", number: f32, at: proptest::sample::Index, byte: u8,
        ) {
            let value = wire::Value { tag: tag.clone().into(), simple_value: Some(number), ..Default::default() };
            let mut event = Event { wall_time: 1.7e9, step, ..Default::default() };
            event.summary.get_or_insert_default().values.push(value);
            let mut payload = event.encode_to_vec();
            prop_assert_eq!(plain_scalar(&payload).is_some(), tag.len() + 9 < 0x80);
            assert_both_ways_agree(&payload);
            *at.get_mut(&mut payload) = byte;
            assert_both_ways_agree(&payload);
        }
    }
}
