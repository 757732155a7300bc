//! The scalars in a run's events.

use std::collections::HashSet;

use half::{bf16, f16};

use super::wire;
use crate::io::names::escape_bytes;
use crate::model::runs::Run;

const MAX_TENSOR_TAGS: usize = 4_000;

/// The fast path: the time, step, tag and value of a float32 scalar in the byte layout that the usual writers
/// use. Nearly all events match, and reading them in place is much faster than decoding them.
#[inline(always)]
pub fn plain_scalar(payload: &[u8]) -> Option<(f64, i64, &[u8], f32)> {
    let [0x09, rest @ ..] = payload else { return None };
    let (wall_time, mut rest) = rest.split_first_chunk()?;
    let mut step = 0;
    if let [0x10, digits @ ..] = rest {
        rest = digits;
        let mut shift = 0;
        loop {
            let (&digit, more) = rest.split_first()?;
            (step, shift, rest) = (step | i64::from(digit & 0x7f) << shift, shift + 7, more);
            match digit {
                ..0x80 => break,
                _ if shift == 63 => return None,
                _ => {}
            }
        }
    }
    let [0x2a, summary @ ..0x80, 0x0a, entry, 0x0a, length @ ..0x80, rest @ ..] = rest else {
        return None;
    };
    if usize::from(*summary) != rest.len() + 4 || usize::from(*entry) != rest.len() + 2 {
        return None;
    }
    let (tag, rest) = rest.split_at_checked(usize::from(*length))?;
    let number = match *rest {
        [0x15, a, b, c, d] => [a, b, c, d],
        // A float32 tensor without a shape, and the name of its plugin.
        [0x42, 0x0a, 0x08, 0x01, 0x12, 0x00, 0x22 | 0x2a, 0x04, a, b, c, d, ref metadata @ ..]
            if metadata == b"\x4a\x0b\x0a\x09\x0a\x07scalars"
                || metadata == b"\x4a\x0d\x0a\x09\x0a\x07scalars\x20\x01" =>
        {
            [a, b, c, d]
        }
        _ => return None,
    };
    Some((f64::from_le_bytes(*wall_time), step, tag, f32::from_le_bytes(number)))
}

/// A tensor is a scalar if its tag's plugin is `scalars`, which only its first event need say.
#[derive(Default)]
pub struct TensorTags(HashSet<Vec<u8>>);

impl TensorTags {
    /// `None` if the value is not a scalar.
    pub fn number(&mut self, value: &wire::Value, run: &Run) -> Option<f64> {
        if let Some(number) = value.simple_value {
            return Some(number.into());
        }
        if !self.0.contains(&value.tag) {
            match value.metadata.as_ref().and_then(|metadata| metadata.plugin.as_ref()) {
                Some(plugin) if plugin.name == "scalars" => {}
                // The tag's first event took the fast path, `plain_scalar`.
                None if run.metrics.find(&escape_bytes(&value.tag)).is_some() => {}
                _ => return None,
            }
            if self.0.len() < MAX_TENSOR_TAGS && value.tag.len() <= 4096 {
                self.0.insert(value.tag.clone());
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
    // The values of TensorFlow's `DataType` enum.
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

/// Asserts that the fast path and the protobuf decoder give the same result.
#[cfg(any(test, fuzzing))]
pub fn assert_both_ways_agree(payload: &[u8]) {
    let Some((wall_time, step, tag, number)) = plain_scalar(payload) else { return };
    let event: wire::Event = prost::Message::decode(payload).unwrap();
    let [value] = &event.summary.unwrap().values[..] else { panic!("not one value") };
    assert_eq!((event.wall_time.to_bits(), event.step), (wall_time.to_bits(), step));
    let run = Run::draft(String::new(), crate::metrics::Skips::new("tensorboard"));
    let decoded = TensorTags::default().number(value, &run).unwrap();
    assert_eq!(value.tag, tag);
    assert!(decoded == f64::from(number) || (decoded.is_nan() && number.is_nan()));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert_eq, proptest};

    use prost::Message;

    use super::*;

    #[test]
    fn the_tensors_of_tensorboards_own_writer_are_read_in_place() {
        let folder =
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tensorboard/tb_writer_tensor");
        let file = std::fs::read_dir(folder).unwrap().next().unwrap().unwrap();
        let bytes = std::fs::read(file.path()).unwrap();
        let mut last = (0..bytes.len() - 4).map(|from| &bytes[from..bytes.len() - 4]);
        let payload = last.find(|bytes| plain_scalar(bytes).is_some()).unwrap();
        assert_both_ways_agree(payload);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_plain_scalar_reads_the_same_in_place(
            step in proptest::prop_oneof![0..3i64, 0..i64::MAX], tag in "[a-z/]{1,140}", number: f32, at: proptest::sample::Index, byte: u8,
        ) {
            let value = wire::Value { tag: tag.clone().into(), simple_value: Some(number), ..Default::default() };
            let mut event = wire::Event { wall_time: 1.7e9, step, ..Default::default() };
            event.summary.get_or_insert_default().values.push(value);
            let mut payload = event.encode_to_vec();
            prop_assert_eq!(plain_scalar(&payload).is_some(), tag.len() + 9 < 0x80);
            assert_both_ways_agree(&payload);
            *at.get_mut(&mut payload) = byte;
            assert_both_ways_agree(&payload);
        }
    }
}
