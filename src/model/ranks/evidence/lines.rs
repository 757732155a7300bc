//! Which lines of the job's own code the time goes to, by the samples that the probe takes.

use crate::model::ranks::status::HotLine;
use crate::model::ranks::{CodeLocation, Phase, Rank};

/// A function with one of these words in its name loads data.
const LOADING_WORDS: &[&str] = &[
    "augment",
    "batches",
    "collate",
    "data",
    "dataloader",
    "dataset",
    "datasets",
    "fetch",
    "getitem",
    "load",
    "loader",
    "next",
    "prefetch",
    "prefetcher",
    "preprocess",
    "read",
    "shard",
    "tokenise",
    "tokenization",
    "tokenize",
    "tokenizer",
    "transform",
    "transforms",
];
/// A function also loads data if its name has "batch" and one of these verbs. `run_batch` does not.
const BATCH_VERBS: &[&str] = &["build", "draw", "get", "make", "prepare", "sample"];
/// A function with one of these words in its name does not load data, whatever other words it has.
const OTHER_WORDS: &[&str] = &[
    "checkpoint",
    "ckpt",
    "eval",
    "evaluate",
    "log",
    "logger",
    "logging",
    "metric",
    "metrics",
    "print",
    "report",
    "save",
    "state",
    "step",
    "upload",
    "wandb",
    "write",
    "writer",
];
/// A function with one of these words in its name may take long for a good reason.
const SLOW_WORDS: &[&str] = &[
    "build",
    "checkpoint",
    "ckpt",
    "compile",
    "download",
    "eval",
    "evaluate",
    "evaluation",
    "export",
    "jit",
    "save",
    "snapshot",
    "test",
    "upload",
    "val",
    "valid",
    "validate",
    "validation",
];
/// A name that also has one of these words is the whole training loop, as `train_and_evaluate` is.
const LOOP_WORDS: &[&str] = &["fit", "train", "training"];
const LOSS_WORDS: &[&str] = &["criterion", "loss"];
/// Calls that make the host wait until its GPU has caught up.
const GPU_READS: &[&str] =
    &["item", "cpu", "tolist", "numpy", "synchronize", "to", "cuda", "float"];
const TOP_LEVEL: &str = "<module>";

