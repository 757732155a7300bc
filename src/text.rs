//! Text from outside: files as editors save them, and messages that must stay on one line.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::UTF_8;

const MAX_SMALL_FILE_BYTES: u64 = 1 << 20;

/// Reads a settings, token or certificate file.
pub fn read_small_file(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_SMALL_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_SMALL_FILE_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    Ok(decode(&bytes))
}

/// UTF-8, or what a byte order mark says. A bad byte becomes the replacement character.
pub fn decode(bytes: &[u8]) -> String {
    UTF_8.decode(bytes).0.into_owned()
}

/// Escapes control characters, so that the text can neither break a line nor drive a terminal.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            out.extend(character.escape_default());
        } else {
            out.push(character);
        }
    }
    out
}

pub fn in_binary_units(bytes: f64) -> String {
    let power = (bytes.max(1.0).log2() as usize / 10).min(4);
    format!(
        "{:.1} {}",
        bytes / 1024f64.powi(power as i32),
        ["B", "KiB", "MiB", "GiB", "TiB"][power]
    )
}

/// The innermost cause, which is the one that says what happened.
pub fn root_cause(mut error: &dyn Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf8_and_marked_utf16_read_the_same() {
        let utf16 = |order: fn(u16) -> [u8; 2], text: &str| -> Vec<u8> {
            text.encode_utf16().flat_map(order).collect()
        };
        for bytes in [
            "a: é".into(),
            "\u{feff}a: é".into(),
            utf16(u16::to_le_bytes, "\u{feff}a: é"),
            utf16(u16::to_be_bytes, "\u{feff}a: é"),
        ] {
            assert_eq!(decode(&bytes), "a: é");
        }
    }

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(printable("é\x1b[2J\n"), "é\\u{1b}[2J\\n");
    }
}
