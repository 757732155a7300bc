//! Infers from a metric's name whether lower or higher is better, and how well it summarises a run.

use serde::Serialize;

/// Which way a metric improves.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    Min,
    Max,
}

const LOSSES: &str = "loss losses nll crossentropy logloss";
const ERRORS: &str =
    "error err mse rmse mae mape smape msle perplexity ppl wer cer fid bpc bpb ece";
const SCORES: &str = "accuracy acc auc auroc auprc fscore precision recall map iou miou dice bleu \
    sacrebleu rouge rougel psnr ssim ndcg mrr mcc reward rew return";
/// Words that leave the goal unknown: they name another quantity (`loss_scale`) or one side of a GAN or an
/// attack.
const AMBIGUOUS_WORDS: &str = "scale scaler weight weights coef coeff lambda factor lr std stdev stddev var \
    variance gap diff delta drop change ratio improvement neg negative threshold norm grad count \
    num len length time seconds runtime size patience mixed rejected code policy actor entropy \
    g d gen disc generator discriminator gan adv adversarial attack backdoor";
const VALIDATION: &str = "val valid validation eval evaluate evaluation dev";
const TEST: &str = "test central centralized";

/// Splits a name into lower-case words without digits: `valLoss` gives `val` and `loss`, `mAP50` gives `map`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut lower_run) = (String::new(), 0);
    for character in name.replace("F1", "Fscore ").replace("f1", "fscore ").chars() {
        if character.is_uppercase() && lower_run > 1 {
            spaced.push(' ');
        }
        lower_run = if character.is_lowercase() { lower_run + 1 } else { 0 };
        spaced.push(if character.is_alphabetic() { character.to_ascii_lowercase() } else { ' ' });
    }
    let spaced = spaced.replace("cross entropy", "crossentropy");
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|own| own == word)
}

fn has_any(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_in(list, word))
}

impl Goal {
    /// The goal of a metric, or `None` if its name is ambiguous.
    pub fn of(name: &str) -> Option<Self> {
        if has_any(&words(name), AMBIGUOUS_WORDS) {
            return None;
        }
        // `Loss/accuracy` is an accuracy in a group of charts.
        let mut levels = name.rsplit('/').map(|level| {
            let goal = |word: &String| match is_in(LOSSES, word) || is_in(ERRORS, word) {
                true => Some(Self::Min),
                false => is_in(SCORES, word).then_some(Self::Max),
            };
            words(level).iter().filter_map(goal).collect::<Vec<_>>()
        });
        let goals = levels.find(|goals| !goals.is_empty())?;
        // `dice_loss` is a loss, but `loss_dice` and `error_recall` could be either.
        goals.last().copied().filter(|&last| last == Self::Min || !goals.contains(&Self::Min))
    }
}

pub fn is_loss(name: &str) -> bool {
    has_any(&words(name), LOSSES) && Goal::of(name) == Some(Goal::Min)
}

/// A sort key for metrics, lowest first: a validation loss, any other loss, a score, and then the rest.
pub fn precedence(name: &str) -> (u8, u8) {
    let words = words(name);
    let kind = match Goal::of(name) {
        _ if is_loss(name) => 0,
        Some(_) => 1,
        None if has_any(&words, LOSSES) => 2,
        None if name == "step_seconds" => 3,
        None if has_any(&words, "epoch step lr learning hp time timestamp") => 5,
        None => 4,
    };
    let split = [VALIDATION, TEST].iter().position(|list| has_any(&words, list)).unwrap_or(2);
    // Lightning's `val_loss_step` covers a single batch, so it comes after `val_loss_epoch`.
    (kind, 2 * split as u8 + u8::from(has_any(&words, "step batch")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_a_goal_only_where_it_leaves_no_doubt() {
        let lower = "loss Loss/Train VAL_LOSS valLoss val/box_loss dice_loss eval_wer top1_error \
            cross_entropy_loss RMSE";
        let higher = "accuracy val_acc1 Loss/accuracy metrics/mAP50-95(B) eval_f1 macroF1 mIoU \
            rollout/ep_rew_mean rougeL";
        let neither = "lr epoch score loss_scale loss_weight accuracy_std neg_log_loss d_loss glossary \
            train/entropy_loss grad_acc loss_dice eval_runtime rewards/rejected f f_norm 損失";
        for (names, goal) in [(lower, Some(Goal::Min)), (higher, Some(Goal::Max)), (neither, None)]
        {
            names.split(' ').for_each(|name| assert_eq!(Goal::of(name), goal, "{name}"));
        }
    }

    #[test]
    fn a_validation_loss_comes_first() {
        let names =
            "Val_Loss_epoch val_loss_step test/loss loss val_acc acc d_loss step_seconds x epoch";
        let order: Vec<_> = names.split(' ').map(precedence).collect();
        assert!(order.is_sorted_by(|a, b| a < b), "{order:?}");
    }
}
