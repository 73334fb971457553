use estep_model::cells::Mark;
use estep_model::time::{Hints, Step};
use estep_model::{Needs, Schema};

/// How to read a table. The default takes every column as a number and infers the layout.
///
/// A column is given by its name, by its position from 1, or, in a list, by a range such as `2-9`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What the features are.
    pub cells: Cells,
    /// Whether there is a header; inferred if `None`.
    pub header: Option<bool>,
    /// What separates cells; inferred if `None`.
    pub separator: Option<Separator>,
    /// How many lines under the header to ignore, or at the top if there is none.
    pub skip: usize,
    /// Cells that count as missing, besides the usual ones.
    pub missing: Vec<String>,
    /// The decimal mark; if `None`, each column must show its own.
    pub decimal: Option<Mark>,
    /// The features; if empty, those of `schema`, or else every column with no other role.
    pub columns: Vec<String>,
    /// For [`Cells::Mixed`], the features in parts that each hold numbers or symbols. If `columns`
    /// are given too, they must be the same, and give the order.
    pub parts: Vec<(Cells, Vec<String>)>,
    /// The column whose values split a file into sequences. If `None`, that of `schema`, in a file that
    /// has it. The same holds for the weights and the time.
    pub group: Option<String>,
    /// The column whose values each have a model, for a [`PanelTable`](crate::PanelTable). If `None`,
    /// that of `schema`, in a file that has it.
    pub by: Option<String>,
    /// The column of row weights: counts if all are whole numbers, and otherwise sampling weights.
    pub weights: Option<String>,
    /// The column of sampling weights, in place of `weights`. They are scaled to a mean of 1.
    pub sampling_weights: Option<String>,
    /// The column of known states.
    pub labels: Option<String>,
    /// The columns of inputs; if empty, those of `schema`. One of text is a factor.
    pub inputs: Vec<String>,
    /// The column of offsets, which follows those in a row; if `None`, that of `schema`.
    pub offset: Option<String>,
    /// The columns of covariates, which follow the inputs in a row; if empty, those of `schema`.
    pub covariates: Vec<String>,
    /// The column of times, which is the first that is kept.
    pub time: Option<String>,
    /// The step between rows. If `None`, that of `schema`, or else the one that the times show.
    pub step: Option<Step>,
    /// The `strftime` format of the times; inferred if `None`.
    pub time_format: Option<String>,
    /// What the model asks of the rows. By default their times are only labels.
    pub needs: Needs,
    /// Columns whose text is kept. They are features only if `columns` or `schema` says so.
    pub keep: Vec<String>,
    /// The columns and symbols that a model expects.
    pub schema: Option<Schema>,
}

/// What the features of a table are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cells {
    /// Finite numbers.
    #[default]
    Numbers,
    /// Symbols, each replaced by its code 0, 1, ..
    Symbols,
    /// Numbers in some columns and symbols in others. The `schema` says which, or else the `parts`.
    /// With neither, the symbols are the columns whose first rows hold only words or truth values.
    Mixed,
    /// One column of symbols, made of every character but the line ends.
    Characters,
}

/// What separates the cells of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Separator {
    /// One comma.
    Comma,
    /// One semicolon.
    Semicolon,
    /// One tab.
    Tab,
    /// A run of tabs.
    Tabs,
    /// A run of spaces and tabs.
    Blanks,
    /// Nothing: each line is one cell.
    None,
}

impl Cells {
    pub(super) fn has_numbers(self) -> bool {
        matches!(self, Self::Numbers | Self::Mixed)
    }
}

impl Options {
    /// Every column that the caller asked for.
    pub(super) fn requested(&self) -> impl Iterator<Item = &String> {
        let roles = self.group.iter().chain(&self.weights).chain(&self.labels).chain(&self.time);
        let roles = roles.chain(&self.sampling_weights).chain(&self.offset).chain(&self.by);
        self.features().chain(&self.inputs).chain(&self.covariates).chain(&self.keep).chain(roles)
    }

    /// What is known of the times before they are read.
    pub(crate) fn hints(&self) -> Hints<'_> {
        let schema = self.schema.as_ref();
        Hints {
            format: self.time_format.as_deref(),
            usual_format: schema.and_then(|schema| schema.time_format.as_deref()),
            step: self.step.or(schema.and_then(|schema| schema.step)),
        }
    }

    /// Whether the column of times is that of a model which has no step, and nothing more is said of it.
    pub(super) fn times_may_be_labels(&self) -> bool {
        self.time.is_none() && self.time_format.is_none() && self.hints().step.is_none()
    }

    /// The features that the caller asked for.
    pub(super) fn features(&self) -> impl Iterator<Item = &String> {
        let parts = self.parts.iter().filter(|_| self.columns.is_empty());
        self.columns.iter().chain(parts.flat_map(|part| &part.1))
    }

    /// The names of the features that a model expects.
    pub(super) fn model_names(&self) -> impl Iterator<Item = &String> {
        self.schema.iter().flat_map(|schema| schema.column_names.iter().flatten())
    }
}
