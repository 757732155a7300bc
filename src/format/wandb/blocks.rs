//! The framing of a `.wandb` file, which is that of LevelDB's logs: blocks of 32 KiB, filled with
//! checksummed fragments of records.

use flate2::Crc;

pub const MAGIC: &[u8] = b":W&B";
pub const BLOCK_BYTES: u64 = 32 << 10;
/// The length of the file's header, and of each fragment's.
pub const HEADER_BYTES: usize = 7;
/// A longer record holds a table or a file, and no scalars worth its memory.
const MAX_RECORD_BYTES: usize = 16 << 20;

pub const WHOLE: u8 = 1;
pub const FIRST: u8 = 2;
pub const MIDDLE: u8 = 3;
pub const LAST: u8 = 4;

pub fn checksum(kind: u8, data: &[u8]) -> u32 {
    let mut crc = Crc::new();
    crc.update(&[kind]);
    crc.update(data);
    crc.sum()
}

/// Cuts a file's bytes into records, however they are split into reads.
#[derive(Default)]
pub struct Blocks {
    /// Bytes that make no whole fragment yet, and where in the file they begin.
    unread: Vec<u8>,
    offset: u64,
    /// The fragments so far of a record that goes on.
    record: Option<Vec<u8>>,
    /// The file offset up to which a damaged block is skipped.
    damaged_until: u64,
    /// The file does not begin with [`MAGIC`].
    is_foreign: bool,
}

impl Blocks {
    pub fn is_foreign(&self) -> bool {
        self.is_foreign
    }

    /// Passes each record to `take`, and `None` for each place where records were lost.
    pub fn feed(&mut self, bytes: &[u8], take: &mut impl FnMut(Option<&[u8]>)) {
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend_from_slice(bytes);
        let mut rest = &unread[..];
        while let Some(length) = self.next(rest, take) {
            (rest, self.offset) = (&rest[length..], self.offset + length as u64);
        }
        self.unread = rest.to_vec();
    }

    /// Returns how many bytes it has dealt with, or `None` if it needs more.
    fn next(&mut self, bytes: &[u8], take: &mut impl FnMut(Option<&[u8]>)) -> Option<usize> {
        let room = (BLOCK_BYTES - self.offset % BLOCK_BYTES) as usize;
        if self.is_foreign || room < HEADER_BYTES || self.offset < self.damaged_until {
            return Some(room.min(bytes.len())).filter(|&length| length > 0);
        }
        let (&[a, b, c, d, low, high, kind], rest) = bytes.split_first_chunk()?;
        if self.offset == 0 {
            self.is_foreign = !bytes.starts_with(MAGIC);
            return Some(HEADER_BYTES);
        }
        let length = usize::from(u16::from_le_bytes([low, high]));
        let data = if HEADER_BYTES + length <= room { Some(rest.get(..length)?) } else { None };
        let Some(data) =
            data.filter(|data| checksum(kind, data) == u32::from_le_bytes([a, b, c, d]))
        else {
            // A writer may fill the rest of a block with zeros.
            if kind != 0 || length != 0 {
                take(None);
            }
            (self.record, self.damaged_until) = (None, self.offset + room as u64);
            return Some(HEADER_BYTES);
        };
        match (kind, &mut self.record) {
            (WHOLE, _) => take(Some(data)),
            (FIRST, record) => *record = Some(data.to_vec()),
            (MIDDLE | LAST, Some(record)) if record.len() > MAX_RECORD_BYTES => {
                take(None);
                self.record = None;
            }
            (MIDDLE, Some(record)) => record.extend_from_slice(data),
            (LAST, Some(record)) => {
                record.extend_from_slice(data);
                take(self.record.take().as_deref());
            }
            _ => {}
        }
        Some(HEADER_BYTES + length)
    }
}
