//! Drawing rows from a model with discrete states.

use std::borrow::Cow;

use estep_family::parts::Past;
use estep_family::{Data, Error, Family, Random, Result};
use estep_numeric::limits::{LARGEST, require_inputs, require_room};

use crate::linkage::Linkage;

/// Rows drawn from a model, with the states that emitted them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The values, row after row.
    pub values: Vec<f64>,
    /// The state of each row.
    pub states: Vec<usize>,
    /// The inputs that the rows were drawn for, row after row.
    pub inputs: Vec<f64>,
}

impl Sample {
    /// The rows as one sequence of data.
    pub fn data(&self) -> Result<Data<'_>> {
        let rows = self.states.len().max(1);
        Data::from_rows(&self.values, self.values.len() / rows)?
            .with_inputs(&self.inputs, self.inputs.len() / rows)
    }
}

/// Draws one row after another, in constant memory. With lags, the rows before the first are taken to
/// be at the [level](estep_family::Autoregression::level) of its state.
#[derive(Clone, Debug)]
pub struct Sampler<'a, F: Family> {
    family: Cow<'a, F>,
    linkage: Linkage<'a>,
    past: Past,
    rows: usize,
    state: usize,
    /// The rows that the spell under way has left.
    stay: usize,
    row: Vec<f64>,
}

impl<'a, F: Family> Sampler<'a, F> {
    /// A sampler at the start of a sequence.
    pub fn new(family: &'a F, linkage: Linkage<'a>) -> Self {
        let (past, row) = (Past::new(family), vec![0.0; family.columns()]);
        Self { family: Cow::Borrowed(family), linkage, past, rows: 0, state: 0, stay: 0, row }
    }

    /// The same sampler with a copy of the model.
    pub fn into_owned<'b>(self) -> Sampler<'b, F> {
        let Self { family, linkage, past, rows, state, stay, row } = self;
        let (family, linkage) = (Cow::Owned(family.into_owned()), linkage.into_owned());
        Sampler { family, linkage, past, rows, state, stay, row }
    }

    /// The next row. Any inputs and covariates are typical ones, or with lags 0.
    pub fn draw(&mut self, random: &mut Random) -> &[f64] {
        self.advance(&[], random);
        match self.family.lags() {
            0 => self.family.sample(self.state, random, &mut self.row),
            _ => self.follow(&vec![0.0; self.family.input_columns()], random),
        }
        &self.row
    }

    /// The next row, given its inputs and then its covariates.
    pub fn draw_with_inputs(&mut self, inputs: &[f64], random: &mut Random) -> Result<&[f64]> {
        require_inputs(inputs, 1, self.input_columns())
            .map_err(|error| error.after_rows(self.rows))?;
        self.advance(inputs, random);
        let inputs = &inputs[..self.family.input_columns()];
        if self.family.lags() == 0 {
            match inputs {
                [] => self.family.sample(self.state, random, &mut self.row),
                _ => self.family.law(self.state, inputs).draw(&[], random, &mut self.row),
            }
            return Ok(&self.row);
        }
        self.follow(inputs, random);
        match self.row.iter().all(|x| x.abs() <= LARGEST) {
            true => Ok(&self.row),
            false => Err(Error::Overflow("the sample of an explosive autoregression".into())),
        }
    }

    /// [`Self::draw_with_inputs`] in the place of an `observed` row, keeping what the likelihood is
    /// conditional on: see [`estep_family::StateLaw::draw`], and with lags the first rows.
    ///
    /// # Panics
    /// If the row has another number of columns than the model.
    pub fn redraw(
        &mut self,
        observed: &[f64],
        inputs: &[f64],
        random: &mut Random,
    ) -> Result<&[f64]> {
        if self.family.lags() == 0 {
            require_inputs(inputs, 1, self.input_columns())
                .map_err(|error| error.after_rows(self.rows))?;
            self.advance(inputs, random);
            let inputs = &inputs[..self.family.input_columns()];
            self.family.law(self.state, inputs).draw(observed, random, &mut self.row);
            return Ok(&self.row);
        }
        self.draw_with_inputs(inputs, random)?;
        if self.rows <= self.family.lags() {
            let cells = self.row.iter_mut().zip(observed).filter(|cell| !cell.1.is_nan());
            cells.for_each(|(drawn, given)| *drawn = *given);
            self.past.amend(&self.row);
        }
        Ok(&self.row)
    }

    /// The state behind the latest row.
    pub fn state(&self) -> usize {
        self.state
    }

    /// The next `rows` rows, given their inputs, one row after another.
    pub fn take(&mut self, rows: usize, inputs: &[f64], random: &mut Random) -> Result<Sample> {
        let each = self.input_columns();
        require_room("rows", rows, 1 + self.row.len())?;
        require_inputs(inputs, rows, each)?;
        let mut sample = Sample { values: Vec::new(), states: Vec::new(), inputs: inputs.to_vec() };
        for row in 0..rows {
            sample.values.extend(self.draw_with_inputs(&inputs[row * each..][..each], random)?);
            sample.states.push(self.state);
        }
        Ok(sample)
    }

    fn input_columns(&self) -> usize {
        self.family.input_columns() + self.linkage.covariates()
    }

    fn advance(&mut self, inputs: &[f64], random: &mut Random) {
        if self.stay > 0 {
            self.stay -= 1;
        } else {
            self.state = self.linkage.draw((self.rows > 0).then_some(self.state), inputs, random);
            self.stay = self.linkage.draw_stay(self.state, random);
        }
        self.rows += 1;
    }

    /// Draws a row that depends on those before it.
    fn follow(&mut self, inputs: &[f64], random: &mut Random) {
        if self.past.values().is_empty() {
            let parts = self.family.law(self.state, inputs).autoregression();
            let level = parts.first().map_or(&self.row, |part| &part.level);
            (0..self.family.lags()).for_each(|_| self.past.push(level));
        }
        let regressors = [inputs, self.past.values()].concat();
        self.family.law(self.state, &regressors).draw(&[], random, &mut self.row);
        self.past.push(&self.row);
    }
}
