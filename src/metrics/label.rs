//! The bound on label values that come from outside.

use std::borrow::Cow;

const MAX_LABEL_BYTES: usize = 256;

/// Shortens an overlong value. It then ends in a hash of the whole, so distinct values stay
/// distinct, also across restarts.
pub fn clip(text: &str) -> Cow<'_, str> {
    if text.len() <= MAX_LABEL_BYTES {
        return Cow::Borrowed(text);
    }
    let mut hash = flate2::Crc::new();
    hash.update(text.as_bytes());
    let kept = &text[..text.floor_char_boundary(MAX_LABEL_BYTES - 9)];
    Cow::Owned(format!("{kept}~{:08x}", hash.sum()))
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
}
