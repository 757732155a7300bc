//! Makes external text safe for a label: redacts secrets and limits the length.

use std::borrow::Cow;

use crate::secrets::redact;

const MAX_LABEL_BYTES: usize = 256;
/// Redaction scans well past the part that is kept, since a truncated secret would not be recognised.
const SEARCHED_BYTES: usize = 8 * MAX_LABEL_BYTES;

/// A name or label value with secrets redacted, and shortened if too long. A changed value ends in a hash of
/// the original, so distinct values stay distinct, also across restarts.
pub fn clip(text: &str) -> Cow<'_, str> {
    match redact(&text[..text.floor_char_boundary(SEARCHED_BYTES)]) {
        Cow::Borrowed(_) if text.len() <= MAX_LABEL_BYTES => Cow::Borrowed(text),
        shown => Cow::Owned(with_hash(&shown, &[text])),
    }
}

/// Like [`clip`], for text that is not an identifier, such as a message. The hash excludes the redacted
/// secrets, so it cannot be used to test a guess.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    let (searched, rest) = text.split_at(text.floor_char_boundary(SEARCHED_BYTES));
    match redact(searched) {
        shown if shown.len() <= MAX_LABEL_BYTES && rest.is_empty() => shown,
        shown => Cow::Owned(with_hash(&shown, &[&shown, rest])),
    }
}

fn with_hash(shown: &str, hashed: &[&str]) -> String {
    let mut hash = flate2::Crc::new();
    hashed.iter().for_each(|part| hash.update(part.as_bytes()));
    format!("{}~{:08x}", &shown[..shown.floor_char_boundary(MAX_LABEL_BYTES - 9)], hash.sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_values_stay_distinct_and_clip_only_once() {
        let (a, b) = ("é".repeat(200) + "a", "é".repeat(200) + "b");
        assert!(clip(&a).len() <= MAX_LABEL_BYTES);
        assert_ne!(clip(&a), clip(&b));
        assert_eq!(clip(&clip(&a)), clip(&a));
    }

    #[test]
    fn names_that_differ_in_a_secret_stay_distinct_and_messages_do_not() {
        let (a, b) = ("token=a,lr=1", "token=b,lr=1");
        assert!(clip(a).starts_with("token=***,lr=1~") && clip(a) != clip(b));
        assert_eq!(clip(&clip(a)), clip(a));
        assert_eq!([excerpt(a), excerpt(b)], ["token=***,lr=1"; 2]);
    }

    #[test]
    fn a_secret_across_the_cut_is_hidden() {
        let text = format!("{} https://me:hunter2{}@host", "a".repeat(220), "x".repeat(99));
        assert!(!(clip(&text) + excerpt(&text)).contains("hunter2"));
    }
}
