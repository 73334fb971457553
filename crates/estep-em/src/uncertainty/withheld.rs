//! Which entries get no standard error, and why.

use std::fmt;

use super::information::Information;
use super::{StandardErrors, no_gradient, regressors};
use crate::{Axis, Domain, Field, Parameters, Prior, Result, Role};

/// Why an entry has no standard error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Withheld {
    /// It is not estimated.
    Fixed,
    /// It is at the edge of the values that it may take, where no estimate is normally distributed.
    Boundary,
    /// Other values of it fit as well.
    Unidentified,
    /// The model is not at a maximum of the likelihood of these data.
    NoMaximum,
}

impl Withheld {
    /// The reason in a word or two.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fixed => "fixed",
            Self::Boundary => "boundary",
            Self::Unidentified => "not identified",
            Self::NoMaximum => "not at a maximum",
        }
    }
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl StandardErrors {
    /// Marks the entries that are not estimated. The `gradient` marks some with NaN, and may be empty.
    pub(super) fn of_fixed(parameters: &Parameters, gradient: &[f64]) -> Result<Self> {
        let (mut errors, mut offsets, mut withheld) = (parameters.clone(), Vec::new(), Vec::new());
        for field in &mut errors.fields {
            offsets.push(withheld.len());
            for index in 0..field.values.len() {
                let is_marked = gradient.get(withheld.len()).is_some_and(|entry| entry.is_nan());
                withheld.push((is_marked || is_fixed(field, index)).then_some(Withheld::Fixed));
            }
            field.values.fill(f64::NAN);
        }
        if ![0, withheld.len()].contains(&gradient.len()) {
            return Err(no_gradient(parameters));
        }
        Ok(Self { errors, offsets, withheld, information: Information::default() })
    }

    pub(super) fn withholding(mut self, reason: Withheld) -> Self {
        self.withheld.iter_mut().for_each(|why| *why = why.or(Some(reason)));
        self
    }

    /// Gives each entry its error or its reason. `flat_outcomes` has one for each coordinate, or
    /// is empty.
    pub(super) fn finished(
        mut self,
        origin: &Parameters,
        flat_outcomes: &[FlatOutcome],
        prior: &Prior,
    ) -> Self {
        let Self { errors, offsets, withheld, information } = &mut self;
        for FlatOutcome { entries, reason } in
            information.held().filter_map(|held| flat_outcomes.get(held))
        {
            entries.iter().for_each(|&entry| withheld[entry] = withheld[entry].or(Some(*reason)));
        }
        for (field, &first) in errors.fields.iter_mut().zip(&*offsets) {
            let (domain, side) = (field.spec.domain, field.shape.last().copied().unwrap_or(1));
            let is_matrix = domain == Domain::Covariance && !field.is_diagonal();
            for (index, error) in field.values.iter_mut().enumerate() {
                let (entry, j) = (first + index, index % side);
                let i = index / side % side;
                let corner = entry - if is_matrix { i * side + j } else { 0 };
                let variances = if is_matrix {
                    [i, j].map(|index| corner + index * (side + 1))
                } else {
                    [entry; 2]
                };
                let is_at_zero = |&variance: &usize| information.is_at_minimum(variance);
                let reason = match information.error(&[(entry, 1.0)]) {
                    _ if withheld[entry].is_some() => continue,
                    _ if domain == Domain::Covariance && variances.iter().any(is_at_zero) => {
                        Withheld::Boundary
                    }
                    Some(0.0) if domain != Domain::Real => Withheld::Boundary,
                    Some(0.0) | None => Withheld::Unidentified,
                    Some(found) => {
                        *error = found;
                        continue;
                    }
                };
                withheld[entry] = Some(reason);
            }
        }
        let is_left_out = |entry: usize| {
            withheld[entry] != Some(Withheld::Fixed)
                && information.error(&[(entry, 1.0)]) == Some(0.0)
        };
        let confounded = regressors::confounded(origin, offsets, prior, &is_left_out);
        for entry in [confounded, of_spare_components(origin, offsets, withheld)].concat() {
            withheld[entry] = withheld[entry].or(Some(Withheld::Unidentified));
        }
        let values = errors.fields.iter_mut().flat_map(|field| &mut field.values);
        values
            .zip(&*withheld)
            .filter(|(_, why)| why.is_some())
            .for_each(|(error, _)| *error = f64::NAN);
        self
    }
}

/// The entries that get no error, and why, if the likelihood is flat along one coordinate by itself.
pub(super) struct FlatOutcome {
    pub(super) entries: Vec<usize>,
    pub(super) reason: Withheld,
}

/// The entries of each mixture component whose weight is 0 or is not identified, as when two components are
/// identical. The information about those entries may be positive, but it depends on an arbitrary weight.
fn of_spare_components(
    parameters: &Parameters,
    offsets: &[usize],
    withheld: &[Option<Withheld>],
) -> Vec<usize> {
    let (fields, mut found) = (|| parameters.fields.iter().zip(offsets), Vec::new());
    for (weights, &first) in fields().filter(|(field, _)| field.spec.role == Role::MixtureWeights) {
        let is_within_states = weights.axes.contains(&Axis::Component);
        let axis = if is_within_states { Axis::StateComponent } else { Axis::State };
        let is_spare = |&k: &usize| withheld[first + k].is_some_and(|why| why != Withheld::Fixed);
        // A component that has all the weight is on the boundary too.
        for k in (0..weights.values.len()).filter(is_spare) {
            if withheld[first + k] == Some(Withheld::Boundary) && weights.values[k] > 0.5 {
                continue;
            }
            for (field, first) in fields().filter(|(field, _)| field.axes[0] == axis) {
                let width = field.values.len() / field.shape[0];
                found.extend((first + k * width..).take(width));
            }
        }
    }
    found
}

fn is_fixed(field: &Field, index: usize) -> bool {
    let place = match field.shape[..] {
        [_] if field.is_diagonal() => [index, index],
        [_, columns] => [index / columns, index % columns],
        _ => [index, 0],
    };
    match field.spec.domain {
        Domain::Shape | Domain::Input => true,
        Domain::Simplex if field.shape.last() == Some(&1) => true,
        _ => field.fixed || field.ties.fixed.binary_search(&place).is_ok(),
    }
}
