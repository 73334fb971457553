//! The fields of a model as tables, with the states side by side.

use estep_hmm::durations::{MEANS, SHAPES};

use super::grid::{MAX_SIDE, Side};
use super::margin::Estimate;
use super::{Grid, Summary};
use crate::text::counted;
use crate::{Axis, Covariance, Domain, Field};

/// The most fields that are shown, those of symbols counting as one.
const MAX_FIELDS: usize = 32;
/// The most columns whose correlations are shown.
const MAX_CORRELATED: usize = 8;

fn is_of_symbols(field: &Field) -> bool {
    field.axes.contains(&Axis::Symbol)
}

fn is_of_states(axis: &Axis) -> bool {
    matches!(axis, Axis::State | Axis::StateComponent)
}

impl Summary {
    /// The fields as tables, followed by what they and the data say about each state.
    pub fn grids(&self) -> Vec<Grid> {
        let fields = self.tabled().take(MAX_FIELDS).flat_map(|index| self.field_grids(index));
        fields.chain(self.chain_grids()).chain(self.class_grid()).collect()
    }

    /// What to say if [`Self::grids`] leaves some out.
    pub fn omission(&self) -> Option<String> {
        let more = self.tabled().count().saturating_sub(MAX_FIELDS);
        (more > 0).then(|| format!("The model file has {}.", counted(more, "more table")))
    }

    /// The fields that get a table. All fields of symbols share one, which the first stands for.
    fn tabled(&self) -> impl Iterator<Item = usize> {
        let fields = &self.parameters.fields;
        let first = fields.iter().position(is_of_symbols);
        (0..fields.len())
            .filter(move |&index| Some(index) == first || !is_of_symbols(&fields[index]))
    }

    fn field_grids(&self, index: usize) -> Vec<Grid> {
        let field = &self.parameters.fields[index];
        match (field.spec.domain, field.spec.axes) {
            // The title has the seasons and the transform. The rest is only for samples and intervals.
            (Domain::Shape, [Axis::Term] | [Axis::Input, Axis::Input]) => Vec::new(),
            // The facts have the offset.
            (Domain::Input, [Axis::State, _]) => Vec::new(),
            (Domain::Covariance, [_, _, _]) => self.spreads(index),
            _ if is_of_symbols(field) => vec![self.symbols(field)],
            _ => vec![self.array(index)],
        }
    }

    fn entry(&self, field: usize, at: usize) -> Estimate {
        let entries = &self.parameters.fields[field];
        match entries.spec.domain {
            Domain::Shape | Domain::Input => Estimate::bare(entries.values[at]),
            _ => Estimate { value: entries.values[at], field, gradient: vec![(at, 1.0)] },
        }
    }

    /// A field as a table. Its columns are the last axis of states or, if there is none, the last
    /// axis. The other axes make up the rows.
    fn array(&self, index: usize) -> Grid {
        let field = &self.parameters.fields[index];
        let rank = field.axes.len();
        let across = field.axes.iter().rposition(is_of_states).or((rank > 1).then(|| rank - 1));
        let down: Vec<usize> = (0..rank).filter(|&axis| Some(axis) != across).collect();
        let product =
            |axes: &[usize]| axes.iter().map(|&axis| field.shape[axis]).product::<usize>();
        // The index along each axis of `down`.
        let places = |row: usize| -> Vec<usize> {
            (0..down.len()).map(|i| row / product(&down[i + 1..]) % field.shape[down[i]]).collect()
        };
        let name = |row: usize| {
            let labels =
                down.iter().zip(places(row)).map(|(&axis, at)| self.label(field, axis, at));
            match &labels.collect::<Vec<_>>()[..] {
                [column, lag, earlier] => format!("{column} ~ {earlier}[{lag}]"),
                labels => labels.join(" ~ "),
            }
        };
        let rows = Side::new((down.len() == 1).then(|| field.axes[down[0]]), product(&down), &name);
        let only = if field.is_diagonal() { "variance" } else { "" };
        let columns = across.map_or_else(
            || Side::new(None, 1, &|_| only.to_owned()),
            |axis| self.side(field, axis),
        );
        let stride = |axis: usize| field.shape[axis + 1..].iter().product::<usize>();
        let estimate = |row, column| {
            let places = down.iter().copied().zip(places(row)).chain(across.zip(Some(column)));
            self.entry(index, places.map(|(axis, at)| at * stride(axis)).sum())
        };
        self.grid(
            (field.spec.name, field.spec.about, field.spec.domain),
            [rows, columns],
            &estimate,
        )
    }

