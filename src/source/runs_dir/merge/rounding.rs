//! Whether two formats hold one number. Event files keep 32 bits, and tables are often rounded.

use std::cell::OnceCell;

use crate::model::runs::Curve;

/// A curve whose values show this many significant digits may be a rounded copy of any other.
const ENOUGH_DIGITS: i32 = 4;
/// With one digit fewer, it may only be a copy of a curve that shows this many.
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
    fn of(curve: &Curve) -> Self {
        let mut most = Self { significant: 0, decimals: i32::MIN };
        for (_, value) in curve.points().iter().filter(|(_, value)| value.is_normal()) {
            let single = value as f32;
            let text = match f64::from(single) == value {
                true => format!("{single:e}"),
                false => format!("{value:e}"),
            };
            let (mantissa, exponent) = text.split_once('e').expect("the format has an exponent");
            let significant = mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
            let exponent: i32 = exponent.parse().expect("an exponent is a whole number");
            most.significant = most.significant.max(significant);
            most.decimals = most.decimals.max(significant - 1 - exponent);
        }
        most
    }

    /// Whether a writer with these digits gives `rounded` for `exact`, from a curve with `others`.
    fn rounds(self, exact: f64, rounded: f64, others: Self) -> bool {
        let is_believable = self.significant >= ENOUGH_DIGITS
            || (self.significant == ENOUGH_DIGITS - 1 && others.significant >= UNROUNDED_DIGITS);
        if !is_believable || !exact.is_finite() || !rounded.is_finite() {
            return false;
        }
        // The writer keeps either so many decimals or so many significant digits.
        let by_significance = exact.abs().log10().floor() + f64::from(1 - self.significant);
        let unit = 10f64.powf(by_significance.max(-f64::from(self.decimals)));
        // Beyond 32 bits' precision, a number has been rounded once at most.
        let single_error = (exact.abs() * f64::from(f32::EPSILON)).min(unit / 2.0);
        let error = (exact - rounded).abs();
        error <= unit / 2.0 + single_error && error < 0.9 * unit
    }
}

/// Compares the values of two curves, of which one may be a rounded copy of the other.
pub struct Rounding<'a> {
    curves: [&'a Curve; 2],
    /// Counted at the first difference, since most copies have none.
    digits: OnceCell<[Digits; 2]>,
}

impl<'a> Rounding<'a> {
    pub fn new(first: &'a Curve, second: &'a Curve) -> Self {
        Self { curves: [first, second], digits: OnceCell::new() }
    }

    /// Takes a value of the first curve and one of the second.
    pub fn is_same(&self, first: f64, second: f64) -> bool {
        if is_same_single(first, second) {
            return true;
        }
        let &[of_first, of_second] = self.digits.get_or_init(|| self.curves.map(Digits::of));
        // Only the curve with fewer digits can be the rounded one.
        match of_first.significant.cmp(&of_second.significant) {
            std::cmp::Ordering::Less => of_first.rounds(second, first, of_second),
            std::cmp::Ordering::Greater => of_second.rounds(first, second, of_first),
            std::cmp::Ordering::Equal => false,
        }
    }
}
