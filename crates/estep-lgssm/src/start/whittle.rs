//! Fits a spectrum of white noise and a peak for each mode, f(ω) = r + Σₘ vₘ Lₘ(ω), to a periodogram I
//! by Whittle's likelihood, −Σ (ln f + I / f). Here r is the variance of the noise, vₘ that of mode m,
//! and Lₘ the mode's spectral density at variance 1. Modes are added where I most exceeds f.

use std::cmp::Ordering;
use std::f64::consts::PI;
use std::ops::Range;
use std::rc::Rc;

use estep_em::Result;
use estep_numeric::linalg::dot;
use faer::c64;

use super::mode::{Mode, states_at};
use super::periodogram::Periodogram;

/// The updates of the variances for each shape that is tried.
const UPDATES: usize = 8;
/// The factor between the widths that are tried for a peak.
const WIDTH_STEP: f64 = 2.0;

/// The peak to look for.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// An AR(1) state, whose peak is at the frequency 0 or π.
    Decay,
    /// Two states.
    Cycle,
    /// A cycle that is as narrow as a periodogram can show.
    Line,
}

/// One term v L(ω) of a spectrum.
#[derive(Clone)]
struct Peak {
    frequency: f64,
    damping: f64,
    variance: f64,
    shape: Rc<[f64]>,
}

/// The number of states that the modes need. The first peak is the white noise, which needs none.
fn states_of(peaks: &[Peak]) -> usize {
    peaks[1..].iter().map(|peak| states_at(peak.frequency)).sum()
}

#[derive(Clone)]
pub(super) struct Spectrum {
    /// The first is the noise, whose damping is infinite.
    peaks: Vec<Peak>,
    /// f(ω)
    levels: Vec<f64>,
    log_likelihood: f64,
}

impl Spectrum {
    fn better(self, other: Self) -> Self {
        if other.log_likelihood > self.log_likelihood { other } else { self }
    }
}

pub(super) struct Whittle<'a> {
    periodogram: &'a Periodogram,
    /// exp(iω / 2)
    half_turns: Vec<c64>,
}

impl<'a> Whittle<'a> {
    pub(super) fn new(periodogram: &'a Periodogram) -> Self {
        let half_turns = periodogram.frequencies.iter().map(|w| c64::cis(w / 2.0)).collect();
        Self { periodogram, half_turns }
    }

    /// The best spectra with at most one state fewer than `states`, and with at most `states`.
    pub(super) fn best(&self, states: usize) -> [Spectrum; 2] {
        // `best[k]` is the best spectrum with at most k states. A mode is added to each in turn. If
        // pruning then clearly improves an earlier one, the search goes back to it.
        let mut best = vec![self.white_noise(); states + 1];
        let mut k = 0;
        while k < states {
            let kinds =
                if k + 2 <= states { &[Kind::Decay, Kind::Cycle][..] } else { &[Kind::Decay] };
            let grown: Vec<_> =
                kinds.iter().filter_map(|&kind| self.grown(&best[k], kind)).collect();
            let mut next = k + 1;
            for spectrum in grown.into_iter().map(|spectrum| self.pruned(spectrum)) {
                let used = states_of(&spectrum.peaks);
                if spectrum.log_likelihood > best[used].log_likelihood + self.chance() {
                    next = next.min(used);
                }
                for slot in &mut best[used..] {
                    if spectrum.log_likelihood > slot.log_likelihood {
                        slot.clone_from(&spectrum);
                    }
                }
            }
            k = next;
        }
        [states - 1, states].map(|k| self.split(best[k].clone(), k))
    }

    /// The log-likelihood that the highest of n peaks of pure noise would gain, which is about ln n.
    /// A mode is kept only if it gains more.
    fn chance(&self) -> f64 {
        (self.periodogram.weight * self.periodogram.powers.len() as f64).ln().max(1.0)
    }

