//! The two lists of a model's parameters: its coordinates and its fields.

use super::close;
use crate::{Coordinates, Data, Described, Em, Model};

/// Checks that `model`, given the coordinates of another model of its shape, has that model's likelihood.
/// So the coordinates must cover every free parameter, which [`super::model`] does not require.
#[track_caller]
pub fn coordinates<M: Model>(model: &M, data: Data<'_>) {
    let other = Em::textbook(3).prior(true).refine(model.clone(), data).unwrap();
    becomes(model, &other.model, data);
}

/// At the coordinates of `other`, `model` has its likelihood.
#[track_caller]
pub(super) fn becomes<M: Model>(model: &M, other: &M, data: Data<'_>) {
    let mut values = Coordinates::of(other).values.into_iter();
    let moved = model.with_coordinates(&mut values).unwrap();
    assert_eq!(values.len(), 0, "coordinates were left over");
    let [found, expected] = [&moved, other].map(|model| model.log_likelihood(data).unwrap());
    close(found, expected, 1e-10, "the likelihood at the coordinates");
}

/// The model is rebuilt from its fields. Each field that is held stays as it is in a fit, and no
/// longer counts as free.
#[track_caller]
pub fn described<M: Model + Described>(model: &M, data: Data<'_>) {
    let parameters = model.to_parameters();
    let rebuilt = M::from_parameters(&parameters).unwrap();
    assert_eq!(rebuilt.to_parameters(), parameters, "the fields changed on the way back");
    close(
        rebuilt.log_likelihood(data).unwrap(),
        model.log_likelihood(data).unwrap(),
        1e-12,
        "fields",
    );

    let mut names: Vec<_> = parameters.fields.iter().map(|field| field.spec.name).collect();
    names.dedup();
    let hold = |names: &[&str]| M::from_parameters(&parameters.clone().with_fixed(names).unwrap());
    assert_eq!(hold(&names).unwrap().parameters(), 0, "a parameter is in no field");
    for name in names {
        super::stays_fixed(&hold(&[name]).unwrap(), data, |model| {
            let fields = model.to_parameters().fields.into_iter();
            let held: Vec<_> = fields.filter(|field| field.fixed).collect();
            assert!(!held.is_empty() && held.iter().all(|field| field.spec.name == name), "{name}");
            held
        });
    }
}
