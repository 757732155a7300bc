//! What the name of a file or folder says about it.

/// Programs, caches, and trackers' copies of logs that lie elsewhere.
const FOREIGN_FOLDERS: [&str; 6] =
    ["node_modules", "__pycache__", "site-packages", "dist-packages", "wandb", "mlartifacts"];
const DATA_FOLDERS: [&str; 7] =
    ["data", "dataset", "datasets", "raw", "processed", "input", "inputs"];
const TABLE_ENDINGS: [&str; 5] = ["csv", "tsv", "jsonl", "ndjson", "log"];
/// Data sets have thousands of these, so they are opened only if named like a log.
const COMMON_ENDINGS: [&str; 2] = ["json", "txt"];
/// They have an epoch, but are no logs.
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

pub fn is_passed_over(folder: &str) -> bool {
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    folder.starts_with('.')
        || FOREIGN_FOLDERS.contains(&folder)
        || ["checkpoint_", "tmp-checkpoint-"]
            .iter()
            .any(|start| folder.strip_prefix(start).is_some_and(is_number))
}

/// By a folder's path below the root.
pub fn is_among_data(id: &str) -> bool {
    id.split('/').any(|part| is_one_of(part, &DATA_FOLDERS))
}

pub fn may_be_table(file: &str) -> bool {
    let Some((stem, ending)) = file.rsplit_once('.') else { return false };

    !file.starts_with(['.', '~'])
        && !TRAINERS_SUMMARIES.contains(&file)
        && (is_one_of(ending, &TABLE_ENDINGS)
            || (is_one_of(ending, &COMMON_ENDINGS) && may_be_log(stem)))
}

pub fn ending(file: &str) -> &str {
    file.rsplit_once('.').map_or("", |(_, ending)| ending)
}

fn stem(file: &str) -> &str {
    file.rsplit_once('.').map_or(file, |(stem, _)| stem)
}

pub fn says_log(file: &str) -> bool {
    words(stem(file)).any(|word| is_one_of(word, &LOG_WORDS))
}

/// Data sets have files of results too.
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

/// In either case, and also in the plural.
pub fn is_one_of(word: &str, known: &[&str]) -> bool {
    let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
    known.iter().any(|one| word.eq_ignore_ascii_case(one) || singular.eq_ignore_ascii_case(one))
}

/// The id of something inside a folder.
pub fn below(folder: &str, name: &str) -> String {
    if folder == "." { name.to_owned() } else { format!("{folder}/{name}") }
}

pub fn last_part(path: &str) -> &str {
    path.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or(path)
}
