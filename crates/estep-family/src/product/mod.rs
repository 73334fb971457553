//! Groups of columns, each with a different family.

mod family;

pub use family::ProductPacked;

use crate::{
    Axis, Blueprint, Data, Described, Error, Family, FieldSpec, Group, Parameters, Part, Prior,
    Result,
};

/// p(x | k) = Π p(group | k), over groups of columns that are independent given the state.
///
/// The groups may have unlike families if `F` is `AnyFamily`. Each family sees only the columns of its
/// group, as if they were all the data. A fit holds one more copy of the data for that.
#[derive(Clone, Debug)]
pub struct Product<F> {
    factors: Vec<Factor<F>>,
    /// For each column of the data, its factor and its place there.
    places: Vec<(usize, usize)>,
}

#[derive(Clone, Debug)]
struct Factor<F> {
    columns: Vec<usize>,
    family: F,
}

impl<F: Family + Described> Product<F> {
    /// From each group's columns and family. Every column must be in exactly one group.
    pub fn new(groups: Vec<(Vec<usize>, F)>) -> Result<Self> {
        let places = places(groups.iter().map(|group| &group.0[..]))?;
        let inputs = groups.iter().map(|group| group.1.input_columns()).max().unwrap_or(0);
        for (index, (columns, family)) in groups.iter().enumerate() {
            let (parameters, first) = (family.to_parameters(), &groups[0].1);
            let fault = if !parameters.groups.is_empty()
                || parameters.length(Axis::Component).is_some()
            {
                "is itself made of families".to_owned()
            } else if family.lags() > 0 {
                "has lags, which a group cannot have".to_owned()
            } else if family.columns() != columns.len() {
                format!("has {} columns, but parameters for {}", columns.len(), family.columns())
            } else if family.states() != first.states() {
                format!("has {} states, but group 0 has {}", family.states(), first.states())
            } else if ![0, inputs].contains(&family.input_columns()) {
                format!("has {} inputs, but another has {inputs}", family.input_columns())
            } else {
                continue;
            };
            return Err(Error::parameter("families", format!("group {index} {fault}")));
        }
        let factors = groups.into_iter().map(|(columns, family)| Factor { columns, family });
        Ok(Self { factors: factors.collect(), places })
    }

    /// A family to be fitted, from each group's columns and blueprint. It has the states of the
    /// first, and any covariates, durations or subjects that a group asks for.
    pub fn start(groups: Vec<(Vec<usize>, Blueprint<F>)>) -> Blueprint<Self>
    where
        F: 'static,
    {
        let covariates = groups.iter().map(|group| group.1.covariates()).max().unwrap_or(0);
        let has_durations = groups.iter().any(|group| group.1.has_durations());
        let is_by_subject = groups.iter().any(|group| group.1.is_by_subject());
        Blueprint::new(groups.first().map_or(1, |group| group.1.states()), move |states, data| {
            data.require_columns(places(groups.iter().map(|group| &group.0[..]))?.len())?;
            let mut values = Vec::new();
            let built = groups.iter().map(|(columns, blueprint)| {
                copy_columns(data, columns, &mut values);
                let family = blueprint.build_with(states, with_values(data, &values, true)?);
                Ok((columns.clone(), family.map_err(|error| in_whole(error, columns))?))
            });
            Self::new(built.collect::<Result<_>>()?)
        })
        .with_covariates(covariates)
        .with_durations(has_durations)
        .by_subject(is_by_subject)
    }

    /// The columns and the family of each group.
    pub fn groups(&self) -> impl Iterator<Item = (&[usize], &F)> {
        self.factors.iter().map(|factor| (&factor.columns[..], &factor.family))
    }

    /// The same groups with other parameters.
    fn map<E>(&self, mut change: impl FnMut(usize, &Factor<F>) -> Result<F, E>) -> Result<Self, E> {
        let factors = self.factors.iter().enumerate().map(|(index, factor)| {
            Ok(Factor { columns: factor.columns.clone(), family: change(index, factor)? })
        });
        Ok(Self { factors: factors.collect::<Result<_, E>>()?, places: self.places.clone() })
    }
}

