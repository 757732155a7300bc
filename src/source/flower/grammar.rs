//! Parses one line of a Flower server's log, for the Message API and the legacy strategies.

use super::prefix::{LogRecord, record};

pub const TRAIN: &str = "train";
pub const EVALUATE: &str = "evaluate";
pub const CENTRAL: &str = "central";

const FATAL: [&str; 4] = [
    "Exit Code: ",
    "ServerApp raised an exception",
    "Simulation raised an exception",
    "Your simulation crashed",
];

/// A parsed line of the log. Metric values stay as unparsed Python text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FlowerLine<'a> {
    Start {
        planned_rounds: Option<u64>,
    },
    /// The start of a run, with the name of its strategy.
    Strategy(&'a str),
    PlannedRounds(u64),
    Round {
        number: i64,
        planned_rounds: Option<u64>,
    },
    /// Up to Flower 1.7, sampling begins a round. Before 1.0, it has no number.
    SampledRound {
        number: Option<i64>,
        count: u32,
    },
    Sampled {
        phase: &'static str,
        count: u32,
    },
    Received {
        phase: &'static str,
        results: u32,
        failures: u32,
    },
    NodeFailed {
        node: &'a str,
        error: &'a str,
    },
    /// With differential privacy, one failed node voids the round.
    AggregationSkipped,
    /// The aggregated metrics of the phase that the log mentioned last.
    Aggregated(&'a str),
    Central(&'a str),
    /// Legacy: a loss and a dict.
    InitialLossAndMetrics(&'a str),
    /// Legacy: a tuple of round, loss, dict and seconds.
    Progress(&'a str),
    /// Legacy: the summary's heading for a phase's losses or other metrics.
    History {
        phase: &'static str,
    },
    /// Up to Flower 1.7: all rounds' losses as a list, or their metrics as a dict of lists.
    Summary {
        phase: &'static str,
        values: &'a str,
    },
    Completed,
    Failed,
    /// From `swarmscope_flower.py`: one request.
    Client(&'a str),
    /// From `swarmscope_flower.py`: the run config.
    Settings {
        row: &'a str,
        /// True if the line comes before the run's first line. A legacy strategy's comes later.
        is_opening: bool,
    },
    /// Anything else that Flower logged.
    Other(&'a str),
}

impl FlowerLine<'_> {
    pub fn is_of_a_round(&self) -> bool {
        !matches!(
            self,
            Self::Start { .. }
                | Self::Strategy(_)
                | Self::Settings { .. }
                | Self::PlannedRounds(_)
                | Self::Central(_)
                | Self::InitialLossAndMetrics(_)
                | Self::History { .. }
                | Self::Completed
                | Self::Failed
                | Self::Other(_)
        )
    }
}

/// Classifies a log's lines in order, and drops duplicates.
#[derive(Default)]
pub struct Grammar {
    /// The format (an index in `FORMS`) and the message of the last record that was not a duplicate.
    previous: (usize, String),
}

impl Grammar {
    /// `None` for lines that the server did not log: tracebacks, prints and simulated clients' output.
    pub fn classify<'a>(&mut self, line: &'a str) -> Option<FlowerLine<'a>> {
        if line.starts_with("(ClientAppActor") {
            return None;
        }
        // The marker may be in mid-line, after a print without a newline.
        if let Some(at) = line.find("SWARMSCOPE {") {
            let row = &line[at + "SWARMSCOPE ".len()..];
            return Some(match row.split('"').nth(3) {
                Some("settings") => FlowerLine::Settings { row, is_opening: true },
                Some("strategy") => FlowerLine::Settings { row, is_opening: false },
                _ => FlowerLine::Client(row),
            });
        }
        let LogRecord { level, message, .. } =
            record(line).filter(|record| !self.is_duplicate(record))?;
        match level {
            "INFO" => Some(classify_message(message).unwrap_or(FlowerLine::Other(message))),
            "DEBUG" => classify_old_round(message),
            "ERROR" => {
                FATAL.iter().any(|start| message.starts_with(start)).then_some(FlowerLine::Failed)
            }
            _ => None,
        }
    }

    /// Every log handler prints every message, and Hydra, a notebook or a second setup adds a handler.
    fn is_duplicate(&mut self, record: &LogRecord) -> bool {
        let (form, message) = &mut self.previous;
        // Only the bare numbers of a wrapped list can rightly come twice in a row.
        let is_unique = || message.contains(|c: char| c.is_alphabetic() || c == '(');
        if message == record.message && (*form != record.form || is_unique()) {
            return true;
        }
        *form = record.form;
        record.message.clone_into(message);
        false
    }
}

/// The round that a `fit progress` tuple begins with.
pub fn round_of_progress(tuple: &str) -> Option<i64> {
    numbers(tuple).next().map(i64::from)
}

fn numbers(text: &str) -> impl Iterator<Item = u32> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
}

fn classify_start(message: &str) -> Option<FlowerLine<'_>> {
    if let Some(name) =
        message.strip_prefix("Starting ").and_then(|rest| rest.strip_suffix(" strategy:"))
    {
        return Some(FlowerLine::Strategy(name));
    }
    let plan = match message {
        "[INIT]" | "Initializing global parameters" | "FL starting" => None,
        _ if message.starts_with("Starting ") => Some(message.split_once("num_rounds")?.1),
        _ => Some(message.strip_prefix("Flower server running (")?),
    };
    Some(FlowerLine::Start {
        planned_rounds: plan.and_then(|plan| numbers(plan).next()).map(u64::from),
    })
}

/// Such as `fit_round 2: strategy sampled 3 clients` and `evaluate_round received 3 results and ...`.
fn classify_old_round(message: &str) -> Option<FlowerLine<'_>> {
    let (phase, rest) = match message.strip_prefix("fit_round") {
        Some(rest) => (TRAIN, rest),
        None => (EVALUATE, message.strip_prefix("evaluate_round")?),
    };
    if let Some((round, counts)) = rest.split_once(": strategy sampled ") {
        let (number, count) = (numbers(round).next().map(i64::from), numbers(counts).next()?);
        return Some(match phase {
            TRAIN => FlowerLine::SampledRound { number, count },
            _ => FlowerLine::Sampled { phase, count },
        });
    }
    let mut counts = numbers(rest.split_once(" received ")?.1);
    Some(FlowerLine::Received { phase, results: counts.next()?, failures: counts.next()? })
}

