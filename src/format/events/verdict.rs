//! Decides whether a tag's step that goes back is a restart or a single stray value.

use crate::model::runs::{Curve, Points};

/// The effect on a curve of a value at an earlier step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepBack {
    /// A restart: the value replaces everything from its step on.
    Restart,
    /// A stray value, which affects no other step.
    Lone,
    /// Undecided until the tag's next values arrive. Until then, `looks_like_restart` says how it is shown.
    Open { looks_like_restart: bool },
}

/// Whether a restart at this step would leave nothing of the history.
pub fn would_wipe(old: &Points, step: i64) -> bool {
    step <= 0 || (old.len() > 2 && step <= old.at(0).0)
}

/// `step` is below the last of `old`, and `next` has the steps that the tag was given after it.
/// A restart goes through the old steps again, while after a stray value the tag goes on as before.
pub fn judge(curve: &Curve, step: i64, next: &[i64], is_new_writer: bool) -> StepBack {
    let old = curve.points();
    let wipes = would_wipe(old, step);
    if is_new_writer && !wipes {
        return StepBack::Restart;
    }
    // One writer may log for several environments in turn. It has not started over if no step comes twice.
    if !is_new_writer
        && [step].iter().chain(next.first()).any(|&own| curve.get(own).is_none())
        && !wipes
    {
        return StepBack::Lone;
    }
    let Some(&second) = next.first() else { return StepBack::Open { looks_like_restart: !wipes } };
    if second <= step || old.last().is_none_or(|(last, _)| second > last) {
        return StepBack::Lone;
    }
    if !is_new_writer && [step, second].iter().all(|&own| curve.get(own).is_none()) {
        return StepBack::Lone;
    }
    let place = |step| old.first_from(step, 0..old.len());
    if !wipes || place(step + 1) == place(second) {
        return StepBack::Restart;
    }
    // Either a new start that logs less often, or a stray value and then a checkpoint's step.
    match next.get(1) {
        None => StepBack::Open { looks_like_restart: false },
        Some(&third)
            if third > second
                && second.abs_diff(step) <= third.abs_diff(second).saturating_mul(2) =>
        {
            StepBack::Restart
        }
        Some(_) => StepBack::Lone,
    }
}
