//! The names and the roles of a model's columns, as a dictionary.

use estep_model::{Needs, Positions, Result, Schema, Spec};
use pyo3::prelude::*;

use crate::error::fault;

/// The width, and the places of the features, the inputs, the groups, the times and the weights.
type Places = (usize, Vec<usize>, Vec<usize>, Option<usize>, Option<usize>, Option<usize>);

/// A [`Schema`].
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Names {
    columns: Option<Vec<String>>,
    symbols: Vec<Vec<String>>,
    inputs: Option<Vec<String>>,
    factors: Vec<Vec<String>>,
    covariates: usize,
    has_offset: bool,
    missing: Vec<String>,
    group: Option<String>,
    weights: Option<String>,
    has_sampling_weights: bool,
    time: Option<String>,
    step: Option<String>,
    time_format: Option<String>,
    /// Where the file has none, the features come first and then the inputs.
    positions: Places,
}

impl Names {
    pub(crate) fn of(schema: &Schema) -> Self {
        let usual = || {
            let (distinct, places) = schema.distinct_inputs();
            let inputs = places.iter().map(|place| schema.columns + place).collect();
            let (width, columns) = (schema.columns + distinct.len(), (0..schema.columns).collect());
            Positions { width, columns, inputs, ..Positions::default() }
        };
        let Positions { width, columns, inputs, group, time, weights } =
            schema.positions.clone().unwrap_or_else(usual);
        let schema = schema.clone();
        Self {
            columns: schema.column_names,
            symbols: schema.symbols,
            inputs: schema.input_names,
            factors: schema.factors,
            covariates: schema.covariates,
            has_offset: schema.has_offset,
            missing: schema.missing,
            group: schema.group,
            weights: schema.weights,
            has_sampling_weights: schema.has_sampling_weights,
            time: schema.time,
            step: schema.step.map(|step| step.to_string()),
            time_format: schema.time_format,
            positions: (width, columns, inputs, group, time, weights),
        }
    }

    pub(crate) fn schema(&self) -> Result<Schema> {
        let (width, columns, inputs, group, time, weights) = self.positions.clone();
        let schema = Schema {
            columns: columns.len(),
            column_names: self.columns.clone(),
            symbols: self.symbols.clone(),
            input_columns: inputs.len(),
            input_names: self.inputs.clone(),
            covariates: self.covariates,
            missing: self.missing.clone(),
            time: self.time.clone(),
            step: self.step.as_deref().map(str::parse).transpose()?,
            time_format: self.time_format.clone(),
            group: self.group.clone(),
            weights: self.weights.clone(),
            has_sampling_weights: self.has_sampling_weights,
            factors: self.factors.clone(),
            has_offset: self.has_offset,
            by: None,
            positions: None,
        };
        // If the columns have names and are in the default order, the positions need not be stored.
        let is_assumed = self.columns.is_some() && Self::of(&schema).positions == self.positions;
        let positions = Positions { width, columns, inputs, group, time, weights };
        Ok(Schema { positions: positions.if_needed().filter(|_| !is_assumed), ..schema })
    }
}

/// [`Needs`] as a tuple, which a pickle can hold.
#[derive(FromPyObject, IntoPyObject)]
pub(crate) struct NeedsTuple(bool, Vec<f64>, usize, bool, bool);

impl From<Needs> for NeedsTuple {
    fn from(needs: Needs) -> Self {
        Self(needs.is_ordered, needs.seasons, needs.lags, needs.has_chain, needs.inputs_move_state)
    }
}

impl From<NeedsTuple> for Needs {
    fn from(tuple: NeedsTuple) -> Self {
        let mut needs = Self::default();
        NeedsTuple(
            needs.is_ordered,
            needs.seasons,
            needs.lags,
            needs.has_chain,
            needs.inputs_move_state,
        ) = tuple;
        needs
    }
}

/// What a model of this kind, with these lags and seasons, asks of the rows.
#[pyfunction]
pub(crate) fn needs(kind: &str, lags: usize, seasons: Vec<String>) -> PyResult<NeedsTuple> {
    let mut spec = Spec::new(kind.parse().map_err(fault)?, 1);
    spec.lags = lags;
    spec.shape.seasons =
        seasons.iter().map(|season| season.parse()).collect::<Result<_>>().map_err(fault)?;
    Ok(spec.needs().into())
}
