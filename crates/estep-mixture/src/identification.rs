//! Signs that other parameters would give the same mixture.

use estep_family::parts::is_nominal;

use crate::{Diagnostic, Family, Mixture, Model, Moments, Prior};

/// Moments that differ by less than this, in units of the deviation, are the same.
const SAME: f64 = 1e-4;

impl<F: Family> Mixture<F> {
    pub(crate) fn identification(&self, prior: &Prior) -> Vec<Diagnostic> {
        // Two regressions may agree at the typical inputs only, so compare them at a second point too.
        let regressors = self.family.input_columns() + self.family.lags() * self.columns();
        let elsewhere: Vec<f64> = (0..regressors).map(|j| (j as f64).cos()).collect();
        let both =
            |state| [self.family.moments(state), self.family.law(state, &elsewhere).moments()];
        let moments: Vec<_> = (0..self.states()).map(both).collect();
        let copies = (0..moments.len()).filter_map(|b| {
            let a = (0..b).find(|&a| (0..2).all(|at| alike(&moments[a][at], &moments[b][at])))?;
            Some(Diagnostic::Copies { states: [a, b] })
        });
        // Rows of symbols amount to a contingency table, which can identify at most one parameter fewer
        // than it has cells. Labels add a dimension to that table.
        let labels = if prior.has_labels() { self.states() as f64 } else { 1.0 };
        let cells = prior.columns().iter().map(|column| column.range[1] - column.range[0] + 1.0);
        let (parameters, identifiable) =
            (self.parameters(), (labels * cells.product::<f64>() - 1.0) as usize);
        let is_one_table =
            is_nominal(&self.family) && regressors + self.covariates() == 0 && !self.is_by_subject;
        let unidentified = is_one_table && parameters > identifiable;
        copies
            .chain(unidentified.then_some(Diagnostic::Unidentified { parameters, identifiable }))
            .collect()
    }
}

fn alike(a: &Moments, b: &Moments) -> bool {
    (0..a.means.len()).all(|j| {
        let (deviation, other) = (a.variances[j].sqrt(), b.variances[j].sqrt());
        let gap = (a.means[j] - b.means[j]).abs().max((deviation - other).abs());
        // With an infinite variance any gap would pass, so such states never count as copies.
        deviation.is_finite() && gap <= SAME * deviation
    })
}
