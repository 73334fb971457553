//! Priors that the caller chooses. All are conjugate, and are given as imaginary rows or counts, so the
//! same numbers serve a posterior mode and variational Bayes.

mod array;
mod auto;
mod counts;
mod name;
mod uses;

use std::fmt;
use std::str::FromStr;

pub use array::Array;
pub use counts::ChosenCounts;
pub use name::Hyperparameter;
pub use uses::PriorUses;

use crate::{Error, Result};

/// The prior of a fit. It parses from `weak`, `none`, `auto` or a list such as `ridge=0.1,counts=1`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum PriorChoice {
    /// Plain maximum likelihood.
    None,
    /// The weak [`crate::Prior`], which only keeps the likelihood finite.
    #[default]
    Weak,
    /// The ridge, the shrinkage and the pseudo-counts that predict held-out rows best.
    Auto,
    /// These hyperparameters, besides the weak prior.
    Chosen(Hyperparameters),
}

impl From<bool> for PriorChoice {
    fn from(is_weak: bool) -> Self {
        if is_weak { Self::Weak } else { Self::None }
    }
}

impl From<Hyperparameters> for PriorChoice {
    fn from(chosen: Hyperparameters) -> Self {
        if chosen.is_empty() { Self::Weak } else { Self::Chosen(chosen) }
    }
}

impl FromStr for PriorChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let add = |chosen: Hyperparameters, term: &str| {
            let Some((name, value)) = term.split_once('=') else {
                let reason = format!("{term:?} is not weak, none, auto or a term like ridge=0.1");
                return Err(Error::parameter("prior", reason));
            };
            let name: Hyperparameter = name.trim().parse()?;
            let value: f64 = (value.trim().parse())
                .map_err(|_| name.error(format!("{value:?} is not a number")))?;
            match chosen.get(name) {
                Some(_) => Err(name.error("it is given twice")),
                None => chosen.with(name, value),
            }
        };
        match text.trim() {
            "none" => Ok(Self::None),
            "weak" => Ok(Self::Weak),
            "auto" => Ok(Self::Auto),
            terms => terms.split(',').try_fold(Hyperparameters::default(), add).map(Self::from),
        }
    }
}

/// Values for some of the [`Hyperparameter`]s.
///
/// ```
/// use estep_em::{Em, Hyperparameter, Hyperparameters};
///
/// let prior = Hyperparameters::default().with(Hyperparameter::Ridge, 0.1)?;
/// let em = Em::default().prior(prior.with(Hyperparameter::Sticky, 50.0)?);
/// # Ok::<(), estep_em::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hyperparameters(Vec<(Hyperparameter, Array)>);

impl Hyperparameters {
    /// The same, with a number or an [`Array`] for one more. The values must be finite, and all but means
    /// and scatters must be at least 0.
    pub fn with(mut self, name: Hyperparameter, values: impl Into<Array>) -> Result<Self> {
        let array = values.into();
        name.check(&array)?;
        self.0.retain(|(other, _)| *other != name);
        self.0.insert(self.0.partition_point(|(other, _)| *other < name), (name, array));
        Ok(self)
    }

    /// The values of one, if it has any.
    pub fn get(&self, name: Hyperparameter) -> Option<&Array> {
        self.iter().find(|(other, _)| *other == name).map(|(_, array)| array)
    }

    /// Each that has values.
    pub fn iter(&self) -> impl Iterator<Item = (Hyperparameter, &Array)> {
        self.0.iter().map(|(name, array)| (*name, array))
    }

    /// Whether none has values.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any has a value for each state. The states of a fit then keep their order.
    pub fn tell_states_apart(&self) -> bool {
        self.iter().any(|(name, array)| name.is_by_state(array))
    }
}

impl fmt::Display for Hyperparameters {
    /// Such as `ridge=0.1, mean=[3 values]`, with three significant digits.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |(name, array): (Hyperparameter, &Array)| match array.values() {
            [only] => format!("{name}={}", format!("{only:.2e}").parse().unwrap_or(*only)),
            all => format!("{name}=[{} values]", all.len()),
        };
        f.write_str(&self.iter().map(term).collect::<Vec<_>>().join(", "))
    }
}
