//! From data to positions along an axis, and its ticks.

use crate::text::{shorten, with_minus};

/// The most characters in a tick label. Longer ones are written relative to an origin or a unit.
const LABEL: usize = 8;

/// The transformation under which an axis is linear.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Warp {
    #[default]
    Linear,
    Log,
    Root,
}

impl Warp {
    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.log10(),
            Self::Root => value.sqrt(),
        }
    }
}

/// What the caller asked of an axis.
#[derive(Debug, Clone, Default)]
pub(crate) struct Axis {
    pub(crate) label: String,
    pub(crate) warp: Warp,
    pub(crate) range: Option<[f64; 2]>,
    pub(crate) names: Vec<String>,
    /// Ticks that the caller gave, in place of round numbers.
    pub(crate) ticks: Vec<(f64, String)>,
}

/// An axis fitted to its data.
pub(crate) struct Scale {
    low: f64,
    high: f64,
    warp: Warp,
    pub(crate) label: String,
    /// Values and their labels.
    pub(crate) ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Fits the axis to `values`.
    pub(crate) fn fit(&self, values: impl Iterator<Item = f64>) -> Scale {
        let warp = |value: f64| self.warp.apply(value);
        let (mut low, mut high, mut whole) = (f64::INFINITY, f64::NEG_INFINITY, true);
        for value in values.map(warp).filter(|value| value.is_finite()) {
            (low, high, whole) = (low.min(value), high.max(value), whole && value.fract() == 0.0);
        }
        let range = self.range.map(|range| range.map(warp));
        let range = range.filter(|[low, high]| low < high && (high - low).is_finite());
        let [low, high] = match self.names.len() {
            0 => range.unwrap_or_else(|| padded(low, high)),
            count => [-0.6, count as f64 - 0.4],
        };
        let mut scale =
            Scale { low, high, warp: self.warp, label: self.label.clone(), ticks: Vec::new() };
        if !self.names.is_empty() {
            scale.ticks = (0..).map(f64::from).zip(self.names.clone()).collect();
        } else if !self.ticks.is_empty() {
            let inside = self.ticks.iter().filter(|(value, _)| (low..=high).contains(value));
            scale.ticks = inside.map(|(value, text)| (*value, shorten(text, 220.0))).collect();
        } else if self.warp == Warp::Log {
            scale.tick_decades();
        } else if self.warp == Warp::Root {
            scale.tick_roots();
        } else {
            scale.tick_evenly(whole && range.is_none());
        }
        scale
    }
}

/// The range of the data with a margin, and with some width even if the data have none.
fn padded(low: f64, high: f64) -> [f64; 2] {
    if low > high {
        return [0.0, 1.0];
    }
    let [low, high] = [low, high].map(|end| end.clamp(-1e307, 1e307));
    let size = low.abs().max(high.abs());
    let margin = match high - low {
        span if span > (size * 1e-13).max(1e-300) => span * 0.04,
        _ if size > 1e-290 => size * 0.1,
        _ => 1.0,
    };
    [low - margin, high + margin]
}

impl Scale {
    /// Where `value` lies, from 0 at the low end to 1 at the high end; NaN if it has no place.
    pub(crate) fn place(&self, value: f64) -> f64 {
        let value = self.warp.apply(value);
        if !value.is_finite() {
            return f64::NAN;
        }
        // Renderers lose precision on huge coordinates.
        ((value - self.low) / (self.high - self.low)).clamp(-100.0, 100.0)
    }

    fn tick_decades(&mut self) {
        let step = ((self.high - self.low) / 6.0).ceil().max(1.0);
        let factors: &[f64] = if self.high - self.low < 2.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let plain = self.low > -4.0 && self.high < 6.0;
        for index in (self.low / step).floor() as i32..=(self.high / step).floor() as i32 {
            let power = index * step as i32;
            for factor in factors {
                let value = factor * 10f64.powi(power);
                let label = match (plain, factor) {
                    (true, _) => format!("{value:.*}", (-power).max(0) as usize),
                    (false, 1.0) => power_of_ten(power),
                    (false, _) => format!("{factor}×{}", power_of_ten(power)),
                };
                if (0.0..=1.0).contains(&self.place(value)) {
                    self.ticks.push((value, label));
                }
            }
        }
    }

