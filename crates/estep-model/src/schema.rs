//! The names and the roles of the columns.

use std::borrow::Cow;

use crate::time::Step;
use crate::{Error, Kind, Parameters, Result, Sizes};

/// What the columns of a table mean. A model file keeps it, so that new data are read alike.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema {
    /// The number of features.
    pub columns: usize,
    /// The features' names, if the data had a header.
    pub column_names: Option<Vec<String>>,
    /// For each feature its symbols, in the order of their codes. A column of numbers has
    /// none, and if all are such the list is empty.
    pub symbols: Vec<Vec<String>>,
    /// The number of columns of inputs, with any offset and covariates. A factor is one column.
    pub input_columns: usize,
    /// The inputs' names, if the data had a header.
    pub input_names: Option<Vec<String>>,
    /// How many of the inputs, the last ones, are covariates. A column may be both.
    pub covariates: usize,
    /// The cells that were declared to be missing values, such as `-99`.
    pub missing: Vec<String>,
    /// The name of the column of times.
    pub time: Option<String>,
    /// The step between rows, unless times are only labels.
    pub step: Option<Step>,
    /// The `strftime` format that the dates had, if it is not ISO.
    pub time_format: Option<String>,
    /// The name of the column that tells the sequences apart.
    pub group: Option<String>,
    /// The name of the column whose values each have a model, in the schema of a
    /// [`ByGroup`](crate::ByGroup).
    pub by: Option<String>,
    /// The name of the column of weights.
    pub weights: Option<String>,
    /// Whether those are sampling weights, even where they are whole numbers.
    pub has_sampling_weights: bool,
    /// For each input the levels that it has as a factor, in the order of their codes. A column of
    /// numbers has none, and if all are such the list is empty.
    pub factors: Vec<Vec<String>>,
    /// Whether the last input before the covariates is an offset.
    pub has_offset: bool,
    /// Where the columns are in a table that has no names.
    pub positions: Option<Positions>,
}

/// The places, from 0, of the columns that have a role.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Positions {
    /// The number of columns in the table. The places say nothing of a table with another number.
    pub width: usize,
    /// Those of the features.
    pub columns: Vec<usize>,
    /// Those of the inputs, with any offset and covariates.
    pub inputs: Vec<usize>,
    /// That of the groups.
    pub group: Option<usize>,
    /// That of the times.
    pub time: Option<usize>,
    /// That of the weights.
    pub weights: Option<usize>,
}

impl Positions {
    /// `None` if the table holds just the features in order, since positions then say nothing.
    pub fn if_needed(self) -> Option<Self> {
        (!self.columns.iter().copied().eq(0..self.width)).then_some(self)
    }

    fn check(&self, schema: &Schema) -> Result<()> {
        let roles = [self.group, self.time, self.weights];
        let mut all = self.columns.iter().chain(&self.inputs).chain(roles.iter().flatten());
        let counts = [self.columns.len(), self.inputs.len()];
        match counts == [schema.columns, schema.input_columns] && all.all(|&at| at < self.width) {
            true => Ok(()),
            false => {
                let reason = "there must be one for each column and input, and below the width";
                Err(Error::parameter("positions", reason))
            }
        }
    }
}

impl Schema {
    /// That of a model whose columns have no names, and whose symbols are their codes.
    pub(crate) fn of_parameters(parameters: &Parameters) -> Self {
        let (sizes, kind) = (parameters.sizes(), parameters.name().parse::<Kind>());
        let codes = |&count: &usize| (0..count).map(|code| code.to_string()).collect();
        Self {
            columns: sizes.columns,
            symbols: sizes.symbols.iter().map(codes).collect(),
            input_columns: sizes.inputs + sizes.covariates,
            covariates: sizes.covariates,
            has_offset: kind.is_ok_and(|kind| kind.has_offset(parameters)),
            ..Self::default()
        }
    }

    /// The symbols of a feature, unless it holds numbers.
    pub fn symbols_of(&self, column: usize) -> Option<&[String]> {
        self.symbols.get(column).map(Vec::as_slice).filter(|symbols| !symbols.is_empty())
    }

    /// Checks that the names and symbols are as many as a model of these sizes needs.
    pub(crate) fn check(&self, sizes: &Sizes) -> Result<()> {
        let expect = |field, what: &str, given: usize, needed: usize| match given == needed {
            true => Ok(()),
            false => {
                let reason =
                    format!("there are {given}{what}, but the parameters are for {needed}");
                Err(Error::parameter(field, reason))
            }
        };
        let count = |names: &Option<Vec<String>>, count| names.as_ref().map_or(count, Vec::len);
        expect("columns", "", count(&self.column_names, self.columns), sizes.columns)?;
        let given = count(&self.input_names, self.input_columns);
        if !self.factors.is_empty() {
            expect("factors", "", self.factors.len(), given)?;
        }
        if self.factors.iter().any(|levels| levels.len() == 1) {
            return Err(Error::parameter("factors", "a factor needs at least two levels"));
        }
        let first_covariate = given.checked_sub(self.covariates);
        expect(
            "covariates",
            " names",
            first_covariate.map_or(0, |_| self.covariates),
            self.covariates,
        )?;
        let first_covariate = first_covariate.unwrap_or(0);
        expect("covariates", "", self.coded_width(first_covariate..given), sizes.covariates)?;
        expect("inputs", "", self.coded_width(0..first_covariate), sizes.inputs)?;
        self.positions.iter().try_for_each(|positions| positions.check(self))?;
        (0..self.symbols.len().max(sizes.symbols.len())).try_for_each(|column| {
            let given = self.symbols.get(column).map_or(0, Vec::len);
            let needed = sizes.symbols.get(column).copied().unwrap_or(0);
            expect("symbols", &format!(" for column {column}"), given, needed)
        })
    }

