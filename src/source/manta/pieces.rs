//! Joins the pieces of split results. Only a complete msgpack value shows where one ends.

use std::collections::BTreeMap;

use super::msgpack::{Extent, Scanner, is_whole_map};
use super::wire::ResultPiece;

pub const MAX_RESULT_BYTES: usize = 4 << 20;
const MAX_BUFFERED_BYTES: usize = 16 << 20;
const ENTRY_OVERHEAD_BYTES: usize = 256;

/// Names one result by its round, node and task.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct ResultKey {
    pub round: u32,
    pub node: String,
    pub task: String,
}

/// Why a result's pieces gave no value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rejected {
    Undecodable,
    TooLarge,
}

/// A result's key, with its whole bytes or the reason that there are none.
pub type JoinedResult = (ResultKey, Result<Vec<u8>, Rejected>);

struct Unfinished {
    bytes: Vec<u8>,
    scanner: Scanner,
    /// Where in `bytes` the last piece begins.
    last_piece: usize,
    too_large: bool,
}

/// Joins the pieces of one stream. Pieces from before a disconnect are never joined to later ones.
#[derive(Default)]
pub struct Joiner {
    unfinished: BTreeMap<ResultKey, Unfinished>,
    buffered: usize,
}

impl Joiner {
    pub fn push(&mut self, piece: ResultPiece, mut emit: impl FnMut(JoinedResult)) {
        let key = ResultKey { round: piece.iteration, node: piece.node_id, task: piece.task_id };
        let mut result = match self.take(&key) {
            Some(earlier) if earlier.too_large && !is_whole_map(&piece.data) => {
                return self.keep(key, earlier);
            }
            Some(mut earlier) if !earlier.too_large => {
                earlier.last_piece = earlier.bytes.len();
                earlier.bytes.extend(piece.data);
                earlier
            }
            _ => Unfinished {
                bytes: piece.data,
                scanner: Scanner::new(),
                last_piece: 0,
                too_large: false,
            },
        };
        if result.bytes.len() > MAX_RESULT_BYTES {
            emit((key.clone(), Err(Rejected::TooLarge)));
            self.keep(key, Unfinished { bytes: Vec::new(), too_large: true, ..result });
        } else {
            match result.scanner.advance(&result.bytes) {
                Extent::Whole => emit((key, Ok(result.bytes))),
                Extent::Partial => self.keep(key, result),
                Extent::Invalid => give_up(key, result, &mut emit),
            }
        }
        while self.buffered > MAX_BUFFERED_BYTES
            && let Some((key, oldest)) = self.unfinished.pop_first()
        {
            self.buffered -= weight(&key, &oldest);
            give_up(key, oldest, &mut emit);
        }
    }

    /// Rejects the results that are still incomplete when the stream ends normally.
    pub fn finish(self, mut emit: impl FnMut(JoinedResult)) {
        self.unfinished.into_iter().for_each(|(key, result)| give_up(key, result, &mut emit));
    }

    fn take(&mut self, key: &ResultKey) -> Option<Unfinished> {
        self.unfinished.remove(key).inspect(|result| self.buffered -= weight(key, result))
    }

    fn keep(&mut self, key: ResultKey, result: Unfinished) {
        self.buffered += weight(&key, &result);
        self.unfinished.insert(key, result);
    }
}

fn weight(key: &ResultKey, result: &Unfinished) -> usize {
    ENTRY_OVERHEAD_BYTES + key.node.len() + key.task.len() + result.bytes.len()
}

/// Rejects a result, but keeps its last piece if that is a whole result, rewritten after a cut-off one.
fn give_up(key: ResultKey, mut result: Unfinished, emit: &mut impl FnMut(JoinedResult)) {
    if !result.too_large {
        emit((key.clone(), Err(Rejected::Undecodable)));
        let last_piece = result.bytes.split_off(result.last_piece);
        if is_whole_map(&last_piece) {
            emit((key, Ok(last_piece)));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use proptest::collection::vec;
    use proptest::prelude::{any, prop_assert_eq, proptest};

    use super::super::payload::tests::{any_result, pack};
    use super::*;

    const GOOD: &[u8] = b"\x81\xa1a\x01";

    fn join(
        pieces: impl IntoIterator<Item = (u32, Vec<u8>)>,
    ) -> Vec<(u32, Result<Vec<u8>, Rejected>)> {
        let (mut joiner, mut out) = (Joiner::default(), Vec::new());
        for (iteration, data) in pieces {
            joiner.push(ResultPiece { iteration, data, ..Default::default() }, |one| out.push(one));
        }
        joiner.finish(|one| out.push(one));
        out.into_iter().map(|(key, result)| (key.round, result)).collect()
    }

    #[test]
    fn a_good_write_after_a_bad_one_is_kept() {
        for bad in [&b"\xc1"[..], b"\x81\xa4lo", b"\x81\xdb\xff\xff\xff\xff", b"not msgpack"] {
            let out = join([(0, bad.to_vec()), (0, GOOD.to_vec())]);
            assert_eq!(out, [(0, Err(Rejected::Undecodable)), (0, Ok(GOOD.to_vec()))]);
        }
    }

    #[test]
    fn an_oversized_result_is_refused_once_with_its_later_pieces() {
        let huge = [b"\x81\xa1w\xc6\x10\0\0\0", &vec![0; MAX_RESULT_BYTES][..]].concat();
        let out = join([(0, huge), (0, vec![0]), (1, GOOD.to_vec())]);
        assert_eq!(out, [(0, Err(Rejected::TooLarge)), (1, Ok(GOOD.to_vec()))]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_splitting_interleaving_and_repetition_gives_each_write_whole(
            writes in vec((0..3u32, any_result()), 1..6),
            seed in any::<u64>(),
        ) {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut queues = vec![VecDeque::new(); 3];
            let mut expected = Vec::new();
            for (round, result) in &writes {
                let bytes = pack(result);
                let mut rest = &bytes[..];
                while !rest.is_empty() {
                    let piece = rest.split_off(..random.usize(1..=rest.len().min(40))).unwrap();
                    queues[*round as usize].push_back((*round, piece.to_vec()));
                }
                expected.push((*round, Ok(bytes)));
            }
            let mut pieces = Vec::new();
            while queues.iter().any(|queue| !queue.is_empty()) {
                pieces.extend(queues[random.usize(..3)].pop_front());
            }
            let mut got = join(pieces);
            got.sort_by_key(|(round, _)| *round);
            expected.sort_by_key(|(round, _)| *round);
            prop_assert_eq!(got, expected);
        }
    }
}
