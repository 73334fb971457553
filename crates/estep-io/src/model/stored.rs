//! Between the fields of a file and the typed models.

use estep_hmm::{Chain, Hmm, HmmField};
use estep_lgssm::{Lgssm, Noise, System};
use estep_mixture::{
    Bernoulli, BernoulliField, Categorical, CategoricalField, Covariance, Error, Family, Gaussian,
    GaussianField, Mixture, MixtureField, MixtureOf, MixtureOfField, Poisson, PoissonField, Result,
    faer::Mat,
};

use super::{FamilyKind, Field, Kind, ModelFile, kind::COMPONENT_WEIGHTS};

/// A model that has a file format: a mixture or HMM of a [`StoredFamily`], or an `Lgssm`.
pub trait Stored: Parts {
    /// Its name there.
    const KIND: Kind;
}

/// A family that has a file format.
pub trait StoredFamily: Family + Parts {
    /// Its name there.
    const KIND: FamilyKind;
}

/// Other crates cannot name this trait, so the set of formats is closed.
pub trait Parts: Sized {
    fn load(source: &Source) -> Result<Self>;

    fn fields(&self) -> Vec<Field>;

    fn structure(&self) -> Covariance {
        Covariance::Full
    }
}

/// A file, and how to change its model for a fit.
pub struct Source<'a> {
    pub(super) file: &'a ModelFile,
    pub(super) structure: Covariance,
    pub(super) fixed: &'a [String],
}

impl Source<'_> {
    fn field(&self, name: &'static str) -> Result<&Field> {
        self.file.field(name).ok_or_else(|| Error::parameter(name, "it is missing"))
    }

    fn matrix(&self, name: &'static str) -> Result<Mat<f64>> {
        Ok(self.field(name)?.to_matrix())
    }

    fn is_fixed(&self, name: &str) -> bool {
        self.fixed.iter().any(|fixed| fixed == name)
    }

    /// Applies `fix` for those of the named fields that are to be held.
    fn hold<M, F>(
        &self,
        model: M,
        fix: fn(M, F) -> M,
        fields: impl IntoIterator<Item = (&'static str, F)>,
    ) -> M {
        fields
            .into_iter()
            .filter(|(name, _)| self.is_fixed(name))
            .fold(model, |model, (_, field)| fix(model, field))
    }
}

impl<F: StoredFamily> Stored for Mixture<F> {
    const KIND: Kind = Kind::Mixture(F::KIND);
}

impl<F: StoredFamily> Parts for Mixture<F> {
    fn load(source: &Source) -> Result<Self> {
        let model = Self::new(&source.field("weights")?.values, F::load(source)?)?;
        Ok(source.hold(model, Self::fix, [("weights", MixtureField::Weights)]))
    }

    fn fields(&self) -> Vec<Field> {
        [vec![Field::vector("weights", self.weights())], self.family().fields()].concat()
    }

    fn structure(&self) -> Covariance {
        self.family().structure()
    }
}

impl<F: StoredFamily> Stored for Hmm<F> {
    const KIND: Kind = Kind::Hmm(F::KIND);
}

impl<F: StoredFamily> Parts for Hmm<F> {
    fn load(source: &Source) -> Result<Self> {
        let chain = Chain::new(&source.field("initial")?.values, source.matrix("transitions")?)?;
        let fields = [("initial", HmmField::Initial), ("transitions", HmmField::Transitions)];
        Ok(source.hold(Self::new(chain, F::load(source)?)?, Self::fix, fields))
    }

    fn fields(&self) -> Vec<Field> {
        let initial = Field::vector("initial", self.chain().initial());
        let transitions = Field::matrix("transitions", self.chain().transitions());
        [vec![initial, transitions], self.family().fields()].concat()
    }

    fn structure(&self) -> Covariance {
        self.family().structure()
    }
}

impl StoredFamily for Gaussian {
    const KIND: FamilyKind = FamilyKind::Gaussian;
}

impl Parts for Gaussian {
    fn load(source: &Source) -> Result<Self> {
        let covariances = source.field("covariances")?.matrices().map(|matrix| matrix.to_owned());
        let mut family =
            Self::new(source.matrix("means")?, covariances.collect(), source.file.structure)?;
        if source.structure != family.structure() {
            family = family.with_structure(source.structure)?;
        }
        let fields = [("means", GaussianField::Means), ("covariances", GaussianField::Covariances)];
        Ok(source.hold(family, Self::fix, fields))
    }

    fn fields(&self) -> Vec<Field> {
        let covariances = (0..self.states()).map(|state| self.covariance(state));
        vec![Field::matrix("means", self.means()), Field::stack("covariances", covariances)]
    }

    fn structure(&self) -> Covariance {
        Gaussian::structure(self)
    }
}

impl StoredFamily for MixtureOf<Gaussian> {
    const KIND: FamilyKind = FamilyKind::Gaussian;
}

