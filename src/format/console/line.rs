//! Parses one printed line into counters and name-value pairs.

use super::tokens::{self, NumberToken, Token};
use crate::format::words::{DataSplit, is_listed, is_measure, is_result};
use crate::io::literal::{self, Literal};

const ROUNDS: &str = "round rnd server_round global_round comm_round communication_round round_num current_round commround";
const EPOCHS: &str =
    "epoch ep epo episode epoch_num epoch_id epoch_idx global_epoch generation train/epoch";
const STEPS: &str = "step steps iter iteration itr it global_step globalstep global_steps train/global_step update updates \
    num_updates timestep timesteps total_timesteps train_step iter_num";
const BATCHES: &str = "batch batch_idx batch_id minibatch mini-batch";
/// These are as often a setting as a count, so they count only beside a result.
const PLURALS: &str = "steps global_steps updates num_updates timesteps total_timesteps";
/// Words that may follow a counter's name, as in `Round number: 3`.
const AFTER_COUNTER: &str = "number num no idx id index";
/// After one of these words, a counter's name is not a counter, as in `time per step`.
const BEFORE_OTHER: &str = "total max maximum num per every each warmup start starting_at last next sec secs seconds time ms \
    accumulation save log logging remaining";
/// Words whose number identifies the rank or client that a line is about.
const WRITERS: &str = "client client_id cid rank local_rank global_rank worker node gpu site user process party agent";
/// Words whose number is not a metric, and is ignored.
const LABELS: &str = "fold seed v_num cuda run trial pid eta line";
/// From such a word on, a line is about something other than the present round.
const ASIDES: &str = "saving saved improved improve improvement decreased increased loading loaded resuming resumed \
    restoring restored reducing stopping earlystopping warning userwarning futurewarning traceback namespace";
/// Stop words, which mark text as prose.
const FILLERS: &str = "a an the of to from at in on with by for and or than after before is was are were be has have \
    this that we it as if not will";
/// Words that may stand between a name and its value, as in `loss is 0.5`.
const LINKS: &str = "is was of";
const MAX_NAME_WORDS: usize = 12;
/// The word limit for a name without a colon, or without a word such as `loss`.
const MAX_SHORT_NAME_WORDS: usize = 5;
const MAX_PAIRS: usize = 500;

/// The unit that a counter counts, from the coarsest to the finest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Round,
    Epoch,
    Step,
    /// A position within an epoch. An unnamed fraction such as `50/1583` is read as one.
    Batch,
}

/// A counter's value, and its total if the line gives one, as in `3/10`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CounterValue {
    pub value: f64,
    pub total: Option<u32>,
}

/// One named number.
#[derive(Debug)]
pub struct NamedNumber {
    pub name: String,
    pub unit: String,
    /// The phase that the line states outside the name.
    pub phase: Option<DataSplit>,
    pub value: f64,
    /// No colon or equals sign ties it to its name, and the name says nothing of training.
    is_loose: bool,
}

/// A parsed line.
#[derive(Debug, Default)]
pub struct ConsoleLine {
    pub counts: [Option<CounterValue>; 4],
    pub pairs: Vec<NamedNumber>,
    /// The rank or client that the line is about.
    pub writer: Option<i64>,
    /// The words that are neither a name nor a counter.
    pub label: Vec<String>,
    /// How many words of `label` come before the first value.
    pub leading_words: usize,
    pub unnamed_numbers: usize,
    /// The fraction that the line begins with, as in Keras's `50/100 [====]`.
    pub progress: Option<(f64, f64)>,
}

/// The parser's state within one line.
#[derive(Default)]
struct LineParser<'a> {
    line: ConsoleLine,
    words: Vec<&'a str>,
    has_equals: bool,
    /// A number without a colon has been skipped within the words.
    has_inner_number: bool,
    phase: Option<DataSplit>,
    /// The words before a counter, which may name the value after it, as in `Loss at step 5: 0.3`.
    subject: Vec<&'a str>,
    /// Counters after `best` are of an earlier round.
    is_looking_back: bool,
    has_plural_counter: bool,
}

fn level_of(word: &str) -> Option<Level> {
    let levels = [
        (ROUNDS, Level::Round),
        (EPOCHS, Level::Epoch),
        (STEPS, Level::Step),
        (BATCHES, Level::Batch),
    ];
    levels.into_iter().find_map(|(list, level)| is_listed(list, word).then_some(level))
}

fn is_note(word: &str) -> bool {
    word.starts_with('(')
}

