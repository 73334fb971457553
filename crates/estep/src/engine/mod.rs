//! One interface to the nine models, so that each command is written once.

mod discrete;
mod lgssm;

use estep_hmm::Hmm;
use estep_io::{FamilyKind, Kind, ModelFile, Row, Schema, Stored, StoredFamily};
use estep_lgssm::Lgssm;
use estep_mixture::{
    Bernoulli, Blueprint, Categorical, Covariance, Data, Em, Fit, Gaussian, Mixture, MixtureOf,
    Model, Poisson, Random, Result, Score, faer::Mat,
};

/// A model of any kind.
pub(crate) type AnyModel = Box<dyn Engine>;

/// Takes the next row of a sequence, and appends the cells of its [`Beliefs::row`].
pub(crate) type Filter<'a> = Box<dyn FnMut(&Row, &mut Vec<f64>) -> Result<()> + 'a>;

/// Takes the next row's inputs, and appends its features and then its hidden state.
pub(crate) type Sampler<'a> = Box<dyn FnMut(&[f64], &mut Random, &mut Vec<f64>) -> Result<()> + 'a>;

/// What each kind of model does in its own way.
pub(crate) trait Inference {
    fn smoothed(&self, data: Data<'_>) -> Result<Beliefs>;
    fn filtered(&self, data: Data<'_>) -> Result<Beliefs>;
    fn live_filter(&self) -> Filter<'_>;
    /// A hidden state for each row, drawn from the posterior.
    fn posterior_draw(&self, data: Data<'_>, random: &mut Random) -> Result<Mat<f64>>;
    /// The means and variances of the rows after one sequence, given their `inputs`.
    fn forecast_moments(
        &self,
        data: Data<'_>,
        steps: usize,
        inputs: &[f64],
    ) -> Result<[Mat<f64>; 2]>;
    fn row_sampler(&self) -> Sampler<'_>;
}

/// What all kinds do alike.
pub(crate) trait Engine: Inference {
    fn file(&self, schema: &Schema) -> anyhow::Result<ModelFile>;
    fn evaluate(&self, data: Data<'_>) -> Result<Score>;
    fn refine(&self, data: Data<'_>, em: &Em) -> Result<Fit<AnyModel>>;
}

impl<M: Inference + Model + Stored + 'static> Engine for M {
    fn file(&self, schema: &Schema) -> anyhow::Result<ModelFile> {
        Ok(ModelFile::new(self, schema)?)
    }

    fn evaluate(&self, data: Data<'_>) -> Result<Score> {
        self.score(data)
    }

    fn refine(&self, data: Data<'_>, em: &Em) -> Result<Fit<AnyModel>> {
        erased(em.refine(self.clone(), data))
    }
}

/// The hidden state of every row.
pub(crate) enum Beliefs {
    Discrete { states: Vec<usize>, probabilities: Mat<f64> },
    Gaussian(estep_lgssm::Beliefs),
}

impl Beliefs {
    /// Appends the state and its probabilities, or the means and their variances.
    pub(crate) fn row(&self, row: usize, cells: &mut Vec<f64>) {
        match self {
            Self::Discrete { states, probabilities } => {
                cells.push(states[row] as f64);
                cells.extend(probabilities.row(row).iter());
            }
            Self::Gaussian(states) => {
                cells.extend(states.means().row(row).iter());
                cells.extend(states.covariance(row).diagonal().column_vector().iter());
            }
        }
    }
}

/// The model to look for.
#[derive(Clone, Copy)]
pub(crate) struct Spec {
    pub(crate) kind: Kind,
    pub(crate) states: usize,
    pub(crate) covariance: Covariance,
    pub(crate) components: Option<usize>,
}

impl Spec {
    pub(crate) fn fit(&self, data: Data<'_>, em: &Em) -> Result<Fit<AnyModel>> {
        let (states, gaussian) = (self.states, || Gaussian::start(self.states, self.covariance));
        match (self.kind.family(), self.components) {
            (Some(FamilyKind::Gaussian), Some(each)) => {
                erased(Hmm::fit(MixtureOf::start(each, gaussian()), data, em))
            }
            (Some(FamilyKind::Gaussian), None) => self.fit_family(gaussian(), data, em),
            (Some(FamilyKind::Bernoulli), _) => self.fit_family(Bernoulli::start(states), data, em),
            (Some(FamilyKind::Poisson), _) => self.fit_family(Poisson::start(states), data, em),
            (Some(FamilyKind::Categorical), _) => {
                self.fit_family(Categorical::start(states), data, em)
            }
            (None, _) => erased(Lgssm::fit(Lgssm::start(states, self.covariance), data, em)),
        }
    }

    fn fit_family<F: StoredFamily + 'static>(
        &self,
        family: Blueprint<F>,
        data: Data<'_>,
        em: &Em,
    ) -> Result<Fit<AnyModel>> {
        match self.kind {
            Kind::Mixture(_) => erased(Mixture::fit(family, data, em)),
            _ => erased(Hmm::fit(family, data, em)),
        }
    }
}

fn erased<M: Engine + 'static>(fit: Result<Fit<M>>) -> Result<Fit<AnyModel>> {
    Ok(fit?.map(|model| Box::new(model) as AnyModel))
}

/// The model in a file, changed as [`ModelFile::model_with`] says.
pub(crate) fn load(
    file: &ModelFile,
    covariance: Option<Covariance>,
    fixed: &[String],
) -> anyhow::Result<AnyModel> {
    fn load_as<M: Engine + Stored + 'static>(
        file: &ModelFile,
        covariance: Option<Covariance>,
        fixed: &[String],
    ) -> anyhow::Result<AnyModel> {
        Ok(Box::new(file.model_with::<M>(covariance, fixed)?))
    }
    let load = match file.kind() {
        Kind::Mixture(FamilyKind::Gaussian) => load_as::<Mixture<Gaussian>>,
        Kind::Mixture(FamilyKind::Bernoulli) => load_as::<Mixture<Bernoulli>>,
        Kind::Mixture(FamilyKind::Poisson) => load_as::<Mixture<Poisson>>,
        Kind::Mixture(FamilyKind::Categorical) => load_as::<Mixture<Categorical>>,
        Kind::Hmm(FamilyKind::Gaussian) if file.components().is_some() => {
            load_as::<Hmm<MixtureOf<Gaussian>>>
        }
        Kind::Hmm(FamilyKind::Gaussian) => load_as::<Hmm<Gaussian>>,
        Kind::Hmm(FamilyKind::Bernoulli) => load_as::<Hmm<Bernoulli>>,
        Kind::Hmm(FamilyKind::Poisson) => load_as::<Hmm<Poisson>>,
        Kind::Hmm(FamilyKind::Categorical) => load_as::<Hmm<Categorical>>,
        Kind::Lgssm => load_as::<Lgssm>,
    };
    load(file, covariance, fixed)
}
