//! Turns bytes that need not be UTF-8 into text, so that different names stay different.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::Write;

/// Each byte that is not part of a UTF-8 character becomes an escape, such as `\xe9`.
pub fn escape_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        write!(text, "{}", chunk.invalid().escape_ascii()).expect("a string takes any text");
    }
    text.into()
}

/// The name of a file or folder, for an id. A name that itself has `\x` gets `\x5cx` there, so that
/// it cannot be taken for an escape.
pub fn name_to_text(name: &OsStr) -> Cow<'_, str> {
    let bytes = name.as_encoded_bytes();
    if !bytes.contains(&b'\\') {
        return escape_bytes(bytes);
    }
    let mut escaped = Vec::with_capacity(bytes.len());
    for (at, &byte) in bytes.iter().enumerate() {
        escaped.push(byte);
        if bytes[at..].starts_with(br"\x") {
            escaped.extend(b"x5c");
        }
    }
    escape_bytes(&escaped).into_owned().into()
}

#[cfg(all(test, unix))]
mod tests {
    use std::collections::HashSet;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn no_two_names_give_the_same_text() {
        let pieces: [&[u8]; 8] = [b"", b"\\", b"x", b"5c", b"e9", b"\xe9", b"\xc3", b"\xa9"];
        let name = |number: usize| [0, 3, 6, 9, 12].map(|bit| pieces[number >> bit & 7]).concat();
        let names: HashSet<_> = (0..1 << 15).map(name).collect();
        let texts: HashSet<_> =
            names.iter().map(|name| name_to_text(OsStr::from_bytes(name))).collect();
        assert_eq!(texts.len(), names.len());
        assert_eq!(name_to_text(OsStr::from_bytes(b"caf\xc3\xa9\\n\xff")), r"café\n\xff");
    }
}
