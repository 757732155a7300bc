//! What one line of a Flower server's log says, for the Message API and the legacy strategies.

use std::borrow::Cow;

pub const TRAIN: &str = "train";
pub const EVALUATE: &str = "evaluate";
pub const CENTRAL: &str = "central";

/// Values are left as the Python text that holds them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Line<'a> {
    Start {
        planned_rounds: Option<u64>,
    },
    PlannedRounds(u64),
    Round {
        number: i64,
        planned_rounds: Option<u64>,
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
    NodeFailed(&'a str),
    /// Of the phase that was last mentioned.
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
    Completed,
    Failed,
    /// From `swarmscope_flower.py`.
    Client(&'a str),
    /// Anything else that Flower logged.
    Other(&'a str),
}

/// Flower colours its log even in a pipe.
pub fn without_colours(line: &str) -> Cow<'_, str> {
    let mut pieces = line.split('\x1b');
    let start = Cow::from(pieces.next().unwrap_or(""));
    pieces.fold(start, |text, piece| {
        text + piece.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest)
    })
}

/// `None` for what did not come from the server: tracebacks, prints and simulated clients' output.
pub fn classify(line: &str) -> Option<Line<'_>> {
    if line.starts_with("(ClientAppActor") {
        return None;
    }
    // After something that a print left without a line end, too.
    if let Some(at) = line.find("SWARMSCOPE {") {
        return Some(Line::Client(&line[at + "SWARMSCOPE ".len()..]));
    }
    let (level, message) = strip_prefix(line)?;
    if level == "ERROR" {
        let is_fatal =
            ["Exit Code: ", "ServerApp raised an exception", "Simulation raised an exception"];
        return is_fatal.iter().any(|start| message.starts_with(start)).then_some(Line::Failed);
    }
    Some(classify_message(message).unwrap_or(Line::Other(message)))
}

/// The level may follow what journald or Docker put first, and may be followed by a time.
fn strip_prefix(line: &str) -> Option<(&str, &str)> {
    let levels = ["INFO", "ERROR"].into_iter().filter_map(|level| Some((line.find(level)?, level)));
    let (at, level) = levels.min()?;
    let (between, message) = line[at + level.len()..].split_once(": ")?;
    let is_time = between.bytes().all(|byte| byte.is_ascii_digit() || b" -:,".contains(&byte));
    is_time.then(|| {
        (
            level,
            message
                .trim_start_matches(|c: char| c.is_whitespace() || "├└│─>".contains(c))
                .trim_end(),
        )
    })
}

fn numbers(text: &str) -> impl Iterator<Item = u32> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
}

fn classify_message(message: &str) -> Option<Line<'_>> {
    if let Some(rest) = message.strip_prefix("[ROUND ") {
        let mut numbers = numbers(rest);
        return Some(Line::Round {
            number: numbers.next()?.into(),
            planned_rounds: numbers.next().map(u64::from),
        });
    }
    if message.starts_with("Run finished ") || message.starts_with("Strategy execution finished") {
        return Some(Line::Completed);
    }
    if message.starts_with("Starting ")
        && (message.ends_with(" strategy:") || message.contains("num_rounds="))
    {
        let planned = message.split_once("num_rounds=").and_then(|(_, rest)| numbers(rest).next());
        return Some(Line::Start { planned_rounds: planned.map(u64::from) });
    }
    let (head, rest) = message.split_once(':')?;
    let (rest, phase) = (rest.trim(), if head.ends_with("evaluate") { EVALUATE } else { TRAIN });
    Some(match head {
        "Number of rounds" => Line::PlannedRounds(rest.parse().ok()?),
        "configure_train" | "configure_fit" | "configure_evaluate" => {
            Line::Sampled { phase, count: numbers(rest).next()? }
        }
        "aggregate_train" | "aggregate_fit" | "aggregate_evaluate"
            if rest.ends_with("failures") =>
        {
            let mut numbers = numbers(rest);
            Line::Received { phase, results: numbers.next()?, failures: numbers.next()? }
        }
        "Aggregated MetricRecord" => Line::Aggregated(rest),
        "MetricRecord" | "Initial global evaluation results" => Line::Central(rest),
        "initial parameters (loss, other metrics)" => Line::InitialLossAndMetrics(rest),
        "fit progress" => Line::Progress(rest),
        "History (metrics, distributed, fit)" => Line::History { phase: TRAIN },
        "History (loss, distributed)" | "History (metrics, distributed, evaluate)" => {
            Line::History { phase: EVALUATE }
        }
        "History (loss, centralized)" | "History (metrics, centralized)" => {
            Line::History { phase: CENTRAL }
        }
        _ => Line::NodeFailed(head.strip_prefix("Received error in reply from node ")?),
    })
}
