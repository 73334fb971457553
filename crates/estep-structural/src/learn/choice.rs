//! The choice of a trend, a transform and seasons, where a shape leaves them to the data.
//!
//! Each candidate is scored by Σ ln p(row | the earlier rows), on the scale of the data, over the later
//! rows that all candidates predict. Unlike the diffuse log-likelihood, that is a density of the same
//! numbers whatever the transform and the diffuse states. AICc's penalty allows for the parameters.

use estep_em::{Data, Em, Model, Result};

use crate::{Season, Shape, Structural, Transform, Trend};

/// The trends that are tried, the simplest first. A smooth trend is a special case of the linear one.
const TRENDS: [Trend; 4] = [Trend::Level, Trend::Steady, Trend::Linear, Trend::Damped];
/// The prior log-odds against a slope that changes, and again against a slope in the logarithm. Either
/// often predicts the next row a little better, but gives much worse forecasts of later rows.
const PRIOR_PENALTY: f64 = 10.0;
/// The logarithm is not chosen if even its best predictions have a greater variance. The mean of the
/// data would then rest on the far tail of a normal, and a few values near 0 could inflate it at will.
const MOST_LOG_VARIANCE: f64 = 1.0;
/// The stopping tolerance of a candidate's fit, in nats per row.
const TOLERANCE: f64 = 1e-4;

/// A shape that has been fitted roughly.
struct Candidate {
    shape: Shape,
    /// That of each row given the earlier ones, or NaN if the row is missing or they do not predict it.
    log_densities: Vec<f64>,
    /// In nats.
    penalty: f64,
}

impl Shape {
    /// Whether it leaves the trend or the transform to the data.
    pub(crate) fn has_auto(&self) -> bool {
        self.trend == Trend::Auto || self.transform == Transform::Auto
    }

    /// The same with a level for an `Auto` trend, and no transform for an `Auto` one.
    pub(crate) fn simplest(&self) -> Self {
        self.alternatives(&self.seasons, false).swap_remove(0)
    }

    /// The best shape for these data, among those that this settled one allows. The logarithm is
    /// tried if the series `is_positive`.
    pub(crate) fn chosen(&self, data: Data<'_>, is_positive: bool, em: &Em) -> Self {
        let em = em.clone().restarts(1).search(false).tolerance(TOLERANCE).prior(true);
        let with_seasons = |seasons: &[Season]| {
            let shapes = self.alternatives(seasons, is_positive).into_iter();
            // A shape that cannot be fitted is no candidate. If that is the fault of the data, the fit
            // of the chosen shape says so.
            Vec::from_iter(shapes.filter_map(|shape| self.candidate(shape, data, &em).ok()?))
        };
        let (mut seasons, mut candidates) = (self.seasons.clone(), with_seasons(&self.seasons));
        let is_scored = self.later_rows(data);
        // The longest season is the first to be tried without.
        for index in (0..seasons.len()).rev().filter(|_| self.trend == Trend::Auto) {
            let season = seasons.remove(index);
            candidates.extend(with_seasons(&seasons));
            if best(&candidates, &is_scored)
                .is_some_and(|shape| shape.seasons.len() > seasons.len())
            {
                seasons.insert(index, season);
            }
        }
        best(&candidates, &is_scored).cloned().unwrap_or(Self { seasons, ..self.simplest() })
    }

    /// Each trend and transform that it allows, with these seasons.
    fn alternatives(&self, seasons: &[Season], is_positive: bool) -> Vec<Self> {
        let trends = if self.trend == Trend::Auto { &TRENDS[..] } else { &[self.trend] };
        let transforms: &[Transform] = match self.transform {
            Transform::Auto if is_positive => &[Transform::None, Transform::Log],
            Transform::Auto => &[Transform::None],
            given => &[given],
        };
        let pairs =
            trends.iter().flat_map(|&trend| transforms.iter().map(move |&other| (trend, other)));
        pairs
            .map(|(trend, transform)| Self {
                trend,
                transform,
                seasons: seasons.to_vec(),
                ..self.clone()
            })
            .collect()
    }

    /// It is `None` if the rows are too few to judge that `shape`, or too erratic for its logarithm.
    fn candidate(&self, shape: Self, data: Data<'_>, em: &Em) -> Result<Option<Candidate>> {
        let model = em.fit(&Structural::new(&shape, data.input_columns())?, data)?.model;
        let predictions = model.predictions(data)?;
        let is_erratic = predictions.variances.col(0).iter().all(|&v| v > MOST_LOG_VARIANCE);
        if is_erratic && self.transform == Transform::Auto && shape.transform == Transform::Log {
            return Ok(None);
        }
        let mut log_densities = predictions.log_densities;
        for (row, log_density) in log_densities.iter_mut().enumerate() {
            if data.is_blank(row) || predictions.variances[(row, 0)].is_infinite() {
                *log_density = f64::NAN;
            }
        }
        let rows = log_densities.iter().filter(|log_density| !log_density.is_nan()).count() as f64;
        let parameters = model.parameters() as f64;
        let penalty = parameters * rows / (rows - parameters - 1.0) + self.prior_penalty(&shape);
        Ok((rows > parameters + 1.0).then_some(Candidate { shape, log_densities, penalty }))
    }

    /// The prior log-odds against one of its alternatives. What was asked for by name has none.
    fn prior_penalty(&self, shape: &Self) -> f64 {
        let slope_changes = matches!(shape.trend, Trend::Linear | Trend::Damped);
        let compounds = self.transform == Transform::Auto
            && shape.transform == Transform::Log
            && shape.trend != Trend::Level;
        let count = f64::from(slope_changes) + f64::from(compounds);
        if self.trend == Trend::Auto { PRIOR_PENALTY * count } else { 0.0 }
    }

    /// Whether each row is late enough in its sequence to be scored. The first quarter, or the first
    /// period if that is longer, goes to learning the diffuse states. Poor predictions there say nothing
    /// of a forecast from the end. The last quarter is always scored.
    fn later_rows(&self, data: Data<'_>) -> Vec<bool> {
        let period = self.seasons.iter().map(|season| season.period.ceil() as usize).max();
        let mut is_scored = vec![false; data.rows()];
        for rows in data.sequences() {
            let mut seen = rows.filter(|&row| !data.is_blank(row));
            let Some((first, last)) = seen.next().zip(seen.next_back()) else { continue };
            let length = last + 1 - first;
            is_scored[first + period.unwrap_or(0).clamp(length / 4, 3 * length / 4)..=last]
                .fill(true);
        }
        is_scored
    }
}

/// The first of the candidates with the highest score, over the rows that are scored and that all predict.
fn best<'a>(candidates: &'a [Candidate], is_scored: &[bool]) -> Option<&'a Shape> {
    let is_common = |&row: &usize| {
        is_scored[row] && candidates.iter().all(|candidate| !candidate.log_densities[row].is_nan())
    };
    let rows = Vec::from_iter((0..is_scored.len()).filter(is_common));
    let loss = |candidate: &Candidate| {
        candidate.penalty - rows.iter().map(|&row| candidate.log_densities[row]).sum::<f64>()
    };
    candidates.iter().min_by(|a, b| loss(a).total_cmp(&loss(b))).map(|candidate| &candidate.shape)
}