/// Splits a name into lower-case words, at non-letters and at camelCase boundaries.
fn words(text: &str) -> Vec<String> {
    let (mut spaced, mut follows_small) = (String::new(), false);
    for letter in text.chars() {
        if !letter.is_alphabetic() || (letter.is_uppercase() && follows_small) {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase().filter(|own| own.is_alphabetic()));
        follows_small = letter.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn has_any(words: &[String], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(&word.as_str()))
}

/// Whether a function's name says that it saves, evaluates, compiles or transfers a file.
pub fn has_slow_name(function: &str) -> bool {
    let words = words(function);
    let is_whole_loop = has_any(&words, LOOP_WORDS) && !has_any(&words, &["save", "checkpoint"]);
    has_any(&words, SLOW_WORDS) && !is_whole_loop
}

fn function_of(line: &str) -> &str {
    line.rsplit_once(" in ").map_or("", |(_, function)| function)
}

fn reads_gpu(line: &str, source: &str) -> bool {
    let is_called =
        |name: &&str| source.contains(&format!("{name}(")) && has_any(&words(source), &[name]);
    GPU_READS.iter().any(|name| is_called(name) || function_of(line) == *name)
}

pub fn is_read_from_gpu(place: &CodeLocation) -> bool {
    reads_gpu(&place.line, &place.source) || place.source.contains("backward(")
}

impl HotLine {
    pub fn function(&self) -> &str {
        function_of(&self.line)
    }

    /// Whether the line waits for a prefetching thread or process.
    pub fn is_prefetched(&self) -> bool {
        ["queue.py get", "queues.py get", "_base.py result"].contains(&&*self.callee)
            || self.function().contains("prefetch")
    }

    /// Whether the line loads data, judged by the innermost function whose name gives a hint.
    pub fn is_loading(&self) -> bool {
        let outward = self.callers.iter().rev().map(String::as_str);
        let said = [&*self.callee, self.function()].into_iter().chain(outward).find_map(|name| {
            let words = words(name);
            let gets_batch = has_any(&words, &["batch"]) && has_any(&words, BATCH_VERBS);
            let loads = gets_batch || has_any(&words, LOADING_WORDS) || name.ends_with("__iter__");
            if has_any(&words, OTHER_WORDS) { Some(false) } else { loads.then_some(true) }
        });
        self.phase == Phase::Other && said.unwrap_or(self.callee == "queue.py get")
    }

    /// The loss and the clipping of gradients are the model's work, though they count as `other`.
    pub fn is_model_work(&self) -> bool {
        self.callee.starts_with("torch/") || has_any(&words(self.function()), LOSS_WORDS)
    }

    /// Whether the line is at the script's top level and calls no library function.
    pub fn is_bare(&self) -> bool {
        self.function() == TOP_LEVEL && self.callee.is_empty()
    }

    /// Lines with the same key are one piece of work: a function, or one line of a script's top level.
    fn key(&self) -> (&str, &str) {
        (if self.function() == TOP_LEVEL { &self.line } else { self.function() }, &self.inside)
    }
}

impl Rank {
    /// The rank's hot lines in these phases. On a GPU, lines that only wait for the GPU are left
    /// out, since their time is the GPU's.
    pub fn lines_in<'a>(
        &'a self,
        phases: &'a [Phase],
    ) -> impl Iterator<Item = &'a HotLine> + Clone {
        let waits = |own: &HotLine| self.status.gpu.is_some() && reads_gpu(&own.line, &own.source);
        self.status.hot_lines.iter().filter(move |own| phases.contains(&own.phase) && !waits(own))
    }

    /// The share of the rank's time in the piece of work (see `key`) that this line belongs to.
    pub fn share_on(&self, line: &HotLine) -> f64 {
        let alike = |own: &&HotLine| own.phase == line.phase && own.key() == line.key();
        self.status.hot_lines.iter().filter(alike).map(|own| own.share).sum()
    }

    /// The hottest line of the hottest piece of work among these.
    pub fn hottest<'a>(&self, lines: impl Iterator<Item = &'a HotLine>) -> Option<&'a HotLine> {
        lines.max_by(|a, b| {
            self.share_on(a).total_cmp(&self.share_on(b)).then(a.share.total_cmp(&b.share))
        })
    }

    /// The share of the rank's time in the job's own data-loading code, outside a `DataLoader`.
    pub fn own_loading_share(&self) -> f64 {
        let lines = self.lines_in(&[Phase::Other]).filter(|own| own.is_loading());
        lines.fold(0.0, |sum, own| sum + own.share)
    }

    /// The share of the rank's `other` phase that is the job's own data-loading code.
    pub fn loading_part_of_other(&self) -> f64 {
        let all: f64 = self.lines_in(&[Phase::Other]).map(|own| own.share).sum();
        if all > 0.0 { self.own_loading_share() / all } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_says_whether_a_function_loads_data() {
        let loads = |callers: &[&str], function: &str, callee: &str| {
            let callers = callers.iter().map(|&name| name.into()).collect();
            let line = format!("train.py:3 in {function}");
            HotLine { line, callers, callee: callee.into(), ..HotLine::default() }.is_loading()
        };
        for function in ["get_batch", "nextBatch", "__next__", "load_shard", "tokenize", "batches"]
        {
            assert!(loads(&["train"], function, ""), "{function}");
        }
        for function in ["_run_batch", "log_data", "upload", "load_checkpoint", "main", "thread"] {
            assert!(!loads(&["train"], function, ""), "{function}");
        }
        assert!(loads(&["main", "get_batch"], "helper", ""));
        assert!(loads(&[], "main", "queue.py get"));
        assert!(!loads(&["load_data"], "helper", "wandb/sdk/wandb_run.py log"));
    }
}