/// The rank that a launcher puts before each line, as `[rank3]:` or Slurm's `3: `, and the rest.
fn split_rank(text: &str) -> (Option<i64>, &str) {
    let split = || {
        let text = text.trim_start();
        let (prefix, rest) = match text.strip_prefix('[') {
            Some(inner) => inner
                .split_once(']')
                .filter(|(prefix, rest)| prefix.starts_with(['r', 'R']) || rest.starts_with(':'))?,
            None => text.split_once(": ").filter(|(_, rest)| {
                !rest.trim_start().starts_with(|c: char| c.is_ascii_digit()) || rest.contains(':')
            })?,
        };
        let name = prefix.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_rank =
            is_listed("rank default", name.trim_end_matches([' ', ':', '='])) || name.is_empty();
        if !is_rank {
            return None;
        }
        Some((prefix[name.len()..].parse().ok()?, rest.trim_start_matches(':')))
    };
    split().map_or((None, text), |(rank, rest)| (Some(rank), rest))
}

impl ConsoleLine {
    pub fn parse(text: &str) -> Self {
        let (rank, text) = split_rank(text);
        let mut reader = LineParser::default();
        let dict =
            text.find('{').and_then(|at| Some((&text[..at], literal::parse_start(&text[at..])?)));
        match dict {
            Some((before, (dict, after))) => {
                if reader.read(before) {
                    reader.read_dict(&dict);
                    reader.read(after);
                }
            }
            None => {
                reader.read(text);
            }
        }
        let mut line = reader.finish();
        line.writer = line.writer.or(rank);
        line
    }

    pub fn has_result(&self) -> bool {
        self.pairs.iter().any(|pair| is_result(&pair.name))
    }

    pub fn has_counter(&self) -> bool {
        self.counts.iter().any(Option::is_some)
    }
}

impl<'a> LineParser<'a> {
    /// Returns false if it stopped at one of the [`ASIDES`].
    fn read(&mut self, text: &'a str) -> bool {
        let mut tokens = tokens::split(text);
        self.read_opening(&mut tokens);
        for (at, &token) in tokens.iter().enumerate() {
            let mut later = tokens[at + 1..].iter().copied();
            match token {
                Token::Word(word) if is_listed(ASIDES, word) => {
                    self.words.clear();
                    return false;
                }
                Token::Word(word) => {
                    if self.has_equals
                        || (at > 0 && matches!(tokens[at - 1], Token::Gap | Token::Open))
                    {
                        self.end_phrase();
                    }
                    self.is_looking_back |= word.to_ascii_lowercase().starts_with("best");
                    self.words.push(word);
                }
                Token::Number(number) => {
                    let next = later.next();
                    let leads_to_fraction = [next]
                        .into_iter()
                        .flatten()
                        .chain(later)
                        .find(|own| !matches!(own, Token::Gap | Token::Open));
                    self.take_number(
                        number,
                        next,
                        matches!(leads_to_fraction, Some(Token::Fraction(..))),
                    );
                }
                Token::Fraction(value, total) => self.take_fraction(value, total),
                Token::Equals => self.has_equals = true,
                Token::Open | Token::Gap => {}
                Token::Break => {
                    self.end_phrase();
                    self.subject.clear();
                }
            }
        }
        self.end_phrase();
        true
    }

    /// Parses the forms that occur only at the start of a line.
    fn read_opening(&mut self, tokens: &mut Vec<Token<'a>>) {
        let whole = |token: &Token| match *token {
            Token::Number(NumberToken { value, is_whole: true, unit: "" }) => {
                Some(CounterValue { value, total: None })
            }
            _ => None,
        };
        let solid = Vec::from_iter(tokens.iter().copied().filter(|own| *own != Token::Gap).take(6));
        let (epoch, step, used) = match solid[..] {
            // A row of a table with one value in each, as Stable Baselines prints.
            [Token::Break, Token::Word(_), Token::Break, Token::Number(_), Token::Break] => {
                return *tokens = vec![solid[1], Token::Equals, solid[3]];
            }
            [Token::Fraction(done, total), ..] => return self.line.progress = Some((done, total)),
            // `[1, 2000] loss: 2.1` has the epoch and the batch, and `[7] train-rmse:0.5` the step.
            [Token::Open, first, Token::Break, second, Token::Break, ..]
                if whole(&first).and(whole(&second)).is_some() =>
            {
                (whole(&first), whole(&second), 4)
            }
            [Token::Open, first, Token::Break, Token::Word(name), Token::Equals, ..]
                if is_result(name) && name.contains('-') =>
            {
                (None, whole(&first), 2)
            }
            _ => return,
        };
        self.line.counts[Level::Epoch as usize] = epoch;
        self.line.counts[if epoch.is_some() { Level::Batch } else { Level::Step } as usize] = step;
        tokens.retain(|own| *own != Token::Gap);
        tokens.drain(..used);
    }

