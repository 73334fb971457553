//! The model as the EM loop sees it.
//!
//! The E-step gives the exact gradient of the log-likelihood in every parameter. A default fit takes
//! one update by the `m_step`, which sets the scale and the coefficients. It goes on with quasi-Newton
//! steps, in the coordinates that `chart` defines.

mod chart;
mod choice;
mod e_step;
mod finish;
mod m_step;
mod start;

use std::ops::Range;
use std::sync::Arc;

pub use e_step::StructuralStatistics;
use estep_em::{
    Assessment, Chart, Data, Diagnostic, Error, Expectation, Merge, Model, Prior, Result, Score,
};
use estep_numeric::limits::require_room;
use estep_numeric::parallel::Pieces;

use crate::Structural;

/// The rows that are worth a thread.
const PIECE_ROWS: usize = 2048;

/// Data that suit a model, with their sequences listed.
#[derive(Debug)]
pub struct StructuralData<'a> {
    data: Data<'a>,
    sequences: Vec<Range<usize>>,
}

impl StructuralData<'_> {
    /// Merges what `work` makes of each sequence.
    fn sum<T: Merge + Send>(
        &self,
        temperature: f64,
        work: impl Fn(Range<usize>) -> Result<T> + Sync,
    ) -> Result<T> {
        if temperature != 1.0 {
            let reason = "it applies to mixtures and HMMs, not to a structural model";
            return Err(Error::parameter("temperature", reason));
        }
        let count = self.sequences.len();
        Pieces::new(count, (PIECE_ROWS * count).div_ceil(self.data.rows())).sum(|piece| {
            let mut sum = work(self.sequences[piece.start].clone())?;
            for rows in &self.sequences[piece][1..] {
                sum.merge(work(rows.clone())?);
            }
            Ok(sum)
        })
    }
}

impl Structural {
    /// Refuses data all of whose values are used up by the diffuse start. Their log-likelihood does not
    /// depend on the values, so it cannot score the model.
    pub fn require_rows_to_score(&self, data: Data<'_>) -> Result<()> {
        self.require_data(data)?;
        let diffuse = self.layout.diffuse();
        for rows in data.sequences() {
            let values = rows.clone().filter(|&row| !data.is_blank(row)).count();
            if values > diffuse || values > self.run(data, rows)?.kalman.counts().1 {
                return Ok(());
            }
        }
        Err(Error::Data(format!(
            "no value is left to score: the start of a {} takes up all of them, and up to {diffuse} \
             in each sequence; score these rows together with those before them",
            self.shape()
        )))
    }
}

impl Model for Structural {
    type Prepared<'a> = StructuralData<'a>;
    type Statistics = StructuralStatistics;

    fn prepare<'a>(&self, data: Data<'a>) -> Result<StructuralData<'a>> {
        self.require_data(data)?;
        Ok(StructuralData { data, sequences: data.sequences().collect() })
    }

    fn e_step(
        &self,
        prepared: &StructuralData<'_>,
        temperature: f64,
    ) -> Result<Expectation<StructuralStatistics>> {
        let (data, transposed) = (prepared.data, self.transition.transposed());
        let (objective, statistics) = prepared.sum(temperature, |rows| {
            require_room(
                "season",
                rows.len(),
                2 * self.layout.states * (1 + self.dynamics.nrows()),
            )?;
            e_step::sequence(self, &transposed, data, rows)
        })?;
        Ok(Expectation { objective, observations: data.observations(), statistics })
    }

    fn objective(&self, prepared: &StructuralData<'_>, temperature: f64) -> Result<f64> {
        prepared.sum(temperature, |rows| {
            let log_jacobian = self.log_jacobian(prepared.data, rows.clone());
            Ok(self.run(prepared.data, rows)?.kalman.log_likelihood() + log_jacobian)
        })
    }

    fn score(&self, data: Data<'_>) -> Result<Score> {
        self.require_rows_to_score(data)?;
        let (observations, parameters) = (data.observations(), self.parameters());
        Ok(Score { log_likelihood: self.log_likelihood(data)?, observations, parameters })
    }

    fn m_step(&self, statistics: &StructuralStatistics, prior: Option<&Prior>) -> Result<Self> {
        m_step::m_step(self, statistics, prior)
    }

    fn finished<E>(
        self,
        statistics: impl FnOnce(&Self) -> Result<StructuralStatistics, E>,
    ) -> Result<Self, E> {
        let found = finish::fitted(&self, &statistics(&self)?);
        Ok(Self { fitted: Arc::new(self.fitted.updated(&found)), ..self })
    }

    /// The diffuse states are not counted.
    fn parameters(&self) -> usize {
        self.held.parts().concat().iter().filter(|&&held| !held).count()
    }

    fn assess(&self, statistics: &StructuralStatistics, prior: &Prior) -> Assessment {
        let mut diagnostics = Vec::new();
        if statistics.is_collapsed(self, Some(prior)) {
            diagnostics.push(Diagnostic::Collapsed { state: None, columns: vec![0] });
        }
        let (parameters, regression) =
            (self.parameters(), m_step::Regression::new(self, statistics));
        let lost = regression.free.len() - regression.whitener.nrows();
        let identifiable = (parameters - lost).min(statistics.residual_degrees as usize);
        if identifiable < parameters {
            diagnostics.push(Diagnostic::Unidentified { parameters, identifiable });
        }
        Assessment { diagnostics, ..Assessment::default() }
    }

    fn chart(
        &self,
        statistics: &StructuralStatistics,
        prior: Option<&Prior>,
    ) -> Option<Box<dyn Chart<Self>>> {
        Some(Box::new(chart::StructuralChart::new(self, statistics, prior)?))
    }

    fn updates_before_chart(&self) -> usize {
        1
    }
}