    /// Backward elimination: drops each earlier mode that no longer gains more than chance, such as a
    /// wide peak under several narrow ones.
    fn pruned(&self, mut spectrum: Spectrum) -> Spectrum {
        for index in (1..spectrum.peaks.len() - 1).rev() {
            let mut others = spectrum.peaks.clone();
            others.remove(index);
            let without = self.fitted(others);
            if without.log_likelihood + self.chance() > spectrum.log_likelihood {
                spectrum = without;
            }
        }
        spectrum
    }

    /// Tries to replace each cycle by two, since a wide peak may cover two narrow ones. The latest
    /// modes are dropped if that is needed to stay within `states`.
    fn split(&self, mut spectrum: Spectrum, states: usize) -> Spectrum {
        for index in (1..spectrum.peaks.len()).rev() {
            let mut others = spectrum.peaks.clone();
            if states < 4 || index >= others.len() || states_at(others.remove(index).frequency) == 1
            {
                continue;
            }
            while states_of(&others) + 4 > states {
                others.pop();
            }
            let one = self.grown(&self.fitted(others), Kind::Line);
            if let Some(two) = one.and_then(|one| self.grown(&one, Kind::Cycle)) {
                spectrum = spectrum.better(two);
            }
        }
        spectrum
    }

    /// The peak of a damped cycle. With ρ = exp(−damping), its spectral density L(ω) is the average
    /// over both signs of (1 − ρ²) / ((1 − ρ)² + 4 ρ sin²((ω ± frequency) / 2)). The mean of L over ω
    /// is 1.
    fn peak(&self, frequency: f64, damping: f64, variance: f64) -> Peak {
        let (rho, centre) = ((-damping).exp(), c64::cis(frequency / 2.0));
        let side = |sine: f64| (1.0 - rho * rho) / ((1.0 - rho).powi(2) + 4.0 * rho * sine * sine);
        let level = |half: &c64| 0.5 * (side((half * centre).im) + side((half * centre.conj()).im));
        Peak { frequency, damping, variance, shape: self.half_turns.iter().map(level).collect() }
    }

    fn white_noise(&self) -> Spectrum {
        self.fitted(vec![self.peak(0.0, f64::INFINITY, 1.0)])
    }

    /// Fits the variances by v ← v Σ (L I / f²) / Σ (L / f), which keeps them positive.
    fn fitted(&self, mut peaks: Vec<Peak>) -> Spectrum {
        let powers = &self.periodogram.powers;
        let levels_of = |peaks: &[Peak]| {
            let mut levels = vec![0.0; powers.len()];
            for Peak { variance, shape, .. } in peaks {
                levels.iter_mut().zip(&**shape).for_each(|(level, l)| *level += variance * l);
            }
            levels
        };
        for _ in 0..UPDATES {
            let mut inverses = levels_of(&peaks);
            inverses.iter_mut().for_each(|level| *level = level.recip());
            let ratios: Vec<f64> = powers.iter().zip(&inverses).map(|(i, f)| i * f * f).collect();
            for peak in &mut peaks {
                peak.variance *= dot(&peak.shape, &ratios) / dot(&peak.shape, &inverses);
            }
        }
        let levels = levels_of(&peaks);
        let misfit: f64 = powers.iter().zip(&levels).map(|(i, f)| f.ln() + i / f).sum();
        Spectrum { peaks, levels, log_likelihood: -self.periodogram.weight * misfit }
    }

