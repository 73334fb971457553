//! The parts from which problems are drawn.

use estep_model::estep_lgssm::Lgssm;
use estep_model::estep_mixture::Rows;
use estep_model::{AnyModel, Covariance, Em, Random, Result, Spec};
use rand::RngExt;
use rand_distr::StandardNormal;

/// What generated the rows.
pub(crate) enum Truth {
    States(Vec<usize>),
    System(Box<Lgssm>),
    /// Of real data, only the highest log-likelihood that any search has found is known.
    BestKnown(f64),
}

pub(crate) struct Problem {
    pub(crate) spec: Spec,
    pub(crate) rows: Rows,
    pub(crate) truth: Truth,
}

impl Problem {
    /// Rows whose cells are `cell(state, column)`.
    pub(crate) fn new(
        model: &str,
        states: Vec<usize>,
        columns: usize,
        mut cell: impl FnMut(usize, usize) -> f64,
    ) -> Self {
        let cells =
            states.iter().flat_map(|&state| (0..columns).map(move |column| (state, column)));
        let rows = Rows::new(cells.map(|(state, column)| cell(state, column)).collect(), columns);
        let count = states.iter().max().map_or(0, |last| last + 1);
        let spec = Spec::new(model.parse().expect("a known model"), count);
        Self { spec, rows, truth: Truth::States(states) }
    }

    /// Round clusters about the `centres`, each with the deviation `width(state)`.
    pub(crate) fn blobs(
        model: &str,
        states: Vec<usize>,
        centres: &[Vec<f64>],
        width: impl Fn(usize) -> f64,
        random: &mut Random,
    ) -> Self {
        Self::new(model, states, centres[0].len(), |k, j| centres[k][j] + width(k) * normal(random))
    }

    pub(crate) fn with_covariance(mut self, covariance: Covariance) -> Self {
        self.spec.covariance = covariance;
        self
    }

    /// The log-likelihood that EM reaches from the truth.
    pub(crate) fn target(&self) -> Result<f64> {
        let data = self.rows.data()?;
        let start = match &self.truth {
            Truth::BestKnown(log_likelihood) => return Ok(*log_likelihood),
            Truth::System(system) => AnyModel::from(*system.clone()),
            Truth::States(states) => {
                let labels: Vec<_> = states.iter().copied().map(Some).collect();
                self.spec.fit(data.with_labels(&labels)?, &Em::textbook(3).prior(true))?.model
            }
        };
        Ok(Em::default().iterations(200).refine(start, data)?.log_likelihood)
    }
}

pub(crate) fn normal(random: &mut Random) -> f64 {
    random.sample(StandardNormal)
}

pub(crate) fn pick<T: Copy>(choices: &[T], random: &mut Random) -> T {
    choices[random.random_range(0..choices.len())]
}

/// `count` vectors whose entries are drawn by `entry`.
pub(crate) fn table(count: usize, columns: usize, mut entry: impl FnMut() -> f64) -> Vec<Vec<f64>> {
    (0..count).map(|_| (0..columns).map(|_| entry()).collect()).collect()
}

/// Centres that crowd as closely as they can be dropped while staying `gap` apart.
pub(crate) fn centres(
    count: usize,
    columns: usize,
    gap: f64,
    random: &mut Random,
) -> Vec<Vec<f64>> {
    let (mut placed, mut side) =
        (Vec::<Vec<f64>>::new(), gap * (count as f64).powf(1.0 / columns as f64));
    while placed.len() < count {
        let next: Vec<f64> = (0..columns).map(|_| side * random.random::<f64>()).collect();
        let square =
            |old: &Vec<f64>| old.iter().zip(&next).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        match placed.iter().all(|old| square(old) >= gap * gap) {
            true => placed.push(next),
            false => side *= 1.0 + 0.1 / count as f64,
        }
    }
    placed
}

/// `sizes[k]` rows in each state k, sorted by state, which is the hardest order for a subsample.
pub(crate) fn sized(sizes: &[usize]) -> Vec<usize> {
    sizes.iter().enumerate().flat_map(|(state, &size)| vec![state; size]).collect()
}

/// Spells of about `length` rows, which visit every state in turn and then at random.
pub(crate) fn spells(count: usize, rows: usize, length: usize, random: &mut Random) -> Vec<usize> {
    let mut states = Vec::new();
    for spell in 0.. {
        let state = if spell < count { spell } else { random.random_range(0..count) };
        states.extend(vec![state; random.random_range(length / 2..=length * 3 / 2)]);
        if states.len() >= rows {
            break;
        }
    }
    states
}
