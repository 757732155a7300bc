//! Decides whether two logs hold the same number. Event files keep 32 bits, and tables are often rounded.

use std::cell::OnceCell;

use crate::model::runs::{Curve, Run};

/// A curve whose values show this many significant digits may be a rounded copy of any other.
const ENOUGH_DIGITS: i32 = 4;
/// A curve with one digit fewer, or in a log with fixed decimals, may be a rounded copy only of a curve that
/// shows this many digits.
const UNROUNDED_DIGITS: i32 = 6;

pub fn is_identical(a: f64, b: f64) -> bool {
    a == b || (a.is_nan() && b.is_nan())
}

/// Whether they are identical, or one is the other cut to 32 bits.
pub fn is_same_single(a: f64, b: f64) -> bool {
    is_identical(a, b) || f64::from(a as f32) == b || f64::from(b as f32) == a
}

/// The most digits that any value of a curve shows, which its writer therefore keeps. One value
/// cannot tell, or 0 would pass for a rounded 0.3, and 1e-5 for 1.4e-5.
#[derive(Clone, Copy)]
struct Digits {
    significant: i32,
    decimals: i32,
}

impl Digits {
    const NONE: Self = Self { significant: 0, decimals: i32::MIN };

    fn of_value(value: f64) -> Self {
        if !value.is_normal() {
            return Self::NONE;
        }
        let single = value as f32;
        let text = match f64::from(single) == value {
            true => format!("{single:e}"),
            false => format!("{value:e}"),
        };
        let (mantissa, exponent) = text.split_once('e').expect("the format has an exponent");
        let significant = mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
        let exponent: i32 = exponent.parse().expect("an exponent is a whole number");
        Self { significant, decimals: significant - 1 - exponent }
    }

    fn of_curve(curve: &Curve) -> Self {
        let each = curve.points().iter().map(|(_, value)| Self::of_value(value));
        each.fold(Self::NONE, |most, own| Self {
            significant: most.significant.max(own.significant),
            decimals: most.decimals.max(own.decimals),
        })
    }

    /// The place value of the last digit in a number of this size. A writer keeps a fixed number of either
    /// decimals or significant digits.
    fn unit(self, size: f64) -> f64 {
        let by_significance = size.abs().log10().floor() + f64::from(1 - self.significant);
        10f64.powf(by_significance.max(-f64::from(self.decimals)))
    }
}

/// The decimals of a log that seems to write every column alike, as with `%.4f`: those of its finest
/// column, if that has enough digits to tell. A small learning rate then shows only one or two.
fn fixed_decimals(log: &Run) -> Option<i32> {
    let columns = log.metrics.iter().map(|(_, metric)| Digits::of_curve(&metric.value));
    let finest = columns.max_by_key(|digits| (digits.decimals, digits.significant))?;
    (finest.significant >= ENOUGH_DIGITS).then_some(finest.decimals)
}

/// Whether rounding `exact` to a multiple of `unit` gives `rounded`. Either may have been cut to 32
/// bits on the way, but that never explains a whole unit.
fn is_rounded(exact: f64, rounded: f64, unit: f64) -> bool {
    let single_error = (exact.abs() * f64::from(f32::EPSILON)).min(0.4 * unit);
    (exact - rounded).abs() <= unit / 2.0 + single_error
}

/// One metric of one log. Digits are counted at the first difference, since most copies have none.
pub struct LoggedMetric<'a> {
    pub curve: &'a Curve,
    log: &'a Run,
    digits: OnceCell<Digits>,
    fixed_decimals: OnceCell<Option<i32>>,
}

impl<'a> LoggedMetric<'a> {
    pub fn new(log: &'a Run, curve: &'a Curve) -> Self {
        Self { curve, log, digits: OnceCell::new(), fixed_decimals: OnceCell::new() }
    }

    /// Whether a value of this column and one of another are one number.
    pub fn is_same(&self, own: f64, other: &Self, others: f64) -> bool {
        is_same_single(own, others)
            || self.is_rounded_copy(own, other, others)
            || other.is_rounded_copy(others, self, own)
    }

    fn digits(&self) -> Digits {
        *self.digits.get_or_init(|| Digits::of_curve(self.curve))
    }

    fn is_rounded_copy(&self, rounded: f64, original: &Self, exact: f64) -> bool {
        // The value's own digits settle most differences, without a pass over the curves.
        if !exact.is_finite()
            || !rounded.is_finite()
            || (rounded != 0.0
                && !is_rounded(exact, rounded, Digits::of_value(rounded).unit(rounded)))
        {
            return false;
        }
        let (own, originals) = (self.digits(), original.digits().significant);
        let is_unrounded = originals >= UNROUNDED_DIGITS;
        if own.significant >= originals {
            false
        } else if own.significant >= ENOUGH_DIGITS - i32::from(is_unrounded) {
            is_rounded(exact, rounded, own.unit(exact))
        } else {
            let decimals = || *self.fixed_decimals.get_or_init(|| fixed_decimals(self.log));
            is_unrounded
                && decimals()
                    .is_some_and(|decimals| is_rounded(exact, rounded, 10f64.powi(-decimals)))
        }
    }
}
