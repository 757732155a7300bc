//! Cuts bytes into lines, however they are split into reads and ended.

use std::borrow::Cow;

use encoding_rs::{Decoder, UTF_8};

use super::json_items::{BytePosition, Items};
use super::names::escape_bytes;

pub const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_BOM_BYTES: usize = 3;

/// A line without a terminal's colours, which many programs write to a pipe too, and without the
/// no-break spaces of a log that was copied from a web page.
pub fn plain(line: &str) -> Cow<'_, str> {
    let mut pieces = line.split('\x1b');
    let start = Cow::from(pieces.next().unwrap_or(""));
    let text = pieces.fold(start, |text, piece| {
        text + piece.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest)
    });
    if text.contains('\u{a0}') { text.replace('\u{a0}', " ").into() } else { text }
}

/// The lines of a stream in UTF-8, or in UTF-16 with its byte order mark. Bytes that are not UTF-8
/// become escapes.
#[derive(Default)]
pub struct Lines {
    encoding: Encoding,
    partial: Vec<u8>,
    is_too_long: bool,
    /// The last line ended in CR, so an LF that follows belongs to it.
    after_return: bool,
    count: u64,
    has_bad_bytes: bool,
    /// A byte other than NUL has been seen. See [`super::rotated::skip_hole`] for where leading NULs come
    /// from.
    is_past_hole: bool,
    items: Items,
    /// How many lines the unfinished object of an array has gone on for.
    item_lines: u64,
}

enum Encoding {
    /// Holds the first bytes, while they are too few to show a byte order mark.
    Unknown(Vec<u8>),
    Bytes,
    Utf16(Decoder),
}

impl Default for Encoding {
    fn default() -> Self {
        Self::Unknown(Vec::new())
    }
}

impl Lines {
    /// A splitter that also treats each object of a JSON array as a line.
    pub fn for_tables() -> Self {
        Self { items: Items::BeforeBracket, ..Self::default() }
    }

    /// The next bytes are the start of a file that goes on where this one was cut.
    pub fn continue_in_next_file(&mut self) {
        self.is_past_hole = false;
    }

    /// Whether a line so far was not UTF-8.
    pub fn has_bad_bytes(&self) -> bool {
        self.has_bad_bytes
    }

