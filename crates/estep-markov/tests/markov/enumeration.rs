//! Short sequences against a sum over every path.

use estep_markov::{Filter, Filtered};
use rand::RngExt;

use crate::support::*;

const VALUES: [f64; 6] = [0.3, 1.9, f64::NAN, 0.8, 3.5, 2.2];
const EXACT: [f64; 2] = [1e-12, 1.0];

/// Dense and sparse chains, constant and varying, on one sequence and on three.
fn cases() -> impl Iterator<Item = Case> {
    let shapes = [
        (1, sticky as fn(_, _) -> _),
        (2, sticky),
        (3, left_to_right),
        (5, sticky),
        (5, left_to_right),
    ];
    shapes.into_iter().flat_map(|(states, shape)| {
        [(0.0, &[6][..]), (0.0, &[2, 1, 3]), (2.0, &[6]), (2.0, &[2, 1, 3]), (900.0, &[6])].map(
            |(swing, lengths)| Case::new(states, shape, 1.0).varying(swing).on(&VALUES, lengths),
        )
    })
}

/// Every path through the first rows, with its ln p(x, s).
struct Paths(Vec<(Vec<usize>, f64)>);

impl Paths {
    fn new(case: &Case, rows: usize) -> Self {
        let states = case.states();
        let path = |code: usize| {
            let path = Vec::from_iter((0..rows).map(|t| code / states.pow(t as u32) % states));
            let log_joint = case.log_joint(&path);
            (path, log_joint)
        };
        Self((0..states.pow(rows as u32)).map(path).collect())
    }

    fn objective(&self, temperature: f64) -> f64 {
        temperature * log_sum(self.0.iter().map(|path| path.1 / temperature))
    }

    /// The posterior means of `count` sums, to which `add` adds the terms of one path.
    fn means(
        &self,
        temperature: f64,
        count: usize,
        add: impl Fn(&[usize], f64, &mut [f64]),
    ) -> Vec<f64> {
        let (total, mut sums) = (self.objective(temperature), vec![0.0; count]);
        for (path, log_joint) in &self.0 {
            add(path, ((log_joint - total) / temperature).exp(), &mut sums);
        }
        sums
    }

    fn posterior(&self, row: usize, states: usize) -> Vec<f64> {
        self.means(1.0, states, |path, p, sums| sums[path[row]] += p)
    }
}

#[test]
fn smoothing_and_viterbi_agree_with_every_path() {
    for case in cases() {
        let all = Paths::new(&case, 6);
        let smoothed = Vec::from_iter((0..6).flat_map(|row| all.posterior(row, case.states())));
        let best = all.0.iter().map(|path| path.1).fold(f64::MIN, f64::max);
        case.check(|chain, table| {
            let (total, path) =
                (chain.log_likelihood(table).unwrap(), chain.viterbi(table).unwrap());
            let tables = [chain.smooth(table), chain.filter(table), chain.last_states(table)];
            let totals =
                [&[total][..], &tables.map(|table| table.unwrap().log_likelihood())].concat();
            assert_close(&totals, &[all.objective(1.0); 4], EXACT, "log-likelihood");
            assert_close(&chain.smooth(table).unwrap().into_vec(), &smoothed, EXACT, "smoother");
            assert_close(
                &[path.log_joint, case.log_joint(&path.states)],
                &[best; 2],
                EXACT,
                "path",
            );
        });
    }
}

