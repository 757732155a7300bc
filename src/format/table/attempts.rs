//! Restarts in a file with participants. A round's mean cannot be taken apart again, so one pass
//! finds the rows that a restart abandons, and the next leaves them out.

use foldhash::HashMap;

/// How many rounds are remembered per participant. Later ones, up to its newest, are assumed to have been
/// reported.
const MAX_KEPT_ROUNDS: usize = 1 << 12;

/// The restarts found, by row kind and participant (`None` for all). A cut `(row, round)` abandons the
/// earlier rows from that round on. Both numbers rise along each list.
#[derive(Clone, Default, PartialEq)]
pub struct Cuts(HashMap<(u64, Option<u64>), Vec<Cut>>);

type Cut = (u64, i64);

impl Cuts {
    fn add(&mut self, kind: u64, who: Option<u64>, row: u64, round: i64) {
        let cuts = self.0.entry((kind, who)).or_default();
        cuts.truncate(cuts.partition_point(|&(_, from)| from < round));
        cuts.push((row, round));
    }

    pub fn is_abandoned(&self, kind: u64, who: u64, row: u64, round: i64) -> bool {
        [Some(who), None].into_iter().filter_map(|who| self.0.get(&(kind, who))).any(|cuts| {
            let next = cuts.get(cuts.partition_point(|&(before, _)| before <= row));
            next.is_some_and(|&(_, from)| from <= round)
        })
    }
}

#[derive(Default)]
struct RoundTrack {
    /// Ascending. The last is always the newest.
    rounds: Vec<i64>,
    last_row: u64,
}

/// The rows of one kind: those with the same measures.
#[derive(Default)]
struct RowSeries {
    tracks: HashMap<u64, RoundTrack>,
    previous: Option<i64>,
    /// The row and the round at which the rounds last went back, how often they have, and how many
    /// participants have repeated a round since.
    descent: (u64, i64),
    descents: u32,
    repeaters: u32,
}

/// Which rounds each participant has reported.
#[derive(Default)]
pub struct Attempts {
    series: HashMap<u64, RowSeries>,
    pub cuts: Cuts,
}

impl Attempts {
    /// Returns whether the participant had already reached this round.
    pub fn note(&mut self, kind: u64, who: u64, row: u64, round: i64) -> bool {
        let series = self.series.entry(kind).or_default();
        if series.previous.replace(round) > Some(round) {
            (series.descent, series.repeaters) = ((row, round), 0);
            series.descents += 1;
        }
        let RoundTrack { rounds, last_row } = series.tracks.entry(who).or_default();
        let is_first_since_descent = std::mem::replace(last_row, row) < series.descent.0;
        let Some(&newest) = rounds.last().filter(|&&newest| newest >= round) else {
            rounds.truncate(MAX_KEPT_ROUNDS);
            rounds.push(round);
            return false;
        };
        let at = rounds.partition_point(|&own| own < round);
        if rounds[at] != round && at < MAX_KEPT_ROUNDS {
            // A late row.
            rounds.insert(at, round);
            if rounds.len() > MAX_KEPT_ROUNDS + 1 {
                rounds.remove(MAX_KEPT_ROUNDS);
            }
            return true;
        }
        if round < newest {
            rounds.truncate(at);
            rounds.push(round);
            self.cuts.add(kind, Some(who), row, round);
        }
        // If the rounds had only risen so far, a second participant going back shows that the whole run
        // restarted.
        series.repeaters += u32::from(is_first_since_descent);
        if series.descents == 1 && series.repeaters == 2 {
            let (since, from) = series.descent;
            self.cuts.add(kind, None, since, from);
            for track in series.tracks.values_mut().filter(|track| track.last_row < since) {
                track.rounds.retain(|&own| own < from);
            }
            series.descents = 0;
        }
        true
    }
}
