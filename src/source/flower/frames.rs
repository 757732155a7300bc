//! A SuperLink's log stream: each frame is a big-endian length and a message, without gRPC's flag byte.

use bytes::{Buf, BytesMut};
use prost::Message;

use super::wire::StreamLogsResponse;

/// The limit is high because a reader that connects late gets the whole log as one frame.
const MAX_FRAME_BYTES: usize = 64 << 20;
const LENGTH_BYTES: usize = 4;

/// Cuts a log stream into messages, and holds the bytes of an unfinished one.
#[derive(Default)]
pub struct Frames(BytesMut);

impl Frames {
    pub fn is_between_frames(&self) -> bool {
        self.0.is_empty()
    }

    /// Calls `take` with each frame that `piece` completes. The error says what is wrong with the log.
    pub fn feed(
        &mut self,
        piece: &[u8],
        mut take: impl FnMut(StreamLogsResponse),
    ) -> Result<(), &'static str> {
        self.0.extend_from_slice(piece);
        while let Some(&length) = self.0.first_chunk() {
            let length = u32::from_be_bytes(length) as usize;
            if length > MAX_FRAME_BYTES {
                return Err("is larger than 64 MiB");
            }
            if self.0.len() < LENGTH_BYTES + length {
                return Ok(());
            }
            self.0.advance(LENGTH_BYTES);
            let frame = StreamLogsResponse::decode(self.0.split_to(length));
            take(frame.map_err(|_| "cannot be decoded")?);
        }
        if self.is_between_frames() {
            // Frees the buffer, which a backlog may have made large.
            *self = Self::default();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_past_the_limit_is_refused_before_its_frame_arrives() {
        let feed = |length: usize| Frames::default().feed(&(length as u32).to_be_bytes(), drop);
        assert_eq!(feed(MAX_FRAME_BYTES), Ok(()));
        assert_eq!(feed(MAX_FRAME_BYTES + 1), Err("is larger than 64 MiB"));
    }
}