impl<F: Family> Factor<F> {
    fn prior(&self, whole: &Prior) -> Prior {
        whole.of_columns(&self.columns)
    }

    fn inputs<'a>(&self, inputs: &'a [f64]) -> &'a [f64] {
        &inputs[..self.family.input_columns()]
    }
}

impl<F: Family + Described> Described for Product<F> {
    const NAME: &'static str = "mixed";
    const FIELDS: &'static [FieldSpec] = &[];

    fn to_parameters(&self) -> Parameters {
        let mut all = Parameters::of_family(Self::NAME, Vec::new());
        for (index, Factor { columns, family }) in self.factors.iter().enumerate() {
            let group = family.to_parameters();
            let family = group.family.unwrap_or_default();
            all.groups.push(Group { family, columns: columns.clone() });
            for mut field in group.fields {
                field.group = Some(index);
                field.columns.iter_mut().for_each(|column| *column = columns[*column]);
                all.fields.push(field);
            }
        }
        all
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let group = |(index, group): (usize, &Group)| {
            let mut fields: Vec<_> = parameters
                .fields
                .iter()
                .filter(|field| field.group == Some(index))
                .cloned()
                .collect();
            fields.iter_mut().for_each(|field| field.group = None);
            let family = F::from_parameters(&Parameters::of_family(group.family, fields));
            let family = family.map_err(|error| match error {
                Error::Parameter { field, reason } => {
                    Error::parameter(field, format!("in group {index}, {reason}"))
                }
                other => other,
            })?;
            Ok((group.columns.clone(), family))
        };
        Self::new(parameters.groups.iter().enumerate().map(group).collect::<Result<_>>()?)
    }
}

/// The group of each column and its place there, if each of the columns 0, 1, .. is in exactly one group.
fn places<'a>(groups: impl Iterator<Item = &'a [usize]>) -> Result<Vec<(usize, usize)>> {
    let refuse = |reason: String| Err(Error::parameter("families", reason));
    let mut members = Vec::new();
    for (group, columns) in groups.enumerate() {
        if columns.is_empty() {
            return refuse(format!("group {group} has no columns"));
        }
        members.extend(columns.iter().enumerate().map(|(place, &column)| (column, (group, place))));
    }
    members.sort_unstable();
    match members.iter().enumerate().find(|(expected, member)| member.0 != *expected) {
        None if members.is_empty() => refuse("there are none".to_owned()),
        None => Ok(members.into_iter().map(|member| member.1).collect()),
        Some((expected, &(column, _))) if column < expected => {
            refuse(format!("column {column} is given twice"))
        }
        Some((expected, _)) => refuse(format!("column {expected} is in no group")),
    }
}

fn copy_columns(data: Data<'_>, columns: &[usize], values: &mut Vec<f64>) {
    values.clear();
    values.reserve(data.rows() * columns.len());
    for row in data.values().chunks_exact(data.columns()) {
        values.extend(columns.iter().map(|&column| row[column]));
    }
}

/// A data set with these `values`, and with the row weights of `data`. It also has the inputs of `data` if
/// `takes_inputs` is set.
fn with_values<'a>(data: Data<'a>, values: &'a [f64], takes_inputs: bool) -> Result<Data<'a>> {
    let mut replaced = Data::from_rows(values, values.len() / data.rows())?;
    if let Some(weights) = data.weights() {
        replaced = replaced.with_weights(weights)?;
    }
    if takes_inputs {
        replaced.with_inputs(data.inputs(), data.input_columns())
    } else {
        Ok(replaced)
    }
}

/// Renumbers the column in an error, from its place in a group to its place in the data.
fn in_whole(error: Error, columns: &[usize]) -> Error {
    match error {
        Error::Value { row, part: Part::Column(place), reason } => {
            Error::cell(row, columns[place], reason)
        }
        other => other,
    }
}