    fn read_dict(&mut self, dict: &Literal) {
        let mut numbers = Vec::new();
        for (key, value) in dict.entries() {
            match value {
                Literal::Text(text) if DataSplit::of_word(text).is_some() => {
                    self.phase = DataSplit::of_word(text)
                }
                Literal::Number(_, digits) if digits.starts_with(['t', 'T', 'f', 'F']) => {}
                _ => {
                    value.flatten(key, &mut numbers);
                }
            }
        }
        for (name, value) in numbers {
            let is_count =
                |level: &Level| value >= 0.0 && (value.fract() == 0.0 || *level == Level::Epoch);
            match level_of(&name)
                .filter(is_count)
                .filter(|&level| self.line.counts[level as usize].is_none())
            {
                Some(level) => {
                    self.line.counts[level as usize] = Some(CounterValue { value, total: None })
                }
                None if is_listed(WRITERS, &name) => self.line.writer = Some(value as i64),
                None => self.line.pairs.push(NamedNumber {
                    name,
                    unit: String::new(),
                    phase: self.phase,
                    value,
                    is_loose: false,
                }),
            }
        }
    }

    /// Moves the pending words to the label, since they name no value.
    fn end_phrase(&mut self) {
        for word in std::mem::take(&mut self.words) {
            self.phase = DataSplit::of_name(word).or(self.phase);
            self.line.label.push(word.to_owned());
        }
        (self.has_equals, self.has_inner_number) = (false, false);
    }

    /// Takes the words so far as a counter's name, if they end in one.
    fn take_counter(&mut self, count: CounterValue, is_whole: bool) -> bool {
        let is_extra = |word: &&str| is_note(word) || is_listed(AFTER_COUNTER, word);
        let Some(at) = self.words.iter().rposition(|word| !is_extra(word)) else { return false };
        let (name, before) = (self.words[at], at.checked_sub(1).map_or("", |at| self.words[at]));
        let level = level_of(name)
            .filter(|&level| count.value >= 0.0 && (is_whole || level == Level::Epoch));
        let Some(level) = level else { return false };
        if is_listed(BEFORE_OTHER, before) {
            return false;
        }
        let is_global =
            name.to_ascii_lowercase().contains("global") || before.eq_ignore_ascii_case("global");
        let slot = &mut self.line.counts[level as usize];
        let is_other = is_listed("local client", before) && level == Level::Round;
        if !self.is_looking_back && !is_other && (slot.is_none() || is_global) {
            *slot = Some(count);
            self.has_plural_counter |= is_listed(PLURALS, name);
        }
        self.subject = self.words[..at].to_vec();
        self.words.remove(at);
        self.words
            .retain(|word| !is_listed(AFTER_COUNTER, word) && !word.eq_ignore_ascii_case("global"));
        self.end_phrase();
        true
    }

    fn take_fraction(&mut self, value: f64, total: f64) {
        let count = CounterValue { value, total: Some(total as u32) };
        if self.take_counter(count, true) {
            return;
        }
        if self.has_equals && self.words.iter().any(|word| is_result(word)) {
            return self
                .add_pair(NumberToken { value: value / total, is_whole: false, unit: "" }, false);
        }
        if self.words.last().is_some_and(|word| is_listed(LABELS, word) || is_listed(WRITERS, word))
        {
            return self.take_number(NumberToken { value, is_whole: true, unit: "" }, None, false);
        }
        self.end_phrase();
        // Of two without names, as in `[3/25][50/1583]`, the first counts epochs.
        let [.., epoch, _, batch] = &mut self.line.counts;
        if self.line.pairs.is_empty() && (batch.is_none() || epoch.is_none()) {
            *epoch = epoch.or(batch.replace(count));
        } else {
            *batch = batch.or(Some(count));
        }
    }

