//! The families that can be chosen by name.

use std::fmt;

use estep_family::{
    Bernoulli, Categorical, Gamma, Multinomial, NegativeBinomial, Poisson, VonMises,
};
use estep_family::{
    Blueprint, ColumnType, Covariance, Described, FieldSpec, Parameters, Registered, Result, Sizes,
};
use estep_gaussian::{Gaussian, Student};
use estep_regression::{Glm, Linear, LinearNoise, Response};

use crate::any::{AnyFamily, Erasable};

/// Every family that can be chosen by name.
pub static FAMILIES: &[Entry] = &[
    Entry::linear::<Gaussian>(),
    Entry::linear::<Student>(),
    Entry::of::<Gamma>(),
    Entry::of::<estep_family::Beta>(),
    Entry::of::<VonMises>(),
    // Only counts have an offset, which is the last field of a GLM.
    Entry::glm::<Bernoulli>(Glm::FIELDS.split_at(2).0, |sizes| glm(sizes, Response::Bernoulli)),
    Entry::glm::<Poisson>(Glm::FIELDS, |sizes| glm(sizes, Response::Poisson)),
    Entry::glm::<NegativeBinomial>(Glm::FIELDS, |sizes| glm(sizes, Response::NegativeBinomial)),
    Entry::of::<Multinomial>(),
    Entry::of::<Categorical>(),
];

fn glm(sizes: &Sizes, response: Response) -> Blueprint<AnyFamily> {
    Glm::start(sizes.states, response).erased()
}

/// How one type of family is built and read back.
#[derive(Clone, Copy)]
struct Builders {
    fields: &'static [FieldSpec],
    blueprint: fn(&Sizes) -> Blueprint<AnyFamily>,
    from_parameters: fn(&Parameters) -> Result<AnyFamily>,
    /// The name that its statistics are sent under, and their reader.
    #[cfg(feature = "serde")]
    statistics: (&'static str, crate::any::Decode),
}

impl Builders {
    const fn of<F: Erasable>(blueprint: fn(&Sizes) -> Blueprint<AnyFamily>) -> Self {
        Self {
            fields: F::FIELDS,
            blueprint,
            from_parameters: |parameters| F::from_parameters(parameters).map(AnyFamily::new),
            #[cfg(feature = "serde")]
            statistics: (F::NAME, crate::any::decode::<F>),
        }
    }
}

/// A line of the registry: a [`Registered`] family without its type.
#[non_exhaustive]
pub struct Entry {
    /// Such as `poisson`.
    pub name: &'static str,
    /// The data that it is for, in a few words.
    pub about: &'static str,
    /// What its columns hold.
    pub column_type: ColumnType,
    /// Its parameters.
    pub fields: &'static [FieldSpec],
    /// The structures that its covariances can have.
    pub structures: &'static [Covariance],
    plain: Builders,
    /// The builders of the family's regression, which is used if there are inputs or lags. The regression's
    /// first field is its intercepts.
    regression: Option<Builders>,
}

impl Entry {
    const fn of<F: Registered + Erasable>() -> Self {
        Self {
            name: F::NAME,
            about: F::ABOUT,
            column_type: F::COLUMN_TYPE,
            fields: F::FIELDS,
            structures: F::STRUCTURES,
            plain: Builders::of::<F>(|sizes| F::blueprint(sizes).erased()),
            regression: None,
        }
    }

    /// A family that can be the noise of a linear regression.
    const fn linear<F: LinearNoise + Erasable>() -> Self {
        let blueprint = |sizes: &Sizes| Linear::start(F::blueprint(sizes), sizes.lags).erased();
        Self { regression: Some(Builders::of::<Linear<F>>(blueprint)), ..Self::of::<F>() }
    }

    /// A family that can be the response of a generalised linear model.
    const fn glm<F: Registered + Erasable>(
        fields: &'static [FieldSpec],
        blueprint: fn(&Sizes) -> Blueprint<AnyFamily>,
    ) -> Self {
        let regression = Builders { fields, ..Builders::of::<Glm>(blueprint) };
        Self { regression: Some(regression), ..Self::of::<F>() }
    }

    /// The family of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        FAMILIES.iter().find(|entry| entry.name == name)
    }

    /// See [`Registered::blueprint`]. If there are inputs or lags, and the family can take them, it
    /// builds the family's regression.
    pub fn blueprint(&self, sizes: &Sizes) -> Blueprint<AnyFamily> {
        let (plain, has_lags) = ((self.plain.blueprint)(sizes), sizes.lags > 0);
        let Some(regression) = self.regression else { return plain };
        let regression = (regression.blueprint)(sizes);
        Blueprint::new(sizes.states, move |states, data| {
            let is_regression = has_lags || data.input_columns() > 0;
            if is_regression { &regression } else { &plain }.build_with(states, data)
        })
    }

    /// Its [`Self::fields`], and those that it has as a regression.
    pub fn all_fields(&self) -> Vec<FieldSpec> {
        let Some(regression) = self.regression else { return self.fields.to_vec() };
        let (location, others) =
            (self.fields[0].replaced_by(&regression.fields[0]), &self.fields[1..]);
        [&[location], regression.fields, others].concat()
    }

    /// The family that has these parameters, or its regression if they include intercepts.
    pub(crate) fn family(&self, parameters: &Parameters) -> Result<AnyFamily> {
        match self.regression {
            Some(regression) if parameters.optional(&regression.fields[0])?.is_some() => {
                (regression.from_parameters)(parameters)
            }
            _ => (self.plain.from_parameters)(parameters),
        }
    }

    /// The reader of the statistics that have this name, if they are this family's or its regression's.
    #[cfg(feature = "serde")]
    pub(crate) fn decoder(&self, name: &str) -> Option<crate::any::Decode> {
        let mut all = [self.plain].into_iter().chain(self.regression).map(|kind| kind.statistics);
        all.find(|statistics| statistics.0 == name).map(|statistics| statistics.1)
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Entry {}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
