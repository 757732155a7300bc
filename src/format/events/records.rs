//! The framing of an event file: length, its checksum, payload, its checksum.

use std::io::{self, BufReader, Read, Seek};

pub const MAX_RECORD_BYTES: u64 = 1 << 20;
const HEADER_BYTES: u64 = 12;
const FOOTER_BYTES: u64 = 4;

/// One record's payload, or the reason that it has none.
pub enum Record<'a> {
    Payload(&'a [u8]),
    /// Its checksum is wrong, but its length is sound, so the next record can be found.
    Damaged,
    /// An image or a graph, passed over without being read.
    TooLarge,
    /// Its length cannot be trusted, and nothing marks where the next record starts.
    Unframed,
}

/// Reads an event file's records in order, and checks their checksums.
pub struct Records<R> {
    input: BufReader<R>,
    /// Where the first record that has not been handed over begins.
    pub offset: u64,
    file_length: u64,
    payload: Vec<u8>,
}

pub fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

impl<R: Read + Seek> Records<R> {
    /// `input` stands at `offset`.
    pub fn new(input: R, offset: u64, file_length: u64) -> Self {
        Self {
            input: BufReader::with_capacity(64 << 10, input),
            offset,
            file_length,
            payload: Vec::new(),
        }
    }

    /// `None` at the end, and at a record that is still being written.
    pub fn next(&mut self) -> io::Result<Option<Record<'_>>> {
        let Some(room) = self.file_length.checked_sub(self.offset + HEADER_BYTES + FOOTER_BYTES)
        else {
            return Ok(None);
        };
        let (mut length, mut stored) = ([0; 8], [0; 4]);
        self.input.read_exact(&mut length)?;
        self.input.read_exact(&mut stored)?;
        if checksum(&length) != stored {
            self.file_length = 0;
            return Ok(Some(Record::Unframed));
        }
        let length = u64::from_le_bytes(length);
        if length > room {
            return Ok(None);
        }
        let record = if length > MAX_RECORD_BYTES {
            self.input.seek_relative((length + FOOTER_BYTES) as i64)?;
            Record::TooLarge
        } else {
            self.payload.resize(length as usize, 0);
            self.input.read_exact(&mut self.payload)?;
            self.input.read_exact(&mut stored)?;
            if checksum(&self.payload) == stored {
                Record::Payload(&self.payload)
            } else {
                Record::Damaged
            }
        };
        self.offset += HEADER_BYTES + length + FOOTER_BYTES;
        Ok(Some(record))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use proptest::collection::vec;
    use proptest::prelude::{any, prop_assert, prop_assert_eq, proptest};

    use super::*;

    fn frame(payloads: &[Vec<u8>]) -> Vec<u8> {
        let one = |payload: &Vec<u8>| {
            let length = (payload.len() as u64).to_le_bytes();
            [&length[..], &checksum(&length), payload, &checksum(payload)].concat()
        };
        payloads.iter().flat_map(one).collect()
    }

    /// Reads a file that is seen at each multiple of `step` bytes as it grows.
    fn follow(file: &[u8], step: usize) -> Vec<Vec<u8>> {
        let (mut offset, mut payloads) = (0, Vec::new());
        for length in (0..file.len()).step_by(step).chain([file.len()]) {
            let mut input = Cursor::new(&file[..length]);
            input.set_position(offset);
            let mut records = Records::new(input, offset, length as u64);
            while let Some(record) = records.next().unwrap() {
                if let Record::Payload(payload) = record {
                    payloads.push(payload.to_vec());
                }
            }
            offset = records.offset;
        }
        payloads
    }

    #[test]
    fn a_large_record_is_passed_over() {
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
