//! Classifies a column or JSON key by its name.

use std::sync::Arc;

use foldhash::HashMap;

use crate::config::NamedColumns;
use crate::format::words::{self, is_listed};
use crate::metrics::clip;

/// Names of the round column, in order of priority. All names here are compared in lower case, by their
/// letters and digits alone.
const ROUNDS: &str = "round globalround serverround communicationround commround flround fedround \
    federatedround currentround roundnumber roundnum roundno roundid roundidx roundindex rnd \
    step globalstep trainerglobalstep trainglobalstep currentsteps currentstep trainingiteration \
    timetotaltimesteps trainstep trainingstep globalepoch epoch iteration iter itr epochnum \
    epochnumber epochno epochid epochidx currentepoch trainepoch episode timestep";
/// As often a setting as a count, so they number the rounds only in the first column.
const ROUNDS_IF_FIRST: &str = "rounds steps epochs iterations iters episodes timesteps \
    totaltimesteps totalsteps update updates numupdates generation batch";
const INNER_COUNTERS: &str = "localepoch localstep localiter localiteration localround clientepoch \
    batch batchidx batchid batchindex batchnum minibatch microstep stepinepoch i idx index";
const PARTICIPANTS: &str = "participant client node participantid clientid cid nodeid clientname \
    clientidx clientindex";
const PERHAPS_PARTICIPANTS: &str = "rank globalrank localrank noderank worker workerid site siteid \
    user userid peer peerid party partyid silo partition partitionid collaborator deviceid";
const HOSTS: &str = "host hostname nodeip ip";
const PREFIXES: &str = "phase split stage mode subset metric metricname tag key variable";
const RUNS: &str = "method algorithm algo strategy model modelname experiment experimentid \
    experimentname exp run runid runname trial trialid seed fold dataset scenario optimizer";
const VALUES: &str = "value metricvalue";
/// A column is a clock if any one word of its name is listed here.
const CLOCKS: &str = "time timestamp walltime runtime elapsed duration date datetime eta pid";
const MAX_CACHED_NAMES: usize = 10_000;

pub const LOOKED_FOR: &str = "round, step, epoch, iteration or the like";

/// What a column may be, going by its name. Most kinds matter only once rows collide, that is, give one
/// metric two values for a round.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum ColumnKind {
    Participant,
    Host,
    /// The column's text becomes a prefix of the row's metric names.
    Prefix,
    Run,
    Counter,
    Clock,
    /// The value column of a long-format table, whose metric name is in another column.
    Value,
    Plain,
}

/// A column's or key's name, and what follows from it.
#[derive(Debug)]
pub struct ColumnName {
    pub text: String,
    /// The name's letters and digits, in lower case.
    pub key: String,
    pub kind: ColumnKind,
    round_rank: Option<usize>,
    is_round_only_if_first: bool,
    /// pandas saves its index under no name, and reads that back as `Unnamed: 0`.
    may_be_index: bool,
    participant_rank: Option<usize>,
}

impl ColumnName {
    /// Whether this is a counter or a clock. Rows of all kinds have those, so they do not show which rows
    /// belong together.
    pub fn is_incidental(&self) -> bool {
        matches!(self.kind, ColumnKind::Counter | ColumnKind::Clock)
    }

    pub fn may_number_rounds(&self) -> bool {
        self.round_rank.is_some()
    }
}

/// The positions of the round and the participant among a row's columns or keys.
#[derive(Clone, Copy)]
pub struct Roles {
    pub round: usize,
    pub participant: Option<usize>,
}

/// Classifies column names, and caches the results.
#[derive(Clone, Default)]
pub struct ColumnNames {
    pub wanted: NamedColumns,
    /// A column that the user named is required, with no fallback to the usual names.
    pub is_strict: bool,
    known: HashMap<String, Arc<ColumnName>>,
}

impl ColumnNames {
    pub fn new(wanted: NamedColumns, is_strict: bool) -> Self {
        Self { wanted, is_strict, known: HashMap::default() }
    }

    pub fn get(&mut self, text: &str) -> Arc<ColumnName> {
        let text = &*clip(text.trim());
        if let Some(name) = self.known.get(text) {
            return name.clone();
        }
        let name = Arc::new(self.classify(text));
        if self.known.len() < MAX_CACHED_NAMES {
            self.known.insert(text.to_owned(), name.clone());
        }
        name
    }