    /// The spectrum with one more mode of this `kind`, if that gains more than chance.
    fn grown(&self, spectrum: &Spectrum, kind: Kind) -> Option<Spectrum> {
        let Periodogram { frequencies, powers, .. } = self.periodogram;
        let ratios: Vec<f64> = powers.iter().zip(&spectrum.levels).map(|(i, f)| i / f).collect();
        let band = most_excess(&ratios, kind)?;
        let frequency = match (kind, band.start) {
            (Kind::Decay, 0) => 0.0,
            (Kind::Decay, _) => PI,
            // Weighting by squares puts the frequency at the top of a sharp line, wherever the band ends.
            _ => {
                let squares: Vec<f64> = ratios[band.clone()].iter().map(|x| x * x).collect();
                dot(&squares, &frequencies[band.clone()]) / squares.iter().sum::<f64>()
            }
        };
        let excess: f64 = band.clone().map(|j| (powers[j] - spectrum.levels[j]).max(0.0)).sum();
        let with_width = |damping| {
            let peak = self.peak(frequency, damping, excess / powers.len() as f64);
            self.fitted([&spectrum.peaks[..], &[peak]].concat())
        };

        // A periodogram of T rows cannot resolve a damping below about 1 / T.
        let widths =
            frequencies[0] / (2.0 * PI)..if kind == Kind::Line { frequencies[0] / 2.0 } else { PI };
        let mut damping = band.len() as f64 * (frequencies[1] - frequencies[0]) / 4.0;
        let mut best = with_width(damping);
        for step in [WIDTH_STEP.recip(), WIDTH_STEP] {
            while widths.contains(&(damping * step)) {
                let next = with_width(damping * step);
                if next.log_likelihood.partial_cmp(&best.log_likelihood) != Some(Ordering::Greater)
                {
                    break;
                }
                (best, damping) = (next, damping * step);
            }
        }
        (best.log_likelihood > spectrum.log_likelihood + self.chance()).then_some(best)
    }

    /// Shares out the power at each frequency among the peaks, in proportion to their levels.
    /// Returns the modes, and the variance that is left to the noise.
    pub(super) fn modes(&self, spectrum: &Spectrum) -> Result<(Vec<Mode>, f64)> {
        let shares = |peak: &Peak| -> Vec<f64> {
            peak.shape.iter().zip(&spectrum.levels).map(|(l, f)| peak.variance * l / f).collect()
        };
        let mode = |peak: &Peak| {
            let shares = shares(peak);
            let deviation = self.periodogram.variance(&shares).sqrt();
            let top = shares.iter().copied().fold(0.0, f64::max);
            let near_top: Vec<(usize, f64)> =
                shares.into_iter().enumerate().filter(|&(_, share)| share >= top / 2.0).collect();
            let direction =
                self.periodogram.direction(&near_top, states_at(peak.frequency) == 2)?;
            let loadings = direction.into_iter().map(|c| c * deviation).collect();
            Ok(Mode { frequency: peak.frequency, damping: peak.damping, drift: 0.0, loadings })
        };
        let left = self.periodogram.variance(&shares(&spectrum.peaks[0]));
        Ok((spectrum.peaks[1..].iter().map(mode).collect::<Result<_>>()?, left))
    }
}

/// The band of frequencies in which raising the spectrum would add most to Whittle's likelihood. If m
/// `ratios` I / f have a mean x above 1, multiplying f by x there gains m (x − 1 − ln x).
fn most_excess(ratios: &[f64], kind: Kind) -> Option<Range<usize>> {
    let mut sums = vec![0.0; ratios.len() + 1];
    ratios.iter().enumerate().for_each(|(j, ratio)| sums[j + 1] = sums[j] + ratio);
    let (mut best, mut most) = (None, 0.0);
    let widths = (2..ratios.len().ilog2()).map(|bits| 1usize << bits);
    for width in widths.take(if kind == Kind::Line { 1 } else { usize::MAX }) {
        let last = ratios.len() - width;
        for start in (0..=last).step_by(if kind == Kind::Decay { last } else { width / 4 }) {
            let mean = (sums[start + width] - sums[start]) / width as f64;
            // The first test spares most of the logarithms.
            if width as f64 * (mean - 1.0) > most && width as f64 * (mean - 1.0 - mean.ln()) > most
            {
                (best, most) =
                    (Some(start..start + width), width as f64 * (mean - 1.0 - mean.ln()));
            }
        }
    }
    best
}