#[test]
fn every_filter_agrees_with_every_path() {
    for case in cases() {
        let so_far: Vec<Paths> = (0..=6).map(|rows| Paths::new(&case, rows)).collect();
        let filtered = Vec::from_iter((0..6).map(|t| so_far[t + 1].posterior(t, case.states())));
        let agrees = |row: usize, log_density: f64, belief: &[f64]| {
            let gain = so_far[row + 1].objective(1.0) - so_far[row].objective(1.0);
            assert_close(&[log_density], &[gain], EXACT, "predictive density");
            assert_close(belief, &filtered[row], EXACT, "belief");
        };
        let last = Vec::from_iter(case.sequences().flat_map(|rows| filtered[rows.end - 1].clone()));
        case.check(|chain, table| {
            assert_close(
                &chain.filter(table).unwrap().into_vec(),
                &filtered.concat(),
                EXACT,
                "filter",
            );
            assert_close(
                &chain.last_states(table).unwrap().into_vec(),
                &last,
                EXACT,
                "last states",
            );
            let mut seen = 0;
            let mut visit = |now: Filtered<'_>| {
                agrees(now.row, now.log_density, now.probabilities);
                seen += 1;
            };
            chain.for_each_filtered(table, &mut visit).unwrap();
            assert_eq!(seen, 6);
            let mut online = Filter::new(chain);
            for row in 0..case.lengths[0] {
                let densities =
                    Vec::from_iter((0..case.states()).map(|k| case.log_density(row, k)));
                let density =
                    case.with_transitions(row, |now| online.observe_with(now, &densities));
                agrees(row, density.unwrap(), online.belief());
            }
        });
    }
}

#[test]
fn counts_at_any_temperature_agree_with_every_path() {
    for (case, temperature) in cases().zip([0.3, 1.0, 0.0, 2.5].into_iter().cycle()) {
        let (all, states) = (Paths::new(&case, 6), case.states());
        let soft = f64::max(temperature, 1e-5);
        let initial = all.means(soft, states, |path, p, sums| {
            case.sequences().for_each(|rows| sums[path[rows.start]] += p);
        });
        let moves = |weight: fn(usize) -> f64| {
            all.means(soft, states * states, |path, p, sums| {
                for row in case.sequences().flat_map(|rows| rows.skip(1)) {
                    sums[path[row - 1] * states + path[row]] += p * weight(row);
                }
            })
        };
        let (counts, weighted_moves) = (moves(|_| 1.0), moves(weight));
        let posteriors = all.means(soft, states, |path, p, sums| {
            path.iter().enumerate().for_each(|(row, &state)| sums[state] += p * weight(row));
        });
        case.check(|chain, table| {
            let (found, near) = (expect(chain, table, temperature), [1e-8, 1.0]);
            let objectives = [found.objective, chain.objective(table, temperature).unwrap()];
            assert_close(&objectives, &[all.objective(soft); 2], EXACT, "objective");
            assert_close(&found.initial, &initial, near, "first states");
            assert_close(&found.transitions, &counts, near, "transitions");
            assert_close(&found.sum.0[0], &posteriors, near, "posteriors");
            if case.swing > 0.0 {
                assert_close(&found.sum.0[1], &weighted_moves, near, "moves");
            }
        });
    }
}

#[test]
fn sampled_paths_have_their_posterior_probabilities() {
    const DRAWS: usize = 20_000;
    let chains = [(2, sticky as fn(_, _) -> _, 0.0), (2, sticky, 3.0), (17, left_to_right, 0.0)];
    for (states, shape, swing) in chains {
        let case = Case::new(states, shape, 1.0).varying(swing).on(&VALUES[..4], &[3, 1]);
        let all = Paths::new(&case, 4);
        let total = all.objective(1.0);
        case.check(|chain, table| {
            let mut random = seeded(4);
            let draws = chain.sample_paths(table, DRAWS, &mut || random.random()).unwrap();
            assert!(draws.chunks(4).all(|path| case.log_joint(path).is_finite()));
            for (path, log_joint) in all.0.iter().filter(|path| path.1.is_finite()) {
                let share =
                    draws.chunks(4).filter(|draw| draw == path).count() as f64 / DRAWS as f64;
                assert_close(&[share], &[(log_joint - total).exp()], [0.012, 1.0], "share");
            }
        });
    }
}

#[test]
fn ties_go_to_the_lowest_state() {
    let case = Case::given(&[0.5, 0.5], &[0.5; 4], 0.0).on(&VALUES, &[4, 2]);
    case.check(|chain, table| assert_eq!(chain.viterbi(table).unwrap().states, [0; 6]));
}
