use estep_lgssm::{Data, Lgssm, Result, faer::Mat};
use estep_mixture::Random;

use super::{Beliefs, Filter, Inference, Sampler};

impl Inference for Lgssm {
    fn smoothed(&self, data: Data<'_>) -> Result<Beliefs> {
        self.smooth(data).map(Beliefs::Gaussian)
    }

    fn filtered(&self, data: Data<'_>) -> Result<Beliefs> {
        self.filter(data).map(Beliefs::Gaussian)
    }

    fn live_filter(&self) -> Filter<'_> {
        let mut online = self.online();
        Box::new(move |row, cells| {
            online.observe_with_inputs(&row.values, &row.inputs)?;
            cells.extend(online.mean());
            cells.extend(online.covariance().diagonal().column_vector().iter());
            Ok(())
        })
    }

    fn posterior_draw(&self, data: Data<'_>, random: &mut Random) -> Result<Mat<f64>> {
        self.sample_posterior(data, random)
    }

    fn forecast_moments(
        &self,
        data: Data<'_>,
        steps: usize,
        inputs: &[f64],
    ) -> Result<[Mat<f64>; 2]> {
        self.forecast_with_inputs(data, steps, inputs)
            .map(|forecast| [forecast.means, forecast.variances])
    }

    fn row_sampler(&self) -> Sampler<'_> {
        let mut sampler = self.sampler();
        Box::new(move |inputs, random, cells| {
            cells.extend(sampler.draw_with_inputs(inputs, random)?);
            cells.extend(sampler.state());
            Ok(())
        })
    }
}
