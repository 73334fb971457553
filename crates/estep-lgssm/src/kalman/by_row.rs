//! A model that has diffuse states or varies with time, on the filter of [`crate::diffuse`].

use std::ops::Range;

use estep_em::{Data, Result};
use estep_numeric::factor::Factor;
use estep_numeric::linalg::product;
use faer::{ColRef, Mat};

use super::filter::AGREEMENT;
use crate::diffuse::{Filter, Moments, Reading, Sparse, Track};
use crate::model::{Lgssm, Noise};

/// Is given a row, the belief about its state, and Cov(xₜ₊₁, xₜ) unless it is the last.
pub(crate) type Visit<'a> = dyn FnMut(usize, &Moments, Option<Mat<f64>>) -> Result<()> + 'a;

impl Lgssm {
    pub(crate) fn every_state(&self) -> Sparse {
        Sparse::from_rows((0..self.states()).map(|state| [(state, 1.0)]))
    }

    /// The filter at the first row of a sequence.
    pub(crate) fn first_filter(&self) -> Filter {
        let (system, diffuse) = (&self.system, &self.structure.diffuse);
        // Any finite part will do for a diffuse state, but a cell with no noise needs one.
        let largest = system.transition_noise.norm_max();
        let spare =
            f64::from(self.reduction.exact() > 0) * if largest > 0.0 { largest } else { 1.0 };
        let mut covariance = system.initial_covariance.clone();
        for &i in diffuse {
            covariance[(i, i)] =
                Some(system.transition_noise[(i, i)]).filter(|&q| q > 0.0).unwrap_or(spare);
        }
        Filter::new(&system.initial_mean, &Sparse::new(covariance.as_ref()), diffuse, 0)
    }

    /// Moves a filter into the row that this model is [`Self::at`].
    pub(crate) fn enter(&self, filter: &mut Filter, inputs: &[f64]) {
        let [transition, noise] = [&self.system.transition, &self.system.transition_noise]
            .map(|own| Sparse::new(own.as_ref()));
        filter.predict(&transition, &noise);
        let intercept = (0..self.states()).map(|i| self.transition_mean.intercept(i, inputs));
        filter.shift(&intercept.collect::<Vec<_>>());
    }

    /// The cells of that row as independent readings: each less its regression on the noise of
    /// those before it, which leaves the density as it is.
    pub(crate) fn read(
        &self,
        row: &[f64],
        inputs: &[f64],
        observe: &mut dyn FnMut(Reading<'_>) -> Result<()>,
    ) -> Result<()> {
        let (system, k) = (&self.system, self.states());
        let seen: Vec<usize> = (0..row.len()).filter(|&i| !row[i].is_nan()).collect();
        let correlated =
            if matches!(system.observation_noise, Noise::Full(_)) { seen.len() } else { 0 };
        // A line for each cell: its loadings, its value, and its covariances.
        let line = |&i: &usize| {
            let value = row[i] - self.observation_mean.intercept(i, inputs);
            let noise =
                seen[..correlated].iter().map(move |&j| system.observation_noise.entry(i, j));
            system.observation.row(i).iter().copied().chain([value]).chain(noise).collect()
        };
        let mut lines: Vec<Vec<f64>> = seen.iter().map(line).collect();
        for (index, &column) in seen.iter().enumerate() {
            let (own, whole) =
                (std::mem::take(&mut lines[index]), system.observation_noise.entry(column, column));
            let left = own.get(k + 1 + index).copied().unwrap_or(whole);
            let variance = if left > Factor::rounding(seen.len()) * whole { left } else { 0.0 };
            for later in lines[..correlated].iter_mut().skip(index + 1).filter(|_| variance > 0.0) {
                let slope = later[k + 1 + index] / variance;
                for (place, (entry, earlier)) in later.iter_mut().zip(&own).enumerate() {
                    // A cell that copies an earlier one, noise and all, must be left with nothing.
                    let (change, least) = (slope * earlier, Factor::rounding(seen.len()));
                    let is_cancelled = place < k && (*entry - change).abs() <= least * change.abs();
                    *entry = if is_cancelled { 0.0 } else { *entry - change };
                }
            }
            let loadings: Vec<_> =
                own[..k].iter().copied().enumerate().filter(|own| own.1 != 0.0).collect();
            let size = row[column].abs() + self.observation_mean.intercept(column, inputs).abs();
            if variance == 0.0 && loadings.is_empty() && own[k].abs() <= AGREEMENT * size {
                continue;
            }
            observe(Reading { loadings: &loadings, variance, value: own[k], regressors: &[] })?;
        }
        Ok(())
    }

    /// Takes a filter through the next row. An error is about row 0.
    pub(crate) fn advance(
        &self,
        filter: &mut Filter,
        first: bool,
        row: &[f64],
        inputs: &[f64],
    ) -> Result<()> {
        let own = self.at(inputs)?;
        if !first {
            own.enter(filter, inputs);
        }
        own.read(row, inputs, &mut |reading| filter.observe(reading))
    }

    /// The log-likelihood of one sequence. `visit` is given the filter after each row.
    pub(crate) fn filter_by_row(
        &self,
        data: Data<'_>,
        rows: Range<usize>,
        visit: &mut dyn FnMut(usize, &Filter),
    ) -> Result<f64> {
        let mut filter = self.first_filter();
        for row in rows.clone() {
            let step = self.advance(&mut filter, row == rows.start, data.row(row), data.input(row));
            step.map_err(|error| error.after_rows(row))?;
            visit(row, &filter);
        }
        Ok(filter.log_likelihood())
    }

    /// The same, with a visit to each smoothed row from last to first.
    pub(crate) fn smooth_by_row(
        &self,
        data: Data<'_>,
        rows: Range<usize>,
        visit: &mut Visit<'_>,
    ) -> Result<f64> {
        let (states, k) = (self.every_state(), self.states());
        let mut track = Track::new(self.first_filter(), &states, rows.len());
        for row in rows.clone() {
            let inputs = data.input(row);
            let mut step = || {
                let own = self.at(inputs)?;
                if row > rows.start {
                    own.enter(&mut track.filter, inputs);
                }
                own.read(data.row(row), inputs, &mut |reading| track.observe(reading))
            };
            step().map_err(|error| error.after_rows(row))?;
            track.end_row();
        }
        let (log_likelihood, mut smoother) = (track.filter.log_likelihood(), track.smoother(0));
        for row in rows.clone().rev() {
            let next = self.at(data.input((row + 1).min(rows.end - 1)))?;
            let (a, q) = (next.system.transition.as_ref(), next.system.transition_noise.as_ref());
            let shocks: Vec<f64> = (0..k).map(|state| smoother.shock(state)).collect();
            smoother.retreat(&Sparse::new(a), &Sparse::new(a.transpose()));
            // The noise w into the next row has E[w xᵀ] = Q times the slope in A.
            let own = smoother.moments();
            let lagged = (row + 1 < rows.end).then(|| {
                let (shocks, means) = (ColRef::from_slice(&shocks), ColRef::from_slice(&own.means));
                let shared = Mat::from_fn(k, k, |i, j| {
                    smoother.transition_slope(i, j) - shocks[i] * means[j]
                });
                product(a, own.covariance.as_ref()) + product(q, shared.as_ref())
            });
            visit(row, own, lagged)?;
        }
        Ok(log_likelihood)
    }
}
