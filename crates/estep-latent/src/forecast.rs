//! The rows to come, from the probabilities of their states.

use estep_family::faer::Mat;
use estep_family::parts::Past;
use estep_family::{Autoregression, ColumnType, Family, Moments, Result, StateLaw};
use estep_numeric::limits::{require_finite, require_inputs, require_room};

use crate::lags::Lagged;
use crate::linkage::{Linkage, predict};
use crate::phases::{Phase, Phases};

/// The distribution of the rows to come, one row per step ahead.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// The mean of each column, or the probability of each symbol; see [`Moments`].
    pub means: Mat<f64>,
    /// The variances, which include the spread between the states.
    pub variances: Mat<f64>,
    /// The probability of each state.
    pub states: Mat<f64>,
}

/// What one forecast starts from, and how far it goes.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    /// The probabilities of the state of the latest row, if there is one and it matters.
    pub belief: Option<&'a [f64]>,
    /// With durations, the K chances for each step that the spell under way ends just before it, given
    /// that it has lasted until then. Otherwise it is empty.
    pub endings: &'a [f64],
    /// With durations, the K chances that a later spell ends at each age from 1 to `steps`, given that it
    /// has reached that age. Otherwise it is empty.
    pub hazards: &'a [f64],
    /// The latest rows, if the family has lags.
    pub past: &'a Past,
    /// The number of rows to come.
    pub steps: usize,
    /// Their inputs and covariates, row after row.
    pub inputs: &'a [f64],
}

impl<'a> Origin<'a> {
    /// With no belief about the latest state.
    pub fn new(past: &'a Past, steps: usize, inputs: &'a [f64]) -> Self {
        Self { belief: None, endings: &[], hazards: &[], past, steps, inputs }
    }
}

/// The rows that follow each origin in turn, in one table.
pub fn forecast<F: Family>(
    family: &F,
    linkage: &Linkage<'_>,
    origins: &[Origin<'_>],
) -> Result<Forecast> {
    let parts = (0..family.states()).map(|state| family.moments(state)).collect();
    let sizes = (&Moments::types(family)[..], family.input_columns(), family.lags() > 0);
    tabulate(&|state, inputs| family.law(state, inputs), parts, sizes, linkage, origins)
}

/// [`Family::law`], in a form that is the same for every family.
type Laws<'a> = dyn Fn(usize, &[f64]) -> Box<dyn StateLaw + 'a> + 'a;

/// `parts` has the moments in each state, for rows with no inputs and no lags.
fn tabulate(
    law: &Laws<'_>,
    mut parts: Vec<Moments>,
    (types, family_inputs, has_lags): (&[ColumnType], usize, bool),
    linkage: &Linkage<'_>,
    origins: &[Origin<'_>],
) -> Result<Forecast> {
    let count = parts.len();
    let rows = origins.iter().fold(0, |rows: usize, origin| rows.saturating_add(origin.steps));
    require_room("steps", rows, count + 2 * types.len())?;
    let width = family_inputs + linkage.covariates();
    let mut tables = [types.len(), types.len(), count].map(|columns| Mat::zeros(rows, columns));
    let [mut means, mut variances, mut states] = tables.each_mut().map(columns);

    let (mut before, mut now, mut row) = (Vec::new(), vec![0.0; count], 0);
    for &origin in origins {
        let Origin { belief, past, steps, inputs, .. } = origin;
        require_inputs(inputs, steps, width)?;
        before.clear();
        before.extend(belief.unwrap_or(&[1.0]));
        let mut lags = has_lags.then(|| LagsByPhase::new(past, before.len())).transpose()?;
        let mut phases = (has_lags || !origin.hazards.is_empty()).then(|| Phases::new(origin));
        for step in 0..steps {
            let inputs = &inputs[step * width..][..width];
            let next = linkage.next(step == 0 && belief.is_none(), inputs);
            if let Some(phases) = &mut phases {
                phases.advance(&next, count);
                now.fill(0.0);
                phases.all.iter().for_each(|phase| now[phase.state] += phase.probability);
            } else {
                predict(&before, &next, &[], &mut now);
            }
            if let Some((lags, phases)) = lags.as_mut().zip(phases.as_ref()) {
                lags.advance(law, phases, &inputs[..family_inputs], &mut parts)?;
            } else if family_inputs > 0 {
                let moments = |state| law(state, &inputs[..family_inputs]).moments();
                parts = (0..count).map(moments).collect();
            }
            for entry in 0..types.len() {
                (means[entry][row], variances[entry][row]) =
                    Moments::entry_of_mixture(entry, types[entry], &now, &parts);
            }
            for state in 0..count {
                states[state][row] = now[state];
            }
            before.clone_from(&now);
            row += 1;
        }
    }
    let [means, variances, states] = tables;
    Ok(Forecast { means, variances, states })
}

fn columns(table: &mut Mat<f64>) -> Vec<&mut [f64]> {
    let columns = table.col_iter_mut().filter_map(|column| column.try_as_col_major_mut());
    columns.map(|column| column.as_slice_mut()).collect()
}

/// The moments of the latest P rows, given each phase that the latest one may be in.
struct LagsByPhase {
    lagged: Vec<Lagged>,
    /// Whether a state whose noise has no variance may have occurred.
    has_infinite_variance: bool,
}

impl LagsByPhase {
    fn new(past: &Past, phases: usize) -> Result<Self> {
        Ok(Self { lagged: vec![Lagged::known(past)?; phases], has_infinite_variance: false })
    }

    /// Moves on by one row, and sets `parts` to the moments of that row in each state.
    fn advance(
        &mut self,
        law: &Laws<'_>,
        phases: &Phases<'_>,
        inputs: &[f64],
        parts: &mut [Moments],
    ) -> Result<()> {
        let earlier = std::mem::take(&mut self.lagged);
        for (state, (part, of_state)) in parts.iter_mut().zip(phases.by_state()).enumerate() {
            let components = law(state, inputs).autoregression();
            self.has_infinite_variance |= of_state.iter().any(|phase| phase.probability > 0.0)
                && components.iter().any(|component| component.inflation().is_none());
            // The new phase is independent of the earlier rows, given the previous phase. So their
            // moments in the new phase are a mixture of those in each previous one.
            let advance = |phase: &Phase| {
                let joint = |&(from, p): &(usize, f64)| (phases.before[from] * p, &earlier[from]);
                let earlier =
                    Lagged::pooled(&Vec::from_iter(phases.sources(phase).iter().map(joint)));
                let later = |step: &Autoregression| {
                    earlier.predicted(step).with_noise(step, step.inflation().unwrap_or(0.0))
                };
                let later: Vec<Lagged> = components.iter().map(later).collect();
                Lagged::pooled(&Vec::from_iter(
                    components.iter().map(|step| step.weight).zip(&later),
                ))
            };
            let first = self.lagged.len();
            self.lagged.extend(of_state.iter().map(advance));
            let each = of_state.iter().map(|phase| phase.probability).zip(&self.lagged[first..]);
            let Lagged { mean, covariance } = Lagged::pooled(&Vec::from_iter(each));
            require_finite(mean.norm_l1() + covariance.norm_l1(), "the forecast")?;
            for j in 0..part.means.len() {
                (part.means[j], part.variances[j]) = (mean[j], covariance[(j, j)]);
            }
        }
        if self.has_infinite_variance {
            parts.iter_mut().for_each(|part| part.variances.fill(f64::INFINITY));
        }
        Ok(())
    }
}