impl Parts for MixtureOf<Gaussian> {
    fn load(source: &Source) -> Result<Self> {
        let family = Self::new(source.matrix(COMPONENT_WEIGHTS)?, Gaussian::load(source)?)?;
        Ok(source.hold(family, Self::fix, [(COMPONENT_WEIGHTS, MixtureOfField::ComponentWeights)]))
    }

    fn fields(&self) -> Vec<Field> {
        [
            vec![Field::matrix(COMPONENT_WEIGHTS, self.component_weights())],
            self.components().fields(),
        ]
        .concat()
    }

    fn structure(&self) -> Covariance {
        self.components().structure()
    }
}

impl StoredFamily for Bernoulli {
    const KIND: FamilyKind = FamilyKind::Bernoulli;
}

impl Parts for Bernoulli {
    fn load(source: &Source) -> Result<Self> {
        let family = Self::new(source.matrix("probabilities")?)?;
        Ok(source.hold(family, Self::fix, [("probabilities", BernoulliField::Probabilities)]))
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::matrix("probabilities", self.probabilities().as_ref())]
    }
}

impl StoredFamily for Poisson {
    const KIND: FamilyKind = FamilyKind::Poisson;
}

impl Parts for Poisson {
    fn load(source: &Source) -> Result<Self> {
        Ok(source.hold(
            Self::new(source.matrix("rates")?)?,
            Self::fix,
            [("rates", PoissonField::Rates)],
        ))
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::matrix("rates", self.rates())]
    }
}

impl StoredFamily for Categorical {
    const KIND: FamilyKind = FamilyKind::Categorical;
}

impl Parts for Categorical {
    fn load(source: &Source) -> Result<Self> {
        let tables = source.file.fields.iter().filter(|field| field.name == "probabilities");
        let family = Self::new(tables.map(Field::to_matrix).collect())?;
        Ok(source.hold(family, Self::fix, [("probabilities", CategoricalField::Probabilities)]))
    }

    fn fields(&self) -> Vec<Field> {
        (0..self.columns())
            .map(|column| Field::matrix("probabilities", self.probabilities(column)))
            .collect()
    }
}

impl Stored for Lgssm {
    const KIND: Kind = Kind::Lgssm;
}

impl Parts for Lgssm {
    fn load(source: &Source) -> Result<Self> {
        let noise = source.matrix("observation_noise")?;
        let declared = Noise::nearest(noise.clone(), source.file.structure)?;
        if noise != Mat::from_fn(noise.nrows(), noise.ncols(), |i, j| declared.entry(i, j)) {
            let reason =
                format!("it is not {}, as \"covariance\" says", source.file.structure.name());
            return Err(Error::parameter("observation_noise", reason));
        }
        let vector = |name| source.file.field(name).map(|field| field.values.clone());
        let matrix = |name| source.file.field(name).map(Field::to_matrix);
        let model = Self::new(System {
            transition: source.matrix("transition")?,
            transition_noise: source.matrix("transition_noise")?,
            observation: source.matrix("observation")?,
            observation_noise: Noise::nearest(noise, source.structure)?,
            initial_mean: source.field("initial_mean")?.values.clone(),
            initial_covariance: source.matrix("initial_covariance")?,
            transition_offset: vector("transition_offset"),
            observation_offset: vector("observation_offset"),
            transition_input: matrix("transition_input"),
            observation_input: matrix("observation_input"),
        })?;
        Ok(source.hold(
            model,
            Self::fix,
            estep_lgssm::LgssmField::ALL.map(|field| (field.name(), field)),
        ))
    }

    fn fields(&self) -> Vec<Field> {
        let (system, columns) = (self.system(), self.columns());
        let noise = Mat::from_fn(columns, columns, |i, j| system.observation_noise.entry(i, j));
        let matrix = |name, matrix: Option<&Mat<f64>>| {
            matrix.map(|matrix| Field::matrix(name, matrix.as_ref()))
        };
        let vector =
            |name, values: Option<&Vec<f64>>| values.map(|values| Field::vector(name, values));
        let fields = [
            matrix("transition", Some(&system.transition)),
            matrix("transition_noise", Some(&system.transition_noise)),
            matrix("observation", Some(&system.observation)),
            matrix("observation_noise", Some(&noise)),
            vector("initial_mean", Some(&system.initial_mean)),
            matrix("initial_covariance", Some(&system.initial_covariance)),
            vector("transition_offset", system.transition_offset.as_ref()),
            vector("observation_offset", system.observation_offset.as_ref()),
            matrix("transition_input", system.transition_input.as_ref()),
            matrix("observation_input", system.observation_input.as_ref()),
        ];
        fields.into_iter().flatten().collect()
    }

    fn structure(&self) -> Covariance {
        self.system().observation_noise.structure()
    }
}