    /// Passes each complete line to `take` with its number, or `None` for a line that is too long.
    pub fn feed(&mut self, mut bytes: &[u8], take: &mut impl FnMut(u64, Option<&str>)) {
        if !self.is_past_hole {
            bytes = &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..];
            self.is_past_hole = !bytes.is_empty();
        }
        match &mut self.encoding {
            Encoding::Bytes => self.split(bytes, take),
            Encoding::Utf16(decoder) => {
                let mut text = String::with_capacity(2 * bytes.len() + 16);
                let _ = decoder.decode_to_string(bytes, &mut text, false);
                self.split(text.as_bytes(), take);
            }
            Encoding::Unknown(start) => {
                start.extend(bytes);
                if start.len() >= MAX_BOM_BYTES {
                    let start = std::mem::take(start);
                    let (encoding, mark) =
                        encoding_rs::Encoding::for_bom(&start).unwrap_or((UTF_8, 0));
                    self.encoding = match encoding == UTF_8 {
                        true => Encoding::Bytes,
                        false => Encoding::Utf16(encoding.new_decoder_without_bom_handling()),
                    };
                    self.feed(&start[mark..], take);
                }
            }
        }
    }

    fn split(&mut self, bytes: &[u8], take: &mut impl FnMut(u64, Option<&str>)) {
        let (lines, array) = bytes.split_at(self.items.lead(bytes));
        self.split_lines(lines, take);
        for &byte in array {
            let part = self.items.step(byte);
            if part == BytePosition::First {
                self.drop_unfinished();
            }
            self.count += u64::from(byte == b'\n');
            self.item_lines += u64::from(byte == b'\n' && part != BytePosition::Between);
            self.is_too_long |= self.partial.len() >= MAX_LINE_BYTES;
            if part != BytePosition::Between && !self.is_too_long {
                self.partial.push(byte);
            }
            if part == BytePosition::Last {
                self.emit_line(self.next_number(), take);
            }
        }
    }

    fn split_lines(&mut self, bytes: &[u8], take: &mut impl FnMut(u64, Option<&str>)) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let completes_crlf = self.after_return && piece == b"\n";
            self.after_return = piece.ends_with(b"\r");
            if completes_crlf {
                continue;
            }
            let (content, is_whole) = match piece {
                [content @ .., b'\n' | b'\r'] => (content, true),
                _ => (piece, false),
            };
            self.is_too_long |= self.partial.len() + content.len() > MAX_LINE_BYTES;
            if !self.is_too_long {
                self.partial.extend_from_slice(content);
            }
            if is_whole {
                self.count += 1;
                self.emit_line(self.count, take);
            }
        }
    }

    fn emit_line(&mut self, number: u64, take: &mut impl FnMut(u64, Option<&str>)) {
        let text = (!self.is_too_long).then(|| escape_bytes(&self.partial));
        self.has_bad_bytes |= matches!(text, Some(Cow::Owned(_)));
        take(number, text.as_deref());
        self.forget_unfinished();
    }

    /// The bytes of the last line, if it has no line end yet.
    pub fn unfinished_bytes(&self) -> &[u8] {
        &self.partial
    }

    /// The last line and its number, if it has no line end yet.
    pub fn unfinished(&self) -> Option<(u64, Cow<'_, str>)> {
        let has_line = !self.partial.is_empty() && !self.is_too_long;
        has_line.then(|| (self.next_number(), escape_bytes(&self.partial)))
    }

    /// The last line's number, if it has no line end yet and is too long already.
    pub fn overlong(&self) -> Option<u64> {
        self.is_too_long.then(|| self.next_number())
    }

    /// Clears the unfinished line after the caller has read it, and notes whether it was UTF-8.
    pub fn drop_unfinished(&mut self) {
        self.has_bad_bytes |= !self.is_too_long && str::from_utf8(&self.partial).is_err();
        self.forget_unfinished();
    }

    /// Clears an unfinished line that is not going to be read.
    pub fn forget_unfinished(&mut self) {
        self.partial.clear();
        (self.is_too_long, self.item_lines) = (false, 0);
    }

    fn next_number(&self) -> u64 {
        self.count + 1 - self.item_lines
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::{prop_assert_eq, proptest};

    use super::*;

    fn read(bytes: &[u8], size: usize) -> Vec<(u64, Option<String>)> {
        let (mut lines, mut out) = (Lines::default(), Vec::new());
        for chunk in bytes.chunks(size) {
            lines.feed(chunk, &mut |number, line| out.push((number, line.map(str::to_owned))));
        }
        out
    }

    #[test]
    fn an_overlong_line_costs_only_itself() {
        let bytes = [&vec![b'x'; MAX_LINE_BYTES + 1][..], "\ncafé\n".as_bytes()].concat();
        assert_eq!(read(&bytes, 4096), [(1, None), (2, Some("café".into()))]);
    }

    #[test]
    fn a_hole_of_any_length_costs_no_line() {
        let bytes = [&vec![0; 2 * MAX_LINE_BYTES][..], b"first\n"].concat();
        assert_eq!(read(&bytes, 4096), [(1, Some("first".into()))]);
    }

    #[test]
    fn bytes_that_are_not_utf8_become_escapes() {
        let expected = [(1, Some(r"caf\xe9".into())), (2, Some("café".into()))];
        assert_eq!(read(b"caf\xe9\ncaf\xc3\xa9\n", 1), expected);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_encoding_line_end_and_split_gives_the_same_lines(
            lines in vec("[a-z]{2}[é└😀 ,]{0,9}", 1..6), end in "\n|\r\n|\r", form in 0..4, size in 1..9usize,
        ) {
            let text: String = lines.iter().map(|line| format!("{line}{end}")).collect();
            let marked = format!("\u{feff}{text}");
            let bytes: Vec<u8> = match form {
                0 => text.into(),
                1 => marked.into(),
                2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            };
            prop_assert_eq!(read(&bytes, size), (1..).zip(lines.into_iter().map(Some)).collect::<Vec<_>>());
        }
    }
}
