//! The names of the columns and symbols.

use crate::{Error, Result, Sizes};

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
    /// The number of inputs, covariates included.
    pub input_columns: usize,
    /// The inputs' names, if the data had a header.
    pub input_names: Option<Vec<String>>,
    /// How many of the inputs, the last ones, are covariates. A column may be both.
    pub covariates: usize,
    /// The cells that were declared to be missing values, such as `-99`.
    pub missing: Vec<String>,
    /// The name of the column that labels the rows, such as their dates.
    pub time: Option<String>,
}

impl Schema {
    /// Columns with no names, whose symbols are their codes.
    pub fn unnamed(sizes: &Sizes) -> Self {
        let codes = |&count: &usize| (0..count).map(|code| code.to_string()).collect();
        Self {
            columns: sizes.columns,
            symbols: sizes.symbols.iter().map(codes).collect(),
            input_columns: sizes.inputs + sizes.covariates,
            covariates: sizes.covariates,
            ..Self::default()
        }
    }

    /// The symbols of a feature, unless it holds numbers.
    pub fn symbols_of(&self, column: usize) -> Option<&[String]> {
        self.symbols.get(column).map(Vec::as_slice).filter(|symbols| !symbols.is_empty())
    }

    /// Checks that the names and symbols are as many as a model of these sizes needs.
    pub fn check(&self, sizes: &Sizes) -> Result<()> {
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
        expect("covariates", "", self.covariates, sizes.covariates)?;
        let inputs = count(&self.input_names, self.input_columns).checked_sub(self.covariates);
        expect("covariates", " names", inputs.map_or(0, |_| self.covariates), self.covariates)?;
        expect("inputs", "", inputs.unwrap_or(0), sizes.inputs)?;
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

    /// The inputs' names, or `u0`, `u1`, .. if they have none.
    pub fn input_headings(&self) -> Vec<String> {
        let numbered = || (0..self.input_columns).map(|j| format!("u{j}")).collect();
        self.input_names.clone().unwrap_or_else(numbered)
    }

    /// Something about each input, divided into those that are not covariates and those that are.
    pub fn by_role<'a, T>(&self, inputs: &'a [T]) -> [&'a [T]; 2] {
        inputs.split_at(inputs.len().saturating_sub(self.covariates)).into()
    }

    /// The inputs that are not also an earlier one, and for each input its place among those.
    pub fn distinct_inputs(&self) -> (Vec<usize>, Vec<usize>) {
        let (names, mut distinct) = (self.input_headings(), Vec::<usize>::new());
        let place = |(index, name): (usize, &String)| {
            let is_covariate = index + self.covariates >= names.len();
            distinct.iter().position(|&own| is_covariate && names[own] == *name).unwrap_or_else(
                || {
                    distinct.push(index);
                    distinct.len() - 1
                },
            )
        };
        let places = names.iter().enumerate().map(place).collect();
        (distinct, places)
    }
}
