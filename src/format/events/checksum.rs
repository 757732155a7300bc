//! The masked CRC-32C of an event file's records.

#[inline(always)]
pub fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

/// The `crc32c` crate is tuned for long inputs. A scalar's record has about 40 bytes, and the crate's
/// alignment step would cost more than all the rest of the reading.
#[inline(always)]
#[allow(unsafe_code)]
fn crc(bytes: &[u8]) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if bytes.len() < 256 && is_x86_feature_detected!("sse4.2") {
        // SAFETY: the processor has the one feature that the function needs.
        return unsafe { short_crc(bytes) };
    }
    crc32c::crc32c(bytes)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "sse4.2")]
fn short_crc(mut bytes: &[u8]) -> u32 {
    use std::arch::x86_64::{_mm_crc32_u8, _mm_crc32_u32, _mm_crc32_u64};

    let mut crc = u32::MAX;
    while let Some((word, rest)) = bytes.split_first_chunk() {
        (crc, bytes) = (_mm_crc32_u64(crc.into(), u64::from_le_bytes(*word)) as u32, rest);
    }
    if let Some((half, rest)) = bytes.split_first_chunk() {
        (crc, bytes) = (_mm_crc32_u32(crc, u32::from_le_bytes(*half)), rest);
    }
    for &byte in bytes {
        crc = _mm_crc32_u8(crc, byte);
    }
    !crc
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_length_gives_what_the_crate_does() {
        let bytes: Vec<u8> = (0..300u32).map(|at| (at * 167 + 13) as u8).collect();
        for start in (0..bytes.len()).map(|length| &bytes[..length]) {
            assert_eq!(super::crc(start), crc32c::crc32c(start));
        }
    }
}