    /// One table for the symbols of all columns.
    fn symbols(&self, first: &Field) -> Grid {
        let fields = &self.parameters.fields;
        let items = || (0..fields.len()).filter(|&index| is_of_symbols(&fields[index]));
        let answers =
            || items().flat_map(|index| (0..fields[index].shape[1]).map(move |at| (index, at)));
        let shown: Vec<_> = answers().take(MAX_SIDE).collect();
        let name = |row: usize| {
            let (field, symbol) = (&fields[shown[row].0], shown[row].1);
            let symbol = self.label(field, 1, symbol);
            match self.sizes.columns {
                1 => symbol,
                _ => format!("{} = {symbol}", self.schema.heading(field.columns[0])),
            }
        };
        let sides = [Side::new(Some(Axis::Symbol), answers().count(), &name), self.side(first, 0)];
        self.grid((first.spec.name, first.spec.about, first.spec.domain), sides, &|row, state| {
            let (index, symbol) = shown[row];
            self.entry(index, state * fields[index].shape[1] + symbol)
        })
    }

    /// A covariance for each state reads better as standard deviations and correlations.
    fn spreads(&self, index: usize) -> Vec<Grid> {
        let field = &self.parameters.fields[index];
        let (side, states) = (field.shape[1], self.side(field, 0));
        let at = |k: usize, i: usize, j: usize| match field.is_diagonal() {
            true => k * side + i,
            false => (k * side + i) * side + j,
        };
        // If the family has another positive field, such as Student's degrees of freedom, the
        // matrix is a scale and not the covariance.
        let is_sibling =
            |other: &&Field| other.group == field.group && ![MEANS, SHAPES].contains(&other.spec);
        let mut siblings = self.parameters.fields.iter().filter(is_sibling);
        let (title, about) = match siblings.any(|other| other.spec.domain == Domain::Positive) {
            true => (format!("roots of {}", field.spec.name), field.spec.about),
            false => ("standard deviations".to_owned(), "The spread of each column in each state."),
        };
        let sides = [self.side(field, 1), states.clone()];
        let deviations = self.grid((&title, about, Domain::Positive), sides, &|j, k| {
            let value = field.covariance(k, j, j).sqrt();
            Estimate { value, field: index, gradient: vec![(at(k, j, j), 0.5 / value)] }
        });
        let is_correlated = !field.structure.is_some_and(Covariance::is_diagonal);
        if !is_correlated || !(2..=MAX_CORRELATED).contains(&side) {
            return vec![deviations];
        }

        let pairs: Vec<_> = (0..side).flat_map(|i| (i + 1..side).map(move |j| [i, j])).collect();
        let name = |pair: usize| pairs[pair].map(|j| self.label(field, 1, j)).join(", ");
        let sides = [Side::new(None, pairs.len(), &name), states];
        let about = "The correlation of each pair of columns in each state.";
        let correlations = self.grid(("correlations", about, Domain::Real), sides, &|pair, k| {
            let [i, j] = pairs[pair];
            let [first, second] = [i, j].map(|j| field.covariance(k, j, j));
            let unit = first.sqrt() * second.sqrt();
            let value = field.covariance(k, i, j) / unit;
            let gradient = vec![
                (at(k, i, j), 1.0 / unit),
                (at(k, i, i), -0.5 * value / first),
                (at(k, j, j), -0.5 * value / second),
            ];
            Estimate { value, field: index, gradient }
        });
        vec![deviations, Grid { is_unitless: true, ..correlations }]
    }

    /// `axis` is a place among the field's axes.
    pub(super) fn side(&self, field: &Field, axis: usize) -> Side {
        Side::new(Some(field.axes[axis]), field.shape[axis], &|at| self.label(field, axis, at))
    }

    pub(super) fn label(&self, field: &Field, axis: usize, at: usize) -> String {
        let input = |first: usize| self.schema.input_headings().swap_remove(first + at);
        match field.axes[axis] {
            Axis::State if self.parameters.family.is_none() => format!("latent {at}"),
            Axis::State if field.axes.starts_with(&[Axis::State; 2]) => {
                format!("{} state {at}", ["from", "to"][axis.min(1)])
            }
            Axis::State => format!("state {at}"),
            Axis::Component => format!("component {at}"),
            Axis::StateComponent => {
                format!("state {}.{}", at / self.sizes.components, at % self.sizes.components)
            }
            Axis::Column => self.schema.heading(field.columns[at]),
            Axis::Symbol => self.schema.symbols[field.columns[0]][at].clone(),
            Axis::Input => input(0),
            Axis::Covariate => input(self.sizes.inputs),
            Axis::DriftingInput => input(self.sizes.inputs - field.shape[axis]),
            Axis::Lag => format!("t-{}", at + 1),
            Axis::Term => field.terms[at].clone(),
        }
    }
}
