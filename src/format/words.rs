//! Words by which a name shows that it is about training.

/// Matched anywhere in a name, as in `trainLoss`.
const RESULT_PARTS: [&str; 5] = ["loss", "accura", "perplexity", "reward", "entropy"];
/// Matched as whole words.
const RESULT_WORDS: &str = "acc rew return auc auroc ppl bpb bpc nll elbo kl mse mae rmse bleu rouge wer cer iou miou map dice \
    psnr ssim fid f1 precision recall err error score cost top1 top5 prec ndcg r2";
const SCHEDULE_WORDS: &str = "lr learning grad gnorm metric";

/// Which data a value was measured on.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum DataSplit {
    Train,
    Validation,
    Test,
    Evaluation,
}

impl DataSplit {
    pub fn of_word(word: &str) -> Option<Self> {
        let phases = [
            ("train training trn", Self::Train),
            ("val valid validation validate validating dev", Self::Validation),
            ("test testing", Self::Test),
            ("eval evaluate evaluation evaluating", Self::Evaluation),
        ];
        phases.into_iter().find_map(|(list, phase)| is_listed(list, word).then_some(phase))
    }

    /// The first split that a word of the name stands for.
    pub fn of_name(name: &str) -> Option<Self> {
        words(name).find_map(Self::of_word)
    }

    pub fn label(self) -> &'static str {
        ["train", "val", "test", "eval"][self as usize]
    }
}

/// Whether a space-separated list contains this word, ignoring case.
pub fn is_listed(list: &str, word: &str) -> bool {
    let (list, word) = (list.as_bytes(), word.as_bytes());
    let Some(first) = word.first() else { return false };
    // Most of the time of reading a printed log is spent here. The lists are in lower case.
    memchr::memchr_iter(first.to_ascii_lowercase(), list).any(|at| {
        let end = at + word.len();
        (at == 0 || list[at - 1] == b' ')
            && list.get(end).is_none_or(|&after| after == b' ')
            && list
                .get(at..end)
                .is_some_and(|own| own.eq_ignore_ascii_case(word) && !own.contains(&b' '))
    })
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

/// Whether a word of `name` is in the list, also in the plural or with a number appended, as in `acc1`.
fn has_word(list: &str, name: &str) -> bool {
    words(name).any(|word| {
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        [word, stem, stem.strip_suffix(['s', 'S']).unwrap_or(stem)]
            .iter()
            .any(|own| is_listed(list, own))
    })
}

/// Whether this is the name of a loss, an accuracy or the like.
pub fn is_result(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    RESULT_PARTS.iter().any(|part| lower.contains(part))
        || has_word(RESULT_WORDS, name)
        || name.contains("Acc")
}

/// Whether this is the name of a result, or of an optimizer value such as the learning rate.
pub fn is_measure(name: &str) -> bool {
    is_result(name) || has_word(SCHEDULE_WORDS, name)
}

/// Whether a table's heading is one that a data set would hardly have.
pub fn speaks_of_training(heading: &str) -> bool {
    const DOUBTFUL: &str = "return map precision err error score cost kl cer r2 prec";
    let is_sure = is_measure(heading)
        && (!has_word(DOUBTFUL, heading) || heading.to_ascii_lowercase().contains("loss"));
    is_sure || DataSplit::of_name(heading).is_some_and(|phase| phase != DataSplit::Test)
}
