//! Classifies files and folders by their names.

/// Programs, caches, and trackers' copies of logs that lie elsewhere.
const FOREIGN_FOLDERS: [&str; 5] =
    ["node_modules", "__pycache__", "site-packages", "dist-packages", "mlartifacts"];
const DATA_FOLDERS: [&str; 7] =
    ["data", "dataset", "datasets", "raw", "processed", "input", "inputs"];
const TABLE_ENDINGS: [&str; 4] = ["csv", "tsv", "jsonl", "ndjson"];
const PRINTED_ENDINGS: [&str; 5] = ["log", "out", "err", "stdout", "stderr"];
/// Binary formats that cannot be read. Such a file is still reported if it is named like a log.
const BINARY_ENDINGS: [&str; 7] = ["xlsx", "xls", "pkl", "pickle", "npy", "npz", "parquet"];
/// A `.json` or `.txt` file with one of these in its name is no log, unless its name says so too.
const OTHER_WORDS: [&str; 14] = [
    "config",
    "cfg",
    "arg",
    "param",
    "hparam",
    "setting",
    "option",
    "tokenizer",
    "vocab",
    "merge",
    "requirement",
    "package",
    "readme",
    "metadata",
];
/// Extensions that data sets use for thousands of files.
const COMMON_ENDINGS: [&str; 2] = ["json", "txt"];
/// Trainer's summary files, which have an epoch but are not logs.
const TRAINERS_SUMMARIES: [&str; 5] = [
    "all_results.json",
    "train_results.json",
    "eval_results.json",
    "test_results.json",
    "predict_results.json",
];
const LOG_WORDS: [&str; 10] =
    ["log", "metric", "history", "progress", "stat", "loss", "scalar", "curve", "monitor", "round"];
/// With the log words, these make names that any run's log might have.
const PLAIN_WORDS: [&str; 11] = [
    "result",
    "train",
    "training",
    "trainer",
    "val",
    "valid",
    "validation",
    "eval",
    "test",
    "epoch",
    "summary",
];

pub fn is_skipped(folder: &str) -> bool {
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    folder.starts_with('.')
        || FOREIGN_FOLDERS.contains(&folder)
        || ["checkpoint_", "tmp-checkpoint-"]
            .iter()
            .any(|start| folder.strip_prefix(start).is_some_and(is_number))
}

/// Whether a folder is, or lies below, a folder such as `data`. `id` is its path below the root.
pub fn is_among_data(id: &str) -> bool {
    id.split('/').any(|part| is_one_of(part, &DATA_FOLDERS))
}

/// Whether a file is worth classifying.
pub fn is_candidate(file: &str) -> bool {
    let is_other = || words(stem(file)).any(|word| is_one_of(word, &OTHER_WORDS));
    !file.starts_with(['.', '~'])
        && !TRAINERS_SUMMARIES.contains(&file)
        && (is_one_of(ending(file), &TABLE_ENDINGS)
            || is_output(file)
            || (is_one_of(ending(file), &COMMON_ENDINGS) && (may_be_log(file) || !is_other()))
            || (is_one_of(ending(file), &BINARY_ENDINGS) && may_be_log(file)))
}

/// Whether a file is named like captured output, as from Slurm, PBS (`job.o123`), `nohup` or a logger.
fn is_output(file: &str) -> bool {
    let has_job_number =
        ending(file).strip_prefix(['o', 'e']).is_some_and(|own| own.parse::<u64>().is_ok());
    is_one_of(file.rsplit('.').next().unwrap_or(""), &PRINTED_ENDINGS) || has_job_number
}

pub fn may_be_printed(file: &str) -> bool {
    is_output(file) || ending(file) == "txt"
}

/// Whether it is a `.json` or `.txt` file whose name says nothing of logs.
pub fn is_common(file: &str) -> bool {
    is_one_of(ending(file), &COMMON_ENDINGS) && !may_be_log(file)
}

pub fn ending(file: &str) -> &str {
    file.rsplit_once('.').map_or("", |(_, ending)| ending)
}

pub fn stem(file: &str) -> &str {
    file.rsplit_once('.').map_or(file, |(stem, _)| stem)
}

fn says_log(file: &str) -> bool {
    words(stem(file)).any(|word| is_one_of(word, &LOG_WORDS))
}

/// Whether the name has a word such as `log` or `result`. That is only a hint, since data sets have files of
/// results too.
pub fn may_be_log(file: &str) -> bool {
    says_log(file) || words(stem(file)).any(|word| is_one_of(word, &["result"]))
}

/// Whether the name says nothing of which run it is, as `metrics.csv` or `train_log.jsonl`.
pub fn is_plain(file: &str) -> bool {
    let mut parts = stem(file).split(['_', '-', '.', ' ']);
    parts.all(|word| is_one_of(word, &LOG_WORDS) || is_one_of(word, &PLAIN_WORDS))
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

/// Whether `word` is one of `known`, ignoring case and a plural `s`.
pub fn is_one_of(word: &str, known: &[&str]) -> bool {
    let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
    known.iter().any(|one| word.eq_ignore_ascii_case(one) || singular.eq_ignore_ascii_case(one))
}

/// The id of something inside a folder.
pub fn below(folder: &str, name: &str) -> String {
    if folder == "." { name.to_owned() } else { format!("{folder}/{name}") }
}

pub fn parent(id: &str) -> &str {
    id.rsplit_once('/').map_or(".", |(parent, _)| parent)
}

pub fn last_part(path: &str) -> &str {
    path.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or(path)
}