    /// The features' names, or `x0`, `x1`, .. if they have none.
    pub fn headings(&self) -> Vec<String> {
        let count = self.column_names.as_ref().map_or(self.columns, Vec::len);
        (0..count).map(|column| self.heading(column)).collect()
    }

    /// One of [`Self::headings`].
    pub fn heading(&self, column: usize) -> String {
        self.column_names
            .as_ref()
            .map_or_else(|| format!("x{column}"), |names| names[column].clone())
    }

    /// The names of the columns of inputs, or `u0`, `u1`, .. if they have none.
    pub fn input_titles(&self) -> Vec<String> {
        let numbered = || (0..self.input_columns).map(|j| format!("u{j}")).collect();
        self.input_names.clone().unwrap_or_else(numbered)
    }

    /// A name for each [coded](Self::coded_inputs) input, such as `price` or `region=north`.
    pub fn input_headings(&self) -> Vec<String> {
        let coded = |(input, title): (usize, String)| match self.levels_of(input) {
            Some(levels) => levels[1..].iter().map(|level| format!("{title}={level}")).collect(),
            None => vec![title],
        };
        self.input_titles().into_iter().enumerate().flat_map(coded).collect()
    }

    /// The levels of an input, unless it holds numbers.
    pub fn levels_of(&self, input: usize) -> Option<&[String]> {
        self.factors.get(input).map(Vec::as_slice).filter(|levels| !levels.is_empty())
    }

    /// The number of inputs that the model sees, where a factor is a 0 or a 1 for each level but the
    /// first.
    pub fn coded_inputs(&self) -> usize {
        self.coded_width(0..self.input_columns)
    }

    /// The number of coded inputs that come from the last `count` input columns.
    pub fn coded_last(&self, count: usize) -> usize {
        self.coded_width(self.input_columns.saturating_sub(count)..self.input_columns)
    }

    fn coded_width(&self, inputs: std::ops::Range<usize>) -> usize {
        inputs.map(|input| self.levels_of(input).map_or(1, |levels| levels.len() - 1)).sum()
    }

    /// The column that a coded input comes from.
    pub(crate) fn source_of_input(&self, coded: usize) -> usize {
        let mut end = 0;
        let is_source = |&input: &usize| {
            end += self.coded_width(input..input + 1);
            coded < end
        };
        (0..self.input_columns).find(is_source).unwrap_or(coded)
    }

    /// Rows of inputs as the model sees them, from rows in which a factor has the code of its level.
    pub(crate) fn coded<'a>(&self, inputs: Cow<'a, [f64]>) -> Cow<'a, [f64]> {
        if self.factors.is_empty() {
            return inputs;
        }
        let mut coded = Vec::with_capacity(inputs.len() / self.input_columns * self.coded_inputs());
        for (&value, levels) in inputs.iter().zip(self.factors.iter().cycle()) {
            match levels.len() {
                0 => coded.push(value),
                count => coded.extend((1..count).map(|level| f64::from(value == level as f64))),
            }
        }
        coded.into()
    }

    /// Splits a list with an item for each input column into the regression inputs, any offset, and
    /// the covariates.
    pub fn by_role<'a, T>(&self, inputs: &'a [T]) -> [&'a [T]; 3] {
        let (inputs, covariates) = inputs.split_at(inputs.len().saturating_sub(self.covariates));
        let (inputs, offset) = inputs.split_at(inputs.len().saturating_sub(self.has_offset.into()));
        [inputs, offset, covariates]
    }

    /// A column may be both an input and a covariate. Returns the inputs without such repeats, and
    /// for each input its index in that list.
    pub fn distinct_inputs(&self) -> (Vec<usize>, Vec<usize>) {
        let (names, mut distinct) = (self.input_titles(), Vec::<usize>::new());
        let place = |(index, name): (usize, &String)| {
            let is_covariate = index + self.covariates >= names.len();
            distinct
                .iter()
                .position(|&earlier| is_covariate && names[earlier] == *name)
                .unwrap_or_else(|| {
                    distinct.push(index);
                    distinct.len() - 1
                })
        };
        let places = names.iter().enumerate().map(place).collect();
        (distinct, places)
    }
}
