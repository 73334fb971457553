//! The expected sufficient statistics of a task: a run of consecutive smoothed rows that one thread sums.
//!
//! In a partly observed row, the missing cells are latent variables, like the state. Their observation
//! noise has its conditional mean and covariance given the noise of the observed cells.

use std::borrow::Cow;

use estep_logspace::strip::{Strip, gather};
use estep_numeric::Data;
use estep_numeric::moments::{BLOCK_ROWS, RegressionMoments};
use estep_numeric::slices::{add_scaled, dot};

use super::Statistics;
use super::covariance_sums::ByGroup;
use crate::matrix::{Matrix, add_weighted_rows};
use crate::model::gaps::MissingNoise;
use crate::model::terms::Affine;
use crate::model::{Field, Kalman, move_to};
use crate::schedule::gather::{gather_cells, gather_inputs};
use crate::schedule::piece::{BLANK, Piece, Task};
use crate::schedule::row_list::RowList;

/// A piece after smoothing.
pub(crate) struct SmoothedRows<'a> {
    pub(crate) model: &'a Kalman,
    pub(crate) data: Data<'a>,
    pub(crate) piece: &'a Piece,
    pub(crate) means: &'a [f64],
    pub(crate) covariances: ByGroup<'a>,
}

impl SmoothedRows<'_> {
    /// All the moments of a task, but for the covariances of the initial state and the transitions.
    pub(crate) fn statistics(&self, task: &Task, buffer: &mut Vec<Strip>) -> Statistics {
        Statistics {
            initial: self.initial(task, buffer),
            transition: self.transition(task, buffer),
            observation: self.observation(task, buffer),
        }
    }

    /// Makes strip j hold the mean of state j at the given rows, which count from `start`.
    fn gather_means(&self, strips: &mut [Strip], start: usize, rows: &[usize]) {
        let stride = self.model.tiling.stride();
        gather(strips, &self.means[start * stride..], stride, rows);
    }

    /// Turns the `targets` of one equation into residuals, by subtracting its `mean` at the given rows
    /// of the data, which count from `start`. The first strips of `regressors` must hold the states x,
    /// and the rest are filled here with the inputs u. `field` is A or C, whose time-varying entries
    /// are allowed for.
    fn subtract_mean(
        &self,
        (mean, field): (Affine<'_>, Field),
        regressors: &mut [Strip],
        targets: &mut [Strip],
        (start, rows): (usize, &[usize]),
    ) {
        let (states, inputs) = regressors.split_at_mut(self.model.states());
        gather_inputs(inputs, self.data, start, rows);
        for (i, target) in targets.iter_mut().enumerate() {
            mean.subtract(i, target, [states, inputs], rows.len());
        }
        for entry in self.model.varying(field) {
            let [i, j] = entry.position;
            for (slot, row) in rows.iter().enumerate() {
                let change = self.data.input(start + row)[entry.input] - mean.state[(i, j)];
                targets[i][slot] -= change * states[j][slot];
            }
        }
    }

    fn initial(&self, task: &Task, buffer: &mut Vec<Strip>) -> RegressionMoments {
        let initial_mean = &self.model.system.initial_mean;
        let mut moments = RegressionMoments::new(0, initial_mean.len(), true);
        task.first_rows.for_each_block(BLOCK_ROWS, |block| {
            let strips = Strip::reuse(buffer, initial_mean.len());
            self.gather_means(strips, task.rows.start, block);
            for (strip, mean) in strips.iter_mut().zip(initial_mean) {
                strip[..block.len()].iter_mut().for_each(|value| *value -= mean);
            }
            moments.add_rows(strips, block.len());
        });
        moments
    }

    fn transition(&self, task: &Task, buffer: &mut Vec<Strip>) -> RegressionMoments {
        let (k, _, u) = self.model.system.shape();
        let equation = (self.model.system.transition_mean(), Field::Transition);
        let mut moments = RegressionMoments::new(k + u, k, true);
        task.previous_rows.for_each_block(BLOCK_ROWS, |block| {
            let strips = Strip::reuse(buffer, k + u + k);
            let (regressors, targets) = strips.split_at_mut(k + u);
            self.gather_means(&mut regressors[..k], 0, block);
            self.gather_means(targets, 1, block);
            self.subtract_mean(equation, regressors, targets, (self.piece.rows.start + 1, block));
            moments.add_rows(strips, block.len());
        });
        moments
    }

    fn observation(&self, task: &Task, buffer: &mut Vec<Strip>) -> RegressionMoments {
        let (model, (k, d, u)) = (self.model, self.model.system.shape());
        let equation = (model.system.observation_mean(), Field::Observation);
        let (start, groups) = (self.piece.rows.start + task.rows.start, &self.piece.groups);
        let observed_groups =
            || task.groups.clone().filter(|&index| groups[index].pattern != BLANK);
        let mut rows = RowList::default();
        observed_groups().for_each(|index| rows.append(&groups[index].rows));

        // The rows come group by group, and those of a group are alike unless C or R varies.
        let (mut errors, mut groups_left) = (Errors::new(model), observed_groups());
        let (mut rows_alike, strips) = (0, Strip::reuse(buffer, k + u + d));
        rows.for_each_block(BLOCK_ROWS, |block| {
            let (regressors, residuals) = strips.split_at_mut(k + u);
            self.gather_means(&mut regressors[..k], task.rows.start, block);
            gather_cells(residuals, self.data, start, block);
            self.subtract_mean(equation, regressors, residuals, (start, block));
            let mut slot = 0;
            while slot < block.len() {
                if rows_alike == 0 {
                    let index;
                    (index, rows_alike) = match model.observation_varies() {
                        true => (task.rows.start + block[slot], 1),
                        false => groups_left.next().map_or((0, 0), |i| (i, groups[i].rows.len())),
                    };
                    errors.select(self.data, start + block[slot], rows_alike);
                    errors.add(self.covariances, index);
                }
                let count = rows_alike.min(block.len() - slot);
                errors.impute(residuals, slot..slot + count);
                (slot, rows_alike) = (slot + count, rows_alike - count);
            }
            errors.moments.add_rows(strips, block.len());
        });
        errors.finish()
    }
}