    fn classify(&self, text: &str) -> ColumnName {
        let parts = || text.split(|c: char| !c.is_alphanumeric());
        let key = parts().collect::<String>().to_lowercase();
        let place = |list: &str| list.split(' ').position(|own| own == key);
        let rank = |wanted: &Option<String>, usual: Option<usize>| match wanted {
            Some(wanted) if wanted.trim().eq_ignore_ascii_case(text) => Some(0),
            Some(_) if self.is_strict => None,
            // A plain `step` comes before `_step`.
            _ => usual.map(|place| 1 + 2 * place + usize::from(key.len() != text.len())),
        };
        let lists = [
            (PARTICIPANTS, ColumnKind::Participant),
            (PERHAPS_PARTICIPANTS, ColumnKind::Participant),
            (HOSTS, ColumnKind::Host),
            (PREFIXES, ColumnKind::Prefix),
            (RUNS, ColumnKind::Run),
            (ROUNDS, ColumnKind::Counter),
            (INNER_COUNTERS, ColumnKind::Counter),
            (VALUES, ColumnKind::Value),
        ];
        let listed = lists.into_iter().find(|(list, _)| is_listed(list, &key));
        let is_clock = || parts().any(|word| is_listed(CLOCKS, word));
        let if_first = place(ROUNDS_IF_FIRST).map(|place| ROUNDS.len() + place);
        let round_rank = rank(&self.wanted.round, place(ROUNDS).or(if_first));
        ColumnName {
            text: text.to_owned(),
            kind: match listed {
                Some((_, kind)) => kind,
                None if is_clock() => ColumnKind::Clock,
                None => ColumnKind::Plain,
            },
            round_rank,
            is_round_only_if_first: if_first.is_some() && round_rank != Some(0),
            may_be_index: (text.is_empty() || text == "Unnamed: 0")
                && (self.wanted.round.is_none() || !self.is_strict),
            participant_rank: rank(&self.wanted.participant, place(PARTICIPANTS)),
            key,
        }
    }

    /// The column that a header needs, worded to finish the sentence "no header has".
    pub fn needed(&self) -> String {
        match self.wanted.round.as_ref() {
            Some(name) if self.is_strict => format!("`{name}`, which --rounds.column names"),
            _ => format!(
                "a round ({LOOKED_FOR}); name the column that numbers the rows with --rounds.column, or add one, such as pandas' index"
            ),
        }
    }
}

/// The key's priority as a round column, where lower is better. `None` if it cannot number rounds.
pub fn round_rank(key: &str) -> Option<usize> {
    ColumnNames::default().classify(key).round_rank
}

/// Finds the round and participant columns. `None` if there is no round column.
pub fn find_roles(names: &[Arc<ColumnName>]) -> Option<Result<Roles, String>> {
    // pandas saves its index first, under no name.
    let first = names.iter().position(|name| !name.key.is_empty());
    let round = best(names, |at, name| {
        if name.is_round_only_if_first && Some(at) != first { None } else { name.round_rank }
    });
    let round = round.or_else(|| is_index_of_history(names).then_some(Ok(0)))?;
    Some(round.and_then(|round| {
        let participant =
            best(names, |at, name| if at == round { None } else { name.participant_rank });
        Ok(Roles { round, participant: participant.transpose()? })
    }))
}

/// Whether the first column is pandas' index, beside the metrics of a training.
fn is_index_of_history(names: &[Arc<ColumnName>]) -> bool {
    let [first, rest @ ..] = names else { return false };
    // A delimiter may end each line.
    let rest =
        rest.split_last().filter(|(last, _)| last.text.is_empty()).map_or(rest, |(_, own)| own);
    first.may_be_index
        && rest.iter().all(|name| !name.text.is_empty() && name.text.parse::<f64>().is_err())
        && rest
            .iter()
            .any(|name| words::is_result(&name.text) && words::speaks_of_training(&name.text))
}

fn best(
    names: &[Arc<ColumnName>],
    rank: impl Fn(usize, &ColumnName) -> Option<usize>,
) -> Option<Result<usize, String>> {
    let ranked = || names.iter().enumerate().filter_map(|(at, name)| Some((rank(at, name)?, at)));
    let (least, at) = ranked().min()?;
    Some(match ranked().filter(|&(own, _)| own == least).count() {
        1 => Ok(at),
        _ => Err(format!("two columns are named `{}`; rename one", names[at].text)),
    })
}
