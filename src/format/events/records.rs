//! The framing of an event file: length, its checksum, payload, its checksum.

use std::io::{self, Read, Seek, SeekFrom};

use super::checksum::checksum;

pub const MAX_RECORD_BYTES: u64 = 1 << 20;
const HEADER_BYTES: u64 = 12;
const FOOTER_BYTES: u64 = 4;

/// One record's payload, or the reason that it has none.
pub enum EventRecord<'a> {
    Payload(&'a [u8]),
    /// The payload's checksum is wrong, but its length is valid, so the next record can be found.
    Damaged,
    /// An image or a graph, skipped without being read.
    TooLarge,
    /// The length's checksum is wrong, and nothing marks where the next record starts.
    Unframed,
}

/// Reads an event file's records in order, and checks their checksums.
pub struct Records {
    place: RecordPosition,
    file_length: u64,
    buffer: Vec<u8>,
    /// Where in the file the buffer begins.
    buffer_offset: u64,
    /// How many bytes the next record is known to have.
    wanted: u64,
    /// A cache of recent record lengths and their checksums. A file has few distinct lengths.
    lengths: [(u64, [u8; 4]); 16],
}

/// The start of the first record that has not been returned yet.
#[derive(Clone, Copy)]
pub struct RecordPosition {
    pub offset: u64,
    digest: u32,
}

impl Records {
    /// Resumes at `offset`, given the digest of the records before it.
    pub fn new(offset: u64, digest: u32, file_length: u64) -> Self {
        let (place, wanted) = (RecordPosition { offset, digest }, HEADER_BYTES + FOOTER_BYTES);
        let lengths = [(0, checksum(&[0; 8])); 16];
        Self { lengths, place, file_length, buffer: Vec::new(), buffer_offset: offset, wanted }
    }

    #[inline(always)]
    pub fn place(&self) -> RecordPosition {
        self.place
    }

    /// Rewinds to `place`, which must have been taken since the last [`Self::fill`].
    pub fn go_back(&mut self, place: RecordPosition) {
        self.place = place;
    }

    /// A hash of all the records returned so far.
    pub fn digest(&self) -> u32 {
        self.place.digest
    }

    /// Reads about this many bytes. Returns false at the end, and at a record that is still being written.
    pub fn fill(&mut self, input: &mut (impl Read + Seek), bytes: usize) -> io::Result<bool> {
        let left = self.file_length.saturating_sub(self.place.offset);
        if left < self.wanted {
            self.buffer = Vec::new();
            return Ok(false);
        }
        self.buffer.resize(left.min(self.wanted.max(bytes as u64)) as usize, 0);
        self.buffer_offset = input.seek(SeekFrom::Start(self.place.offset))?;
        input.read_exact(&mut self.buffer).map(|()| true)
    }

    /// The next record, or `None` when the buffer needs refilling.
    #[inline(always)]
    pub fn next(&mut self) -> Option<EventRecord<'_>> {
        self.wanted = HEADER_BYTES + FOOTER_BYTES;
        let at = usize::try_from(self.place.offset.checked_sub(self.buffer_offset)?).ok()?;
        let (length, rest) = self.buffer.get(at..)?.split_first_chunk::<8>()?;
        let (stored, rest) = rest.split_first_chunk()?;
        let length = u64::from_le_bytes(*length);
        let known = &mut self.lengths[length as usize % 16];
        if known.0 != length {
            *known = (length, checksum(&length.to_le_bytes()));
        }
        if known.1 != *stored {
            (self.file_length, self.buffer_offset) = (0, u64::MAX);
            return Some(EventRecord::Unframed);
        }
        self.wanted = self.wanted.saturating_add(length);
        let (record, sum) = if length <= MAX_RECORD_BYTES {
            let (payload, rest) = rest.split_at_checked(length as usize)?;
            let (stored, sum) = (rest.first_chunk()?, checksum(payload));
            (if sum == *stored { EventRecord::Payload(payload) } else { EventRecord::Damaged }, sum)
        } else if self.wanted <= self.file_length - self.place.offset {
            (EventRecord::TooLarge, *stored)
        } else {
            return None;
        };
        let RecordPosition { offset, digest } = &mut self.place;
        *digest = (*digest ^ u32::from_le_bytes(sum)).wrapping_mul(0x9e37_79b1).rotate_left(13);
        *offset += self.wanted;
        Some(record)
    }
}

/// A payload as it stands in a file.
#[cfg(test)]
pub fn framed(payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), payload, &checksum(payload)].concat()
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use proptest::collection::vec;
    use proptest::prelude::{any, prop_assert, prop_assert_eq, proptest};

    use super::*;

    fn frame(payloads: &[Vec<u8>]) -> Vec<u8> {
        payloads.iter().flat_map(|payload| framed(payload)).collect()
    }

    /// Reads a file that is seen at each multiple of `step` bytes as it grows.
    fn follow(file: &[u8], step: usize) -> Vec<Vec<u8>> {
        let (mut offset, mut payloads) = (0, Vec::new());
        for length in (0..file.len()).step_by(step).chain([file.len()]) {
            let mut input = Cursor::new(&file[..length]);
            let mut records = Records::new(offset, 0, length as u64);
            while records.fill(&mut input, 30).unwrap() {
                while let Some(record) = records.next() {
                    if let EventRecord::Payload(payload) = record {
                        payloads.push(payload.to_vec());
                    }
                }
            }
            offset = records.place().offset;
        }
        payloads
    }

    #[test]
    fn a_large_record_is_skipped() {
        let file = frame(&[vec![7; MAX_RECORD_BYTES as usize + 1], vec![1]]);
        assert_eq!(follow(&file, 300_000), [[1]]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_growth_gives_each_record_once(payloads in vec(vec(any::<u8>(), 0..40), 0..8), step in 1..50usize) {
            prop_assert_eq!(follow(&frame(&payloads), step), payloads);
        }

        #[test]
        fn a_flipped_bit_never_gives_a_wrong_record(
            payloads in vec(vec(any::<u8>(), 0..40), 1..8), at: proptest::sample::Index, bit in 0..8u8,
        ) {
            let mut file = frame(&payloads);
            *at.get_mut(&mut file) ^= 1u8 << bit;
            let read = follow(&file, 1000);
            prop_assert!(read.len() < payloads.len() && read.iter().all(|one| payloads.contains(one)));
        }
    }
}