    fn take_number(&mut self, number: NumberToken, next: Option<Token>, leads_to_fraction: bool) {
        let NumberToken { value, is_whole, unit } = number;
        if unit.is_empty() && self.take_counter(CounterValue { value, total: None }, is_whole) {
            return;
        }
        let subject = std::mem::take(&mut self.subject);
        let Some(&last) = self.words.iter().rfind(|word| !is_note(word)) else {
            if self.has_equals && subject.iter().any(|word| is_result(word)) {
                self.line.label.truncate(self.line.label.len().saturating_sub(subject.len()));
                self.words = subject;
                while self.words.pop_if(|word| is_listed(FILLERS, word)).is_some() {}
                return self.add_pair(number, false);
            }
            self.line.unnamed_numbers += usize::from(!self.line.pairs.is_empty());
            return self.end_phrase();
        };
        if is_listed(WRITERS, last) && is_whole && unit.is_empty() || is_listed(LABELS, last) {
            self.line.writer =
                self.line.writer.or(is_listed(WRITERS, last).then_some(value as i64));
            self.words.pop();
            return self.end_phrase();
        }
        // As in `Train: 3 [50/1251]`.
        if DataSplit::of_word(last).is_some() && is_whole && leads_to_fraction {
            self.line.counts[Level::Epoch as usize]
                .get_or_insert(CounterValue { value, total: None });
            return self.end_phrase();
        }
        if self.words.len() > 1
            && is_listed(LINKS, last)
            && is_measure(self.words[self.words.len() - 2])
        {
            self.words.pop();
        } else if self.has_equals {
            let has_measure = self.words.iter().any(|word| is_measure(word));
            let most = if has_measure { MAX_NAME_WORDS } else { MAX_SHORT_NAME_WORDS };
            return if self.words.len() <= most {
                self.add_pair(number, false)
            } else {
                self.end_phrase()
            };
        }
        let has_filler = self.words.iter().any(|word| is_listed(FILLERS, word));
        if has_filler || self.has_inner_number || self.words.len() > MAX_SHORT_NAME_WORDS {
            // As in `Accuracy on the 10000 test images: 54 %`.
            return self.has_inner_number = true;
        }
        let is_measured = self.words.iter().rev().take(2).any(|word| is_measure(word));
        let is_followed_by_prose =
            matches!(next, Some(Token::Word(word)) if is_listed(FILLERS, word));
        match is_measured || !is_followed_by_prose {
            true => self.add_pair(number, !is_measured),
            false => self.end_phrase(),
        }
    }

    fn add_pair(&mut self, number: NumberToken, is_loose: bool) {
        let name = std::mem::take(&mut self.words).join(" ");
        (self.has_equals, self.has_inner_number) = (false, false);
        // A whole number before the first counter or metric is part of a logger's prefix, such as `train:77`.
        let is_prefix = number.is_whole
            && !is_measure(&name)
            && !self.line.has_counter()
            && self.line.pairs.is_empty();
        if self.line.pairs.is_empty() {
            self.line.leading_words = self.line.label.len();
        }
        let (unit, value) = (number.unit.to_owned(), number.value);
        self.line.pairs.push(NamedNumber {
            name,
            unit,
            phase: self.phase,
            value,
            is_loose: is_loose || is_prefix,
        });
    }

    fn finish(mut self) -> ConsoleLine {
        let has_result = self.line.has_result();
        let ConsoleLine { pairs, counts, label, .. } = &mut self.line;
        let is_prose = label.iter().filter(|word| is_listed(FILLERS, word)).count() > 2
            || label.len() > MAX_NAME_WORDS;
        if is_prose || pairs.len() > MAX_PAIRS {
            return ConsoleLine::default();
        }
        if self.has_plural_counter && !has_result {
            counts[Level::Step as usize] = None;
        }
        let first_sure = pairs.iter().position(|pair| !pair.is_loose).unwrap_or(pairs.len());
        let has_counter = counts.iter().any(Option::is_some);
        let mut places = 0..;
        pairs.retain(|pair| {
            let is_after_sure = places.next() > Some(first_sure);
            !pair.is_loose
                || (has_result && (is_after_sure || (has_counter && pair.value.fract() != 0.0)))
        });
        // In `Train loss: 1 acc: 2, Val loss: 3 acc: 4`, each `acc` takes the phase named before it. The same
        // holds in `val Loss: 3 Acc: 4`, where the phase is a separate word that opens the line.
        let is_opened_by_phase = !has_counter
            && pairs
                .first()
                .and_then(|own| own.name.split_once(' '))
                .is_some_and(|(word, _)| DataSplit::of_word(word).is_some());
        let mut phase = None;
        for at in 0..pairs.len() {
            phase = DataSplit::of_name(&pairs[at].name).or(phase);
            if pairs[at].phase.is_none()
                && (is_opened_by_phase
                    || pairs.iter().filter(|own| own.name == pairs[at].name).count() > 1)
            {
                pairs[at].phase = phase;
            }
        }
        self.line
    }
}