/// The smoothed covariances of the state and the observation noise, added up over sets of rows that
/// share C, R and their pattern of missing cells.
///
/// In an observed cell the noise is y − C x less the intercept, so it has the loadings −C on the state.
/// In a missing cell the noise is predicted from the observed cells' noise by R_mo R_oo⁻¹, for the
/// missing columns m and the observed ones o. So in general the loadings are −(C − Δ), where Δ is 0 in
/// the observed rows and C_m − R_mo R_oo⁻¹ C_o in the missing ones. With V the smoothed covariance of
/// the state, the noise gets the covariance (C − Δ) V (C − Δ)ᵀ.
///
/// Most rows miss few cells. So Σ V is added up as if none were missing, and each set of rows adds only
/// its terms in Δ. If C varies, the common C is taken as 0, and −Δ stands for the row's whole C − Δ.
struct Errors<'a> {
    /// The model at the selected rows.
    model: Cow<'a, Kalman>,
    moments: RegressionMoments,
    /// The cells that the selected rows miss, and their noise if R is full.
    missing: Vec<usize>,
    missing_noise: Option<MissingNoise>,
    /// The cells whose row of Δ is not 0, and those rows.
    changed: Vec<usize>,
    shortfalls: Vec<f64>,
    /// Σ V and Σ Δ V.
    total: Matrix,
    corrections: Matrix,
    /// Room for one V, for one row of Δ V, and for the noise of one row.
    covariance: Matrix,
    product: Vec<f64>,
    row: Vec<f64>,
}

impl<'a> Errors<'a> {
    fn new(model: &'a Kalman) -> Self {
        let (k, d, u) = model.system.shape();
        Self {
            model: Cow::Borrowed(model),
            moments: RegressionMoments::new(k + u, d, model.reduction.is_correlated()),
            missing: Vec::new(),
            missing_noise: None,
            changed: Vec::new(),
            shortfalls: Vec::new(),
            total: Matrix::zeros(k, k),
            corrections: Matrix::zeros(d, k),
            covariance: Matrix::zeros(k, k),
            product: vec![0.0; k],
            row: Vec::new(),
        }
    }

    /// Selects `count` rows with the same C, R and missing cells as this `row` of the data, and finds
    /// their Δ. Also adds the covariance of their missing noise given the observed noise, R_mm − R_mo
    /// R_oo⁻¹ R_om.
    fn select(&mut self, data: Data<'_>, row: usize, count: usize) {
        if self.model.observation_varies() {
            move_to(&mut self.model, row, data.input(row))
                .expect("the filter has accepted these inputs");
        }
        let (model, cells, p) = (&*self.model, data.row(row), self.moments.regressors);
        let (loadings, k) = (&model.system.observation, model.states());
        self.missing.clear();
        self.missing.extend((0..cells.len()).filter(|&i| cells[i].is_nan()));
        self.missing_noise = model.missing_noise(&self.missing);
        self.changed.clone_from(&self.missing);
        self.shortfalls.clear();
        self.shortfalls.resize(self.missing.len() * k, 0.0);
        for (a, (&i, shortfall)) in
            self.missing.iter().zip(self.shortfalls.chunks_mut(k)).enumerate()
        {
            if let Some(noise) = &self.missing_noise {
                add_weighted_rows(shortfall, noise.coefficients.row(a), loadings.as_slice());
                shortfall.iter_mut().for_each(|entry| *entry = -*entry);
                for (b, &j) in self.missing[..=a].iter().enumerate() {
                    self.moments.add_entry(p + i, p + j, count as f64 * noise.covariance[(a, b)]);
                }
            } else {
                let variance = model.system.observation_noise.entry(i, i);
                self.moments.add_entry(p + i, p + i, count as f64 * variance);
            }
            if !model.varies(Field::Observation) {
                add_scaled(shortfall, 1.0, loadings.row(i));
            }
        }
        for i in
            (0..cells.len()).filter(|&i| model.varies(Field::Observation) && !cells[i].is_nan())
        {
            self.changed.push(i);
            self.shortfalls.extend(loadings.row(i).iter().map(|loading| -loading));
        }
    }

