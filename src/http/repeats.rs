//! Compresses a text whose values change and whose other parts do not.
//!
//! Nearly all of gzip's time goes to the search for repeats. Between the values of `/metrics` they
//! are the same at every scrape, so they are searched for once.

use std::ops::Range;

use super::deflate::{GzipWriter, LONGEST_REPEAT, WINDOW};

const SHORTEST_REPEAT: usize = 4;
const HASH_BITS: u32 = 12;
/// Enough to reach back past eight GPUs' lines to the same line of the last family.
const MOST_CANDIDATES: usize = 48;

/// A place that stays the same when values grow or shrink: in the piece of text before a value.
#[derive(Clone, Copy)]
struct Place {
    piece: u16,
    offset: u16,
}

struct Repeat {
    at: Place,
    of: Place,
    length: u16,
}

/// The repeats in the pieces of a text, in order.
pub struct Repeats(Vec<Repeat>);

impl Repeats {
    /// `values` are the spans of `text` that may change, in order.
    pub fn find(text: &[u8], values: &[Range<usize>]) -> Self {
        let (mut repeats, mut seen) = (Vec::new(), Seen::new());
        let piece = |number: u16| start_of(values, number)..values[usize::from(number)].start;
        for number in (0..u16::MAX).take(values.len()) {
            let (own, mut covered) = (piece(number), 0);
            for offset in (0..u16::MAX).take(own.len()) {
                let (at, position) =
                    (Place { piece: number, offset }, own.start + usize::from(offset));
                let rest = &text[position..own.end];
                let Some(&key) = rest.first_chunk() else { break };
                if position >= covered {
                    let repeat = |of: Place| {
                        let earlier = &text[piece(of.piece)][of.offset.into()..];
                        let same = rest.iter().zip(earlier).take_while(|(a, b)| a == b);
                        Repeat { at, of, length: same.take(LONGEST_REPEAT).count() as u16 }
                    };
                    let candidates = seen.like(key, position).map(repeat);
                    let longest = candidates.min_by_key(|one| std::cmp::Reverse(one.length));
                    if let Some(found) = longest.filter(|one| SHORTEST_REPEAT <= one.length.into())
                    {
                        covered = position + usize::from(found.length);
                        repeats.push(found);
                    }
                }
                seen.add(key, position, at);
            }
        }
        repeats.shrink_to_fit();
        Self(repeats)
    }

    /// `text` must differ from the one that was searched in its values alone.
    pub fn gzip(&self, text: &[u8], values: &[Range<usize>]) -> Vec<u8> {
        let position = |place: Place| start_of(values, place.piece) + usize::from(place.offset);
        let (mut writer, mut written) = (GzipWriter::new(text.len() / 4), 0);
        for repeat in &self.0 {
            let (at, length) = (position(repeat.at), repeat.length.into());
            let distance = at - position(repeat.of);
            // Values that have grown can push a repeat out of reach.
            if distance <= WINDOW {
                writer.literals(&text[written..at]);
                writer.repeat(length, distance);
                written = at + length;
            }
        }
        writer.literals(&text[written..]);
        writer.finish(text)
    }
}

fn start_of(values: &[Range<usize>], piece: u16) -> usize {
    piece.checked_sub(1).map_or(0, |before| values[usize::from(before)].end)
}

/// The places within a window, chained by the hash of their first bytes.
struct Seen {
    newest: Vec<Option<u32>>,
    /// By position in the window, with the distance to the one before it that has the same hash.
    places: Vec<(Place, u16)>,
}

impl Seen {
    fn new() -> Self {
        let unused = (Place { piece: 0, offset: 0 }, 0);
        Self { newest: vec![None; 1 << HASH_BITS], places: vec![unused; WINDOW] }
    }

    fn hash(key: [u8; SHORTEST_REPEAT]) -> usize {
        (u32::from_le_bytes(key).wrapping_mul(0x9E37_79B1) >> (u32::BITS - HASH_BITS)) as usize
    }

    fn add(&mut self, key: [u8; SHORTEST_REPEAT], position: usize, place: Place) {
        let before = self.newest[Self::hash(key)].replace(position as u32);
        let distance = before.and_then(|before| u16::try_from(position - before as usize).ok());
        self.places[position % WINDOW] = (place, distance.unwrap_or(0));
    }

    /// The nearest first.
    fn like(&self, key: [u8; SHORTEST_REPEAT], position: usize) -> impl Iterator<Item = Place> {
        let is_near = move |earlier: &usize| position - earlier < WINDOW;
        let newest = self.newest[Self::hash(key)].map(|newest| newest as usize).filter(is_near);
        let chain = std::iter::successors(newest, move |&later| {
            let distance = usize::from(self.places[later % WINDOW].1);
            (distance > 0).then(|| later - distance).filter(is_near)
        });
        chain.take(MOST_CANDIDATES).map(|earlier| self.places[earlier % WINDOW].0)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use proptest::collection::vec;
    use proptest::prelude::{prop_assert, prop_assert_eq, proptest};

    use super::*;

    fn join<'a>(lines: impl Iterator<Item = (&'a str, &'a str)>) -> (Vec<u8>, Vec<Range<usize>>) {
        let (mut text, mut values) = (String::new(), Vec::new());
        for (piece, value) in lines {
            text += piece;
            values.push(text.len()..text.len() + value.len());
            text += value;
        }
        (text.into_bytes(), values)
    }

    fn unpacked(packed: &[u8]) -> Vec<u8> {
        let mut text = Vec::new();
        flate2::read::GzDecoder::new(packed).read_to_end(&mut text).unwrap();
        text
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_later_values_come_back_exactly(
            lines in vec(("(ab|gpu=\"|é|\n|a{300}|.){0,8}", "[0-9a]{0,3}", "[0-9a]{0,20}"), 0..20),
        ) {
            let (first, values) = join(lines.iter().map(|(piece, old, _)| (&**piece, &**old)));
            let repeats = Repeats::find(&first, &values);
            let (later, values) = join(lines.iter().map(|(piece, _, new)| (&**piece, &**new)));
            let packed = repeats.gzip(&later, &values);
            prop_assert!(packed.len() <= later.len() * 9 / 8 + 21);
            prop_assert_eq!(unpacked(&packed), later);
        }
    }

    #[test]
    fn repeats_at_any_distance_shrink_the_text_and_survive_values_that_grow() {
        let mut random = fastrand::Rng::with_seed(1);
        let word = |_| (0..random.usize(4..300)).map(|_| random.alphanumeric()).collect::<String>();
        let words: Vec<_> = (0..120).map(word).collect();
        let pieces: Vec<_> = (0..1000).map(|_| &*words[random.usize(..words.len())]).collect();
        let (first, values) = join(pieces.iter().map(|&piece| (piece, "1")));
        let repeats = Repeats::find(&first, &values);
        assert!(repeats.gzip(&first, &values).len() < first.len() / 2);
        for value in ["1", "", &"7".repeat(90)] {
            let (later, values) = join(pieces.iter().map(|&piece| (piece, value)));
            assert!(unpacked(&repeats.gzip(&later, &values)) == later);
        }
    }
}