/// Flower 1.8 joins each of the summary's headings to the line before it.
pub fn split_heading(text: &str) -> (&str, Option<FlowerLine<'_>>) {
    match text.rfind("History (") {
        Some(at) if text.ends_with("):") => (&text[..at], classify_message(&text[at..])),
        _ => (text, None),
    }
}

fn classify_message(message: &str) -> Option<FlowerLine<'_>> {
    if let Some(rest) = message.strip_prefix("[ROUND ") {
        let mut numbers = numbers(rest);
        return Some(FlowerLine::Round {
            number: numbers.next()?.into(),
            planned_rounds: numbers.next().map(u64::from),
        });
    }
    let message = message.strip_prefix("[TIME] ").unwrap_or(message);
    let ends = ["Run finished ", "Strategy execution finished", "FL finished in "];
    if ends.iter().any(|end| message.starts_with(end)) {
        return Some(FlowerLine::Completed);
    }
    if let Some(line) = classify_start(message).or_else(|| classify_old_round(message)) {
        return Some(line);
    }
    let (head, rest) = message.split_once(':')?;
    let (rest, phase) = (rest.trim(), if head.ends_with("evaluate") { EVALUATE } else { TRAIN });
    Some(match head {
        "Number of rounds" => FlowerLine::PlannedRounds(rest.parse().ok()?),
        "configure_train" | "configure_fit" | "configure_evaluate" => {
            FlowerLine::Sampled { phase, count: numbers(rest).next()? }
        }
        "aggregate_train" | "aggregate_fit" | "aggregate_evaluate"
            if rest.ends_with("failures") =>
        {
            let mut numbers = numbers(rest);
            FlowerLine::Received { phase, results: numbers.next()?, failures: numbers.next()? }
        }
        "aggregate_train" if rest.ends_with("Skipping aggregation.") => {
            FlowerLine::AggregationSkipped
        }
        "app_fit" => {
            let (name, values) = rest.split_once(' ')?;
            let phase = match name {
                "metrics_distributed_fit" => TRAIN,
                "losses_distributed" | "metrics_distributed" => EVALUATE,
                "losses_centralized" | "metrics_centralized" => CENTRAL,
                _ => return None,
            };
            FlowerLine::Summary { phase, values }
        }
        "Aggregated MetricRecord" => FlowerLine::Aggregated(rest),
        "MetricRecord" | "Initial global evaluation results" => FlowerLine::Central(rest),
        "initial parameters (loss, other metrics)" => FlowerLine::InitialLossAndMetrics(rest),
        "fit progress" => FlowerLine::Progress(rest),
        "History (metrics, distributed, fit)" => FlowerLine::History { phase: TRAIN },
        "History (loss, distributed)" | "History (metrics, distributed, evaluate)" => {
            FlowerLine::History { phase: EVALUATE }
        }
        "History (loss, centralized)" | "History (metrics, centralized)" => {
            FlowerLine::History { phase: CENTRAL }
        }
        _ => FlowerLine::NodeFailed {
            node: head.strip_prefix("Received error in reply from node ")?,
            error: own_error(rest),
        },
    })
}

/// The client's own message in `<class 'ValueError'>:<'message'>`. Empty under Ray, where a
/// traceback comes first and the message is on a later line.
fn own_error(reason: &str) -> &str {
    let wrapped = reason.split_once(":<'").map(|(_, rest)| rest.strip_suffix("'>").unwrap_or(""));
    wrapped.unwrap_or(reason)
}
