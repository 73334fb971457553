//! Probabilities that stay accurate near both 0 and 1, and their normal scores Φ⁻¹(p).

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, TAU};

/// P(X < x) + ½ P(X = x), held as the logarithm of itself or of its complement. A [`crate::Law`]
/// gives whichever may be tiny.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tail {
    is_upper: bool,
    log: f64,
}

impl Tail {
    /// From ln[P(X < x) + ½ P(X = x)].
    pub fn lower(log: f64) -> Self {
        Self::on_side(false, log)
    }

    /// From ln[P(X > x) + ½ P(X = x)].
    pub fn upper(log: f64) -> Self {
        Self::on_side(true, log)
    }

    pub(crate) fn on_side(is_upper: bool, log: f64) -> Self {
        Self { is_upper, log: if log > 0.0 { 0.0 } else { log } }
    }

    /// The tail of a standard normal at z.
    pub(super) fn normal(z: f64) -> Self {
        Self { is_upper: z > 0.0, log: normal_tail(z.abs()).0 }
    }

    /// Φ⁻¹(Φ(z) + `change`), or z if that is too far out to tell.
    pub fn score_moved(z: f64, change: f64) -> f64 {
        let Self { is_upper, log } = Self::normal(z);
        match log.exp() + if is_upper { -change } else { change } {
            moved if moved > 0.0 && moved < 1.0 => Self::on_side(is_upper, moved.ln()).score(),
            _ => z,
        }
    }

    /// The tail of −X at −x.
    pub(super) fn mirrored(self) -> Self {
        Self { is_upper: !self.is_upper, ..self }
    }

    /// The log-probability of the upper or the lower tail, whichever of the two is stored.
    pub(super) fn log_of_side(self, is_upper: bool) -> f64 {
        match self.log {
            log if is_upper == self.is_upper => log,
            log if log > -LN_2 => (-log.exp_m1()).ln(),
            log => (-log.exp()).ln_1p(),
        }
    }

    /// The probabilities below and above.
    pub(super) fn probabilities(self) -> [f64; 2] {
        let held = self.log.exp();
        let other = if held > 0.75 { -self.log.exp_m1() } else { 1.0 - held };
        if self.is_upper { [other, held] } else { [held, other] }
    }

    /// The z at which a standard normal has this tail. It is finite even if the tail is 0.
    pub(super) fn score(self) -> f64 {
        let is_upper = self.is_upper == (self.log <= -LN_2);
        let log = self.log_of_side(is_upper).clamp(-1e300, 0.0);
        // Abramowitz and Stegun 26.2.23 is within 5e-4.
        let t = (-2.0 * log).sqrt();
        let mut z = t
            - (2.515517 + t * (0.802853 + t * 0.010328))
                / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
        // The remaining error δ in z solves δ + aδ² + bδ³ = u, a Taylor expansion of ln P(Z > z) in which u
        // is Newton's step. The coefficients a and b follow from the normal hazard h, since h′ = h (h − z).
        // The clamps only guard against rounding error.
        let (log_tail, mills_ratio) = normal_tail(z);
        let hazard = mills_ratio().recip();
        let u = (log_tail - log) / hazard;
        let (excess, small) = ((hazard - z).clamp(0.0, 1.0), u.clamp(-1e-3, 1e-3));
        let (a, b) = (0.5 * excess, (excess * excess + (hazard * excess).min(1.0) - 1.0) / 6.0);
        z += u * (1.0 - a * small + (2.0 * a * a - b) * small * small);
        match log == -LN_2 {
            true => 0.0,
            false if is_upper => z,
            false => -z,
        }
    }
}

/// ln P(Z > z) for a standard normal Z, and a closure that gives the Mills ratio P(Z > z) / φ(z).
fn normal_tail(z: f64) -> (f64, impl Fn() -> f64) {
    let log_density = -0.5 * (z * z + TAU.ln());
    // From where the probability is near underflow, by the asymptotic series (DLMF 7.12.1).
    let far = (z > 35.0).then(|| {
        [11.0, 9.0, 7.0, 5.0, 3.0, 1.0].iter().fold(1.0, |sum, odd| 1.0 - sum * odd / (z * z)) / z
    });
    let log = match far {
        Some(ratio) => log_density + ratio.ln(),
        None => (0.5 * libm::erfc(z * FRAC_1_SQRT_2)).ln(),
    };
    (log, move || far.unwrap_or_else(|| (log - log_density).exp()))
}

/// Φ⁻¹: the value below which a standard normal falls with this probability.
pub fn normal_quantile(probability: f64) -> f64 {
    match probability {
        0.0 => f64::NEG_INFINITY,
        1.0 => f64::INFINITY,
        p if p > 0.5 => Tail::upper((1.0 - p).ln()).score(),
        p => Tail::lower(p.ln()).score(),
    }
}
