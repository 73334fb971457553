//! Mixtures and HMMs.

use estep_hmm::Hmm;
use estep_mixture::{Data, Family, Mixture, Random, Result, faer::Mat};

use super::{Beliefs, Filter, Inference, Sampler};

/// The first of the largest.
fn most_probable<'a>(probabilities: impl Iterator<Item = &'a f64>) -> usize {
    probabilities
        .enumerate()
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
        .map_or(0, |best| best.0)
}

fn row_by_row(probabilities: Mat<f64>) -> Beliefs {
    let states = probabilities.row_iter().map(|row| most_probable(row.iter())).collect();
    Beliefs::Discrete { states, probabilities }
}

fn as_column(states: Vec<usize>) -> Mat<f64> {
    Mat::from_fn(states.len(), 1, |row, _| states[row] as f64)
}

fn sampler<'a, F: Family>(mut sampler: estep_mixture::Sampler<'a, F>) -> Sampler<'a> {
    Box::new(move |_, random, cells| {
        cells.extend(sampler.draw(random));
        cells.push(sampler.state() as f64);
        Ok(())
    })
}

impl<F: Family> Inference for Mixture<F> {
    fn smoothed(&self, data: Data<'_>) -> Result<Beliefs> {
        self.posterior(data).map(row_by_row)
    }

    fn filtered(&self, data: Data<'_>) -> Result<Beliefs> {
        self.smoothed(data)
    }

    fn live_filter(&self) -> Filter<'_> {
        Box::new(|row, cells| {
            let labels = [row.label];
            let data = Data::from_rows(&row.values, row.values.len())?.with_labels(&labels)?;
            self.smoothed(data).map(|beliefs| beliefs.row(0, cells))
        })
    }

    fn posterior_draw(&self, data: Data<'_>, random: &mut Random) -> Result<Mat<f64>> {
        self.sample_posterior(data, random).map(as_column)
    }

    fn forecast_moments(&self, data: Data<'_>, steps: usize, _: &[f64]) -> Result<[Mat<f64>; 2]> {
        self.forecast(data, steps).map(|forecast| [forecast.means, forecast.variances])
    }

    fn row_sampler(&self) -> Sampler<'_> {
        sampler(self.sampler())
    }
}

impl<F: Family> Inference for Hmm<F> {
    fn smoothed(&self, data: Data<'_>) -> Result<Beliefs> {
        Ok(Beliefs::Discrete { states: self.viterbi(data)?, probabilities: self.smooth(data)? })
    }

    fn filtered(&self, data: Data<'_>) -> Result<Beliefs> {
        self.filter(data).map(row_by_row)
    }

    fn live_filter(&self) -> Filter<'_> {
        let mut online = self.online();
        Box::new(move |row, cells| {
            online.observe_with_label(&row.values, row.label)?;
            cells.push(most_probable(online.belief().iter()) as f64);
            cells.extend(online.belief());
            Ok(())
        })
    }

    fn posterior_draw(&self, data: Data<'_>, random: &mut Random) -> Result<Mat<f64>> {
        self.sample_posterior(data, random).map(as_column)
    }

    fn forecast_moments(&self, data: Data<'_>, steps: usize, _: &[f64]) -> Result<[Mat<f64>; 2]> {
        self.forecast(data, steps).map(|forecast| [forecast.means, forecast.variances])
    }

    fn row_sampler(&self) -> Sampler<'_> {
        sampler(self.sampler())
    }
}
