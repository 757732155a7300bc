//! Finds the objects of a JSON array as its bytes come in, however it is broken into lines.

/// The scanner's state: whether the file has proved to be an array of objects, and the position within it.
#[derive(Clone, Copy, Default)]
pub enum Items {
    #[default]
    NotSought,
    BeforeBracket,
    AfterBracket,
    Inside {
        depth: u32,
        is_quoted: bool,
        is_escaped: bool,
    },
}

/// Where a byte lies relative to the array's objects.
#[derive(PartialEq)]
pub enum BytePosition {
    Between,
    First,
    Middle,
    Last,
}

impl Items {
    /// How many of these bytes come before the first object. All, if there is none.
    pub fn lead(&mut self, bytes: &[u8]) -> usize {
        for (at, byte) in bytes.iter().enumerate() {
            *self = match (*self, byte) {
                (Self::Inside { .. }, _) => return at,
                (Self::NotSought, _) => break,
                (same, byte) if byte.is_ascii_whitespace() => same,
                (Self::BeforeBracket, b'[') => Self::AfterBracket,
                (Self::AfterBracket, b'{') => {
                    *self = Self::Inside { depth: 0, is_quoted: false, is_escaped: false };
                    return at;
                }
                _ => Self::NotSought,
            };
        }
        bytes.len()
    }

    pub fn step(&mut self, byte: u8) -> BytePosition {
        let Self::Inside { depth, is_quoted, is_escaped } = self else {
            return BytePosition::Between;
        };
        let before = *depth;
        match byte {
            _ if std::mem::take(is_escaped) => {}
            b'\\' => *is_escaped = *is_quoted,
            b'"' => *is_quoted = !*is_quoted && before > 0,
            b'{' if !*is_quoted => *depth = before.saturating_add(1),
            b'}' if !*is_quoted => *depth = before.saturating_sub(1),
            _ => {}
        }
        match (before, *depth) {
            (0, 0) => BytePosition::Between,
            (0, _) => BytePosition::First,
            (_, 0) => BytePosition::Last,
            _ => BytePosition::Middle,
        }
    }
}
