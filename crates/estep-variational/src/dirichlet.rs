//! The Dirichlet distribution of probabilities p, with the density ∝ Π pᵢ^(αᵢ − 1). With two outcomes it
//! is the beta distribution.

use crate::gamma::{log_offset, shape_terms};

/// E\[ln pᵢ\] = ψ(αᵢ) − ψ(Σα), given αᵢ and that `total`.
pub fn expected_log(concentration: f64, total: f64) -> f64 {
    (concentration / total).ln() + log_offset(concentration) - log_offset(total)
}

/// KL(posterior ‖ prior), given the αᵢ of the posterior and of the prior for each outcome.
pub fn divergence(outcomes: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut sum, mut total, mut prior_total) = (0.0, 0.0, 0.0);
    for (posterior, prior) in outcomes {
        sum += shape_terms(posterior, prior) - prior * posterior.ln();
        (total, prior_total) = (total + posterior, prior_total + prior);
    }
    sum - shape_terms(total, prior_total) + prior_total * total.ln()
}
