//! The scalars in a run's events.

use std::collections::HashSet;

use half::{bf16, f16};
use prost::Message;

use crate::clock::unix_now;
use crate::runs::Run;

mod wire {
    include!(concat!(env!("OUT_DIR"), "/tensorboard.rs"));
}
pub use wire::Event;

const SESSION_START: i32 = 1;
const MAX_SCALAR_TAGS: usize = 4_000;

#[derive(Default)]
pub struct Scalars {
    /// A tensor is a scalar if its tag's plugin is `scalars`, which only its first event need say.
    tensor_tags: HashSet<Vec<u8>>,
    /// The highest step, and when it was first written.
    frontier: Option<(i64, f64)>,
}

pub fn decode(payload: &[u8]) -> Option<Event> {
    Event::decode(payload).ok()
}

impl Scalars {
    pub fn apply(&mut self, events: impl Iterator<Item = Event>, run: &mut Run) {
        let now = unix_now();
        for event in events {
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
