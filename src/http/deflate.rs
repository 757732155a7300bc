//! Writes given literals and repeats as gzip: one block with the fixed codes of RFC 1951.
//!
//! No library takes the repeats from its caller.

pub const WINDOW: usize = 1 << 15;
/// The format allows one more, with a code of its own.
pub const LONGEST_REPEAT: usize = 257;

const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const LAST_BLOCK_WITH_FIXED_CODES: u32 = 0b011;
const END_OF_BLOCK: usize = 256;

/// Each symbol's bits in the order of writing, and their number.
const CODES: [(u16, u8); 288] = {
    let (mut codes, mut symbol) = ([(0, 0); 288], 0u16);
    while symbol < 288 {
        let (code, bits) = match symbol {
            0..144 => (symbol + 0x30, 8),
            144..256 => (symbol - 144 + 0x190, 9),
            256..280 => (symbol - 256, 7),
            _ => (symbol - 280 + 0xc0, 8),
        };
        codes[symbol as usize] = (code.reverse_bits() >> (16 - bits), bits);
        symbol += 1;
    }
    codes
};

/// A gzip file in the making.
pub struct GzipWriter {
    bytes: Vec<u8>,
    waiting: u64,
    waiting_bits: u32,
}

impl GzipWriter {
    pub fn new(room: usize) -> Self {
        let mut writer = Self { bytes: Vec::with_capacity(room), waiting: 0, waiting_bits: 0 };
        writer.bytes.extend_from_slice(&HEADER);
        writer.put(LAST_BLOCK_WITH_FIXED_CODES, 3);
        writer
    }

    pub fn literals(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.symbol(byte.into()));
    }

    pub fn repeat(&mut self, length: usize, distance: usize) {
        // A code gives a number's size and its highest bits. The others follow it as they are.
        let split = |number: u32, coded_bits: u32| {
            let rest_bits = (u32::BITS - number.leading_zeros()).saturating_sub(coded_bits + 1);
            let code = (rest_bits << coded_bits) + (number >> rest_bits);
            (code, number & ((1 << rest_bits) - 1), rest_bits)
        };
        let (code, rest, rest_bits) = split(length as u32 - 3, 2);
        self.symbol(END_OF_BLOCK + 1 + code as usize);
        self.put(rest, rest_bits);
        let (code, rest, rest_bits) = split(distance as u32 - 1, 1);
        self.put(code.reverse_bits() >> 27 | rest << 5, 5 + rest_bits);
    }

    /// `text` is all that the literals and repeats stand for.
    pub fn finish(mut self, text: &[u8]) -> Vec<u8> {
        self.symbol(END_OF_BLOCK);
        let waiting_bytes = self.waiting_bits.div_ceil(8) as usize;
        self.bytes.extend_from_slice(&self.waiting.to_le_bytes()[..waiting_bytes]);
        let mut checksum = flate2::Crc::new();
        checksum.update(text);
        self.bytes.extend([checksum.sum(), checksum.amount()].map(u32::to_le_bytes).as_flattened());
        self.bytes
    }

    #[inline(always)]
    fn symbol(&mut self, symbol: usize) {
        let (code, bits) = CODES[symbol];
        self.put(code.into(), bits.into());
    }

    #[inline(always)]
    fn put(&mut self, value: u32, bits: u32) {
        self.waiting |= u64::from(value) << self.waiting_bits;
        self.waiting_bits += bits;
        if self.waiting_bits >= u32::BITS {
            self.bytes.extend_from_slice(&(self.waiting as u32).to_le_bytes());
            self.waiting >>= u32::BITS;
            self.waiting_bits -= u32::BITS;
        }
    }
}
