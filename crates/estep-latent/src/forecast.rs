//! The rows to come, from the probabilities of their states.

use estep_family::faer::Mat;
use estep_family::parts::Past;
use estep_family::{Autoregression, ColumnType, Error, Family, Moments, Result, StateLaw};
use estep_numeric::limits::{require_finite, require_inputs, require_room};

use crate::lags::Lagged;
use crate::linkage::{Linkage, predict, row_of};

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
    /// With durations, the K chances that a spell ends just before each step. Otherwise it is empty.
    pub endings: &'a [f64],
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
        Self { belief: None, endings: &[], past, steps, inputs }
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
    for &Origin { belief, endings, past, steps, inputs } in origins {
        // The earlier rows would tell how old a spell is, so its state alone does not summarise them.
        if has_lags && !endings.is_empty() {
            return Err(Error::Data(
                "a model with both durations and lags has no forecasts".into(),
            ));
        }
        require_inputs(inputs, steps, width)?;
        before.clear();
        before.extend(belief.unwrap_or(&[1.0]));
        let mut lags = has_lags.then(|| LagsByState::new(past, before.len())).transpose()?;
        for step in 0..steps {
            let inputs = &inputs[step * width..][..width];
            let next = linkage.next(step == 0 && belief.is_none(), inputs);
            if let Some(lags) = &mut lags {
                lags.advance(law, (&before, &next), &inputs[..family_inputs], &mut parts)?;
            } else if family_inputs > 0 {
                let moments = |state| law(state, &inputs[..family_inputs]).moments();
                parts = (0..count).map(moments).collect();
            }
            predict(&before, &next, row_of(endings, step, count), &mut now);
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

/// The moments of the latest P rows, given each state that the latest one may be in.
struct LagsByState {
    lagged: Vec<Lagged>,
    /// Whether a state whose noise has no variance may have occurred.
    has_infinite_variance: bool,
}

impl LagsByState {
    fn new(past: &Past, states: usize) -> Result<Self> {
        Ok(Self { lagged: vec![Lagged::known(past)?; states], has_infinite_variance: false })
    }

    /// Moves on by one row, and sets `parts` to the moments of that row in each state.
    fn advance(
        &mut self,
        law: &Laws<'_>,
        (before, next): (&[f64], &[f64]),
        inputs: &[f64],
        parts: &mut [Moments],
    ) -> Result<()> {
        let count = parts.len();
        // The new state is independent of the earlier rows, given the previous state. So their
        // moments in the new state are a mixture of those in each previous state.
        let advance = |state: usize| {
            let moves = next.chunks(count).cycle().map(move |row| row[state]);
            let joint = before.iter().zip(moves).map(|(before, moving)| before * moving);
            let earlier = Lagged::pooled(&Vec::from_iter(joint.clone().zip(&self.lagged)));
            let components = law(state, inputs).autoregression();
            self.has_infinite_variance |= joint.sum::<f64>() > 0.0
                && components.iter().any(|component| component.inflation().is_none());
            let later = |step: &Autoregression| {
                earlier.predicted(step).with_noise(step, step.inflation().unwrap_or(0.0))
            };
            let later: Vec<Lagged> = components.iter().map(later).collect();
            Lagged::pooled(&Vec::from_iter(components.iter().map(|step| step.weight).zip(&later)))
        };
        self.lagged = (0..count).map(advance).collect();
        for (part, Lagged { mean, covariance }) in parts.iter_mut().zip(&self.lagged) {
            require_finite(mean.norm_l1() + covariance.norm_l1(), "the forecast")?;
            for j in 0..part.means.len() {
                part.means[j] = mean[j];
                part.variances[j] =
                    if self.has_infinite_variance { f64::INFINITY } else { covariance[(j, j)] };
            }
        }
        Ok(())
    }
}