    /// Sets the missing `noise` in some `slots` to its expectation, given the noise in the other cells.
    fn impute(&mut self, noise: &mut [Strip], slots: std::ops::Range<usize>) {
        self.missing.iter().for_each(|&i| noise[i][slots.clone()].fill(0.0));
        let Some(MissingNoise { coefficients, .. }) = &self.missing_noise else { return };
        // Vectors run along the row if there is only one, and otherwise down the rows.
        if slots.len() == 1 {
            self.row.clear();
            self.row.extend(noise.iter().map(|strip| strip[slots.start]));
            for (a, &i) in self.missing.iter().enumerate() {
                noise[i][slots.start] = dot(coefficients.row(a), &self.row);
            }
            return;
        }
        for (a, &i) in self.missing.iter().enumerate() {
            for (j, &coefficient) in coefficients.row(a).iter().enumerate() {
                if let Ok([target, source]) = noise.get_disjoint_mut([i, j]) {
                    add_scaled(&mut target[slots.clone()], coefficient, &source[slots.clone()]);
                }
            }
        }
    }

    /// Adds V, Δ V and Δ V Δᵀ to their sums, where V is entry `index` of `covariances`: the state's
    /// smoothed covariance, summed over the selected rows.
    fn add(&mut self, covariances: ByGroup<'_>, index: usize) {
        let (t, k, p) = (self.model.tiling, self.model.states(), self.moments.regressors);
        let sums = match covariances {
            ByGroup::Sums(sums) => &sums[index * t.area()..],
            ByGroup::Roots(roots) => return self.add_root(&roots[index]),
        };
        for i in 0..k {
            for (j, entry) in self.covariance.row_mut(i).iter_mut().enumerate() {
                *entry = t.entry(sums, j, i);
            }
        }
        add_scaled(&mut self.total.entries, 1.0, self.covariance.as_slice());
        for (a, (&i, shortfall)) in self.changed.iter().zip(self.shortfalls.chunks(k)).enumerate() {
            self.product.fill(0.0);
            add_weighted_rows(&mut self.product, shortfall, self.covariance.as_slice());
            add_scaled(self.corrections.row_mut(i), 1.0, &self.product);
            for b in if self.model.reduction.is_correlated() { 0 } else { a }..=a {
                let term = dot(&self.product, &self.shortfalls[b * k..][..k]);
                self.moments.add_entry(p + i, p + self.changed[b], term);
            }
        }
    }

    /// `add`, given an X with XᵀX = V. It forms (C − Δ) Xᵀ directly, so that no large sums are
    /// subtracted.
    fn add_root(&mut self, root: &Matrix) {
        let (k, p, sources) = (self.model.states(), self.moments.regressors, root.transposed());
        let mut loadings = self.model.system.observation.clone();
        for (&i, shortfall) in self.changed.iter().zip(self.shortfalls.chunks(k)) {
            add_scaled(loadings.row_mut(i), -1.0, shortfall);
        }
        let noise = loadings.times(&sources);
        self.moments.add_scatter(|i, j| match (i.checked_sub(p), j.checked_sub(p)) {
            (Some(i), Some(j)) => dot(noise.row(i), noise.row(j)),
            (Some(i), None) if j < k => -dot(noise.row(i), sources.row(j)),
            (None, None) if i < k => dot(sources.row(i), sources.row(j)),
            _ => 0.0,
        });
    }

    /// Adds to the second moments of the state and the observation noise their posterior covariances,
    /// summed over the rows: V for the state, −(C − Δ) V between the two, and (C − Δ) V (C − Δ)ᵀ for the
    /// noise. V is the state's smoothed covariance, and Δ corrects the loadings C for missing cells or a
    /// time-varying C. Of the last product, `add` has already added Δ V Δᵀ, so this adds the rest:
    /// C V Cᵀ − Δ V Cᵀ − C V Δᵀ.
    fn finish(mut self) -> RegressionMoments {
        let ((k, d, _), p) = (self.model.system.shape(), self.moments.regressors);
        let varying = self.model.varies(Field::Observation).then(|| Matrix::zeros(d, k));
        let loadings = varying.as_ref().unwrap_or(&self.model.system.observation);
        let mut shared = loadings.times(&self.total);
        add_scaled(&mut shared.entries, -1.0, self.corrections.as_slice());
        self.moments.add_scatter(|i, j| match (i.checked_sub(p), j.checked_sub(p)) {
            (Some(i), Some(j)) => {
                dot(shared.row(i), loadings.row(j)) - dot(loadings.row(i), self.corrections.row(j))
            }
            (Some(i), None) if j < k => -shared[(i, j)],
            (None, None) if i < k => self.total[(i, j)],
            _ => 0.0,
        });
        self.moments
    }
}
