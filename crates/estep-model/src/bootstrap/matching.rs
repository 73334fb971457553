//! Undoes label switching: matches the states of a bootstrap fit with those of the model that its
//! data were drawn from.

use super::replica::Replica;
use crate::faer::Mat;
use crate::{AnyModel, Result};

/// The model with its states permuted to maximise the posterior probability of the simulated
/// states, summed over the rows.
pub(super) fn matched(model: AnyModel, replica: &Replica) -> Result<AnyModel> {
    let order = |posterior: Mat<f64>| {
        let mut shared = vec![vec![0.0; posterior.ncols()]; posterior.ncols()];
        for (found, column) in posterior.col_iter().enumerate() {
            replica
                .states
                .iter()
                .zip(column.iter())
                .for_each(|(&source, p)| shared[source][found] += p);
        }
        assignment(&shared)
    };
    let data = replica.rows.data()?;
    let reordered = match &model {
        AnyModel::Mixture(mixture) => {
            mixture.reordered(&order(mixture.posterior(data)?)).map(AnyModel::from)
        }
        AnyModel::Hmm(hmm) => hmm.reordered(&order(hmm.smooth(data)?)).map(AnyModel::from),
        AnyModel::Lgssm(_) | AnyModel::Structural(_) => None,
    };
    Ok(reordered.unwrap_or(model))
}

/// Solves the assignment problem: the column for each row that maximises the sum of the `gains`. An
/// assignment is optimal if no cycle of exchanges improves it, and the Bellman–Ford algorithm finds
/// such cycles.
fn assignment(gains: &[Vec<f64>]) -> Vec<usize> {
    let size = gains.len();
    let (mut order, least) = (Vec::from_iter(0..size), 1e-9 * gains.iter().flatten().sum::<f64>());
    loop {
        // Row `takers[b]` takes the column of row b, at the end of a chain that gains `best[b]`.
        let (mut best, mut takers, mut last) = (vec![0.0; size], vec![0; size], None);
        for _ in 0..size {
            last = None;
            for (a, b) in (0..size).flat_map(|a| (0..size).map(move |b| (a, b))) {
                let gain = best[a] + gains[a][order[b]] - gains[a][order[a]];
                if gain > best[b] + least {
                    (best[b], takers[b], last) = (gain, a, Some(b));
                }
            }
            if last.is_none() {
                break;
            }
        }
        let Some(last) = last else { return order };
        let (first, old) = ((0..size).fold(last, |row, _| takers[row]), order.clone());
        let cycle =
            std::iter::successors(Some(first), |&b| Some(takers[b]).filter(|&a| a != first));
        cycle.for_each(|b| order[takers[b]] = old[b]);
    }
}

#[cfg(test)]
mod tests {
    use estep_family::rand::RngExt;

    use super::*;
    use crate::{Data, Described, ModelFile, seeded};

    fn best(gains: &[Vec<f64>], free: &[usize]) -> f64 {
        let with = |&column: &usize| {
            let rest: Vec<usize> = free.iter().copied().filter(|&other| other != column).collect();
            gains[0][column] + best(&gains[1..], &rest)
        };
        free.iter().map(with).fold(0.0, f64::max)
    }

    #[test]
    fn states_that_have_changed_places_go_back() {
        let text = br#"{"format": 2, "model": "poisson-hmm", "initial": [0.5, 0.25, 0.25],
            "transitions": [[0.8, 0.1, 0.1], [0.2, 0.6, 0.2], [0.1, 0.2, 0.7]], "rates": [[1], [9], [40]]}"#;
        let model: AnyModel = ModelFile::parse("m.json", text).unwrap().model().unwrap();
        let like = Data::from_rows(&[0.0; 99], 1).unwrap();
        let replica = Replica::draw(&model, like, &mut seeded(0)).unwrap();
        let AnyModel::Hmm(hmm) = &model else { unreachable!() };
        let moved = hmm.reordered(&[1, 2, 0]).unwrap().into();
        assert_eq!(matched(moved, &replica).unwrap().to_parameters(), model.to_parameters());
    }

    #[test]
    fn no_permutation_gains_more() {
        let mut random = seeded(0);
        for size in (1..=6).cycle().take(300) {
            let mut row = |_| (0..size).map(|_| f64::from(random.random_range(0..9))).collect();
            let gains: Vec<Vec<f64>> = (0..size).map(&mut row).collect();
            let mut order = assignment(&gains);
            let found: f64 = gains.iter().zip(&order).map(|(row, &column)| row[column]).sum();
            order.sort_unstable();
            assert_eq!((found, &order), (best(&gains, &order), &Vec::from_iter(0..size)));
        }
    }
}