    /// Puts ticks at 0, and at 1, 2 or 5 times a power of ten wherever there is room.
    fn tick_roots(&mut self) {
        let top = (2.0 * self.high.log10()).floor().clamp(-300.0, 300.0) as i32;
        let rounds =
            (top - 3..=top).rev().flat_map(|power| [5.0, 2.0, 1.0].map(|digit| (digit, power)));
        let mut above = f64::INFINITY;
        for (factor, power) in rounds.chain([(0.0, 0)]) {
            let value = factor * 10f64.powi(power);
            let (place, least) = (self.place(value), if factor > 0.0 { 0.13 } else { 0.0 });
            if (least..=1.0).contains(&place) && above - place > 0.1 {
                let label = match (-4..6).contains(&power) {
                    true => format!("{value:.*}", (-power).max(0) as usize),
                    false => format!("{factor}×{}", power_of_ten(power)),
                };
                self.ticks.insert(0, (value, label));
                above = place;
            }
        }
    }

    /// Puts ticks at multiples of 1, 2 or 5 times a power of ten.
    fn tick_evenly(&mut self, whole: bool) {
        let least = ((self.high - self.low) / 6.5).max(if whole { 1.0 } else { 0.0 });
        let (factor, power) = (least.log10().floor() as i32..)
            .flat_map(|power| [(1.0, power), (2.0, power), (5.0, power)])
            .find(|&(factor, power)| factor * 10f64.powi(power) >= least)
            .expect("the steps grow without bound");
        let step = factor * 10f64.powi(power);
        let first = (self.low / step - 1e-9).ceil();
        let count = ((self.high / step + 1e-9).floor() - first) as usize + 1;
        // Tick i is at digits(i) × 10^power.
        let digits = |index: usize| (first + index as f64) * factor + 0.0;
        let write =
            |digits: f64| format!("{:.*}", (-power).max(0) as usize, digits * 10f64.powi(power));
        let fit = |label: &dyn Fn(usize) -> String| (0..count).all(|i| label(i).len() <= LABEL);

        let mut origin = 0.0;
        if !fit(&|i| write(digits(i))) && digits(0).abs() >= 1e4 {
            origin = (digits(0) / 100.0).floor() * 100.0;
            let size = write(origin.abs());
            let size = if size.len() > 20 { format!("{}e{power}", origin.abs()) } else { size };
            self.label += &format!(" {} {size}", if origin < 0.0 { '+' } else { '−' });
        }
        let plain = fit(&|i| write(digits(i) - origin));
        if !plain {
            self.label += &format!(", in units of {}", power_of_ten(power));
        }
        for index in 0..count {
            let shown = digits(index) - origin;
            let label = if plain { write(shown) } else { shown.to_string() };
            self.ticks.push((digits(index) * 10f64.powi(power), with_minus(&label)));
        }
    }
}

fn power_of_ten(power: i32) -> String {
    let raise = |c: char| c.to_digit(10).and_then(|d| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(d as usize));
    "10".chars().chain(power.to_string().chars().map(|c| raise(c).unwrap_or('⁻'))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64], warp: Warp) -> String {
        let axis = Axis { label: "x".into(), warp, ..Axis::default() };
        let scale = axis.fit(values.iter().copied());
        let ticks: Vec<_> = scale.ticks.into_iter().map(|(_, label)| label).collect();
        format!("{}: {}", scale.label, ticks.join(" "))
    }

    #[test]
    fn ticks_are_round_and_short_in_any_units() {
        assert_eq!(labels(&[-0.21, 0.4], Warp::Linear), "x: −0.2 0.0 0.2 0.4");
        assert_eq!(labels(&[1.0, 2.0], Warp::Linear), "x: 1 2");
        assert_eq!(labels(&[1e9, 1e9 + 3.5], Warp::Linear), "x − 1000000000: 0 1 2 3");
        assert_eq!(labels(&[0.0, 3e-9], Warp::Linear), "x, in units of 10⁻¹⁰: 0 5 10 15 20 25 30");
        assert_eq!(labels(&[1.0, 1000.0], Warp::Log), "x: 1 10 100 1000");
        assert_eq!(labels(&[1e-8, 1e-6, 0.0], Warp::Log), "x: 10⁻⁸ 10⁻⁷ 10⁻⁶");
        assert_eq!(labels(&[0.0, 120.0], Warp::Root), "x: 0 2 10 20 50 100");
    }
}
