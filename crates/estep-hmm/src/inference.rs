//! The hidden states behind some data, the rows that will follow them, and new samples.

use estep_em::faer::Mat;
use estep_em::{Data, Error, Model, Random, Result};
use estep_family::Family;
use estep_family::parts::Past;
use estep_latent::{Forecast, Origin, Sample, Sampler, forecast};
use estep_markov::{Evidence, Path, Probabilities};

use crate::chain;
use crate::hmm::Hmm;

impl<F: Family> Hmm<F> {
    /// The rows × K probabilities of each state given its sequence so far.
    pub fn filter(&self, data: Data<'_>) -> Result<Mat<f64>> {
        self.infer(data, chain::filter)
    }

    /// The rows × K probabilities of each state given its whole sequence.
    pub fn smooth(&self, data: Data<'_>) -> Result<Mat<f64>> {
        self.infer(data, chain::smooth)
    }

    /// The most probable path, a state per row.
    pub fn viterbi(&self, data: Data<'_>) -> Result<Vec<usize>> {
        Ok(self.decode(data)?.states)
    }

    /// The most probable path, with the log of its joint density with the data.
    pub fn decode(&self, data: Data<'_>) -> Result<Path> {
        self.infer(data, |chain, evidence| chain.viterbi(evidence))
    }

    /// A path drawn from p(states | data), a state per row.
    pub fn sample_posterior(&self, data: Data<'_>, random: &mut Random) -> Result<Vec<usize>> {
        self.sample_paths(data, 1, random)
    }

    /// So many such paths, one after another. The data are filtered only once.
    pub fn sample_paths(
        &self,
        data: Data<'_>,
        draws: usize,
        random: &mut Random,
    ) -> Result<Vec<usize>> {
        self.infer(data, |chain, evidence| chain::sample_paths(chain, evidence, draws, random))
    }

    /// The `steps` rows that follow the last sequence.
    pub fn forecast(&self, data: Data<'_>, steps: usize) -> Result<Forecast> {
        self.forecast_with_inputs(data, steps, &[])
    }

    /// [`Self::forecast`], given the inputs of those rows, one row after another.
    pub fn forecast_with_inputs(
        &self,
        data: Data<'_>,
        steps: usize,
        inputs: &[f64],
    ) -> Result<Forecast> {
        self.with_last_origin(data, (steps, inputs), |origin| {
            forecast(&self.family, &self.transitions.linkage(), &[origin])
        })
    }

    /// Lends `work` what the forecast of so many steps after the last sequence starts from.
    pub(crate) fn with_last_origin<T>(
        &self,
        data: Data<'_>,
        (steps, inputs): (usize, &[f64]),
        work: impl FnOnce(Origin<'_>) -> Result<T>,
    ) -> Result<T> {
        let last = data.sequences().count() - 1;
        let (last_states, mut endings) =
            self.last_states(data, &|at| if at == last { steps } else { 0 })?;
        let (endings, past) =
            (&endings.pop().unwrap_or_default(), &Past::after(&self.family, data));
        let (belief, hazards) = (last_states.rows().last(), &self.hazards(steps));
        work(Origin { belief, endings, hazards, past, steps, inputs })
    }

    /// [`Origin::hazards`] for so many steps.
    pub(crate) fn hazards(&self, steps: usize) -> Vec<f64> {
        let laws = self.durations().unwrap_or_default();
        let logs = Vec::from_iter(laws.iter().map(|law| law.log_hazards(steps)));
        let hazard = |index: usize| logs[index % laws.len()][index / laws.len()][0].exp();
        (0..steps * laws.len()).map(hazard).collect()
    }

    /// For each sequence, the probabilities of its last state, and with durations the chances that
    /// its last spell ends in the `steps` after it.
    fn last_states(
        &self,
        data: Data<'_>,
        steps: &dyn Fn(usize) -> usize,
    ) -> Result<(Probabilities, Vec<Vec<f64>>)> {
        self.infer(data, |chain, evidence| {
            Ok((chain.last_states(evidence)?, chain.endings_ahead(evidence, steps)?))
        })
    }

    /// The rows that follow each sequence in turn, in one table. `futures` gives each sequence its
    /// number of steps, and their inputs.
    pub fn forecast_each(&self, data: Data<'_>, futures: &[(usize, &[f64])]) -> Result<Forecast> {
        let (given, sequences) = (futures.len(), data.sequences().count());
        if given != sequences {
            return Err(Error::Data(format!(
                "there are {given} futures for {sequences} sequences"
            )));
        }
        let past = |rows| match self.family.lags() {
            0 => Ok(Past::new(&self.family)),
            _ => Ok(Past::after(&self.family, data.slice(rows)?)),
        };
        let pasts: Vec<Past> = data.sequences().map(past).collect::<Result<_>>()?;
        let (last_states, endings) = self.last_states(data, &|sequence| futures[sequence].0)?;
        let hazards = &self.hazards(futures.iter().map(|future| future.0).max().unwrap_or(0));
        let origin = |(sequence, belief): (usize, _)| {
            let ((steps, inputs), endings) =
                (futures[sequence], endings.get(sequence).map_or(&[][..], Vec::as_slice));
            Origin { belief: Some(belief), endings, hazards, past: &pasts[sequence], steps, inputs }
        };
        let origins: Vec<Origin> = last_states.rows().enumerate().map(origin).collect();
        forecast(&self.family, &self.transitions.linkage(), &origins)
    }

    /// Draws a sequence of `rows` rows.
    pub fn sample(&self, rows: usize, random: &mut Random) -> Result<Sample> {
        self.sampler().take(rows, &[], random)
    }

    /// Draws a sequence one row at a time.
    pub fn sampler(&self) -> Sampler<'_, F> {
        Sampler::new(&self.family, self.transitions.linkage())
    }

    /// Lends `infer` this model's chain and its log-densities of the data, for anything else that
    /// `estep-markov` can do with them, such as smoothing into a matrix of another library.
    pub fn infer<T>(
        &self,
        data: Data<'_>,
        infer: impl FnOnce(estep_markov::Chain<'_>, &dyn Evidence) -> Result<T>,
    ) -> Result<T> {
        self.with_evidence(&self.prepare(data)?, infer)
    }
}
