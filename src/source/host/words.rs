//! Lines and numbers as the kernel writes them.

/// The kernel's counters are unsigned integers.
pub fn count(word: &str) -> Option<f64> {
    word.parse::<u64>().ok().map(|count| count as f64)
}

pub fn hexadecimal(word: &str) -> Option<f64> {
    u64::from_str_radix(word, 16).ok().map(|count| count as f64)
}

/// Several times faster than `str::lines` on the kernel's short lines.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}
