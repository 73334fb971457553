/// What the columns of a table mean. A model file keeps it, so that new data are read alike.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema {
    /// The number of features.
    pub columns: usize,
    /// The features' names, if the data had a header.
    pub column_names: Option<Vec<String>>,
    /// For each feature its symbols, in the order of their codes. Empty for numeric data.
    pub symbols: Vec<Vec<String>>,
    /// The number of control inputs.
    pub input_columns: usize,
    /// The inputs' names, if the data had a header.
    pub input_names: Option<Vec<String>>,
}

impl Schema {
    /// The features' names, or `x0`, `x1`, .. if they have none.
    pub fn headings(&self) -> Vec<String> {
        let numbered = || (0..self.columns).map(|j| format!("x{j}")).collect();
        self.column_names.clone().unwrap_or_else(numbered)
    }

    /// The inputs' names, or `u0`, `u1`, .. if they have none.
    pub fn input_headings(&self) -> Vec<String> {
        let numbered = || (0..self.input_columns).map(|j| format!("u{j}")).collect();
        self.input_names.clone().unwrap_or_else(numbered)
    }
}
