//! Random chains and data.

use std::ops::Range;

use estep_markov::{Block, Chain, Expectation, Merge, Posterior, Strip, Table, Transitions};
use rand::{RngExt, SeedableRng};
pub(crate) use rand_chacha::ChaCha8Rng as Random;

pub(crate) fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

/// A chain that emits unit normals whose means are `gap` apart, and data for it.
#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) initial: Vec<f64>,
    pub(crate) matrix: Vec<f64>,
    pub(crate) gap: f64,
    /// Unless it is 0, each row has its own transitions, whose log-odds swing by this much.
    pub(crate) swing: f64,
    pub(crate) values: Vec<f64>,
    pub(crate) lengths: Vec<usize>,
}

pub(crate) fn sticky(i: usize, j: usize) -> f64 {
    if i == j { 8.0 } else { 1.0 }
}

pub(crate) fn left_to_right(i: usize, j: usize) -> f64 {
    [20.0, 1.0].get(j.wrapping_sub(i)).copied().unwrap_or(0.0)
}

impl Case {
    pub(crate) fn given(initial: &[f64], matrix: &[f64], gap: f64) -> Self {
        let (initial, matrix) = (initial.to_vec(), matrix.to_vec());
        Self { initial, matrix, gap, swing: 0.0, values: Vec::new(), lengths: Vec::new() }
    }

    /// Transitions in proportion to `shape(from, to)` times a random factor. The first state is drawn
    /// as if it followed state 0.
    pub(crate) fn new(states: usize, shape: impl Fn(usize, usize) -> f64, gap: f64) -> Self {
        let mut random = seeded(states as u64);
        let row = |from| {
            let odds = (0..states).map(|to| shape(from, to) * random.random_range(0.5..1.0));
            let odds: Vec<f64> = odds.collect();
            let total: f64 = odds.iter().sum();
            odds.into_iter().map(move |odds| odds / total)
        };
        let matrix: Vec<f64> = (0..states).flat_map(row).collect();
        Self::given(&matrix[..states], &matrix, gap)
    }

    pub(crate) fn varying(self, swing: f64) -> Self {
        Self { swing, ..self }
    }

    pub(crate) fn on(self, values: &[f64], lengths: &[usize]) -> Self {
        Self { values: values.to_vec(), lengths: lengths.to_vec(), ..self }
    }

    /// With data from the chain itself, and noise of variance 1.
    pub(crate) fn sampled(mut self, lengths: &[usize]) -> Self {
        let mut random = seeded(7);
        for &length in lengths {
            let mut before = None;
            for _ in 0..length {
                let (mut rest, row) = (random.random::<f64>(), self.values.len());
                let mut is_drawn = |state: &usize| {
                    rest -= self.log_move(row, before, *state).exp();
                    rest < 0.0
                };
                let state = (0..self.states()).find(|state| is_drawn(state)).unwrap();
                let noise = (0..12).map(|_| random.random::<f64>() - 0.5).sum::<f64>();
                self.values.push(self.gap * state as f64 + noise);
                before = Some(state);
            }
        }
        Self { lengths: lengths.to_vec(), ..self }
    }

    pub(crate) fn states(&self) -> usize {
        self.initial.len()
    }

    pub(crate) fn sequences(&self) -> impl Iterator<Item = Range<usize>> {
        self.lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)..*end))
    }

    /// It is 0 for a missing value.
    pub(crate) fn log_density(&self, row: usize, state: usize) -> f64 {
        let z = self.values[row] - self.gap * state as f64;
        if z.is_nan() { 0.0 } else { -0.5 * (z * z + std::f64::consts::TAU.ln()) }
    }

    fn log_odds(&self, row: usize, pair: usize) -> f64 {
        self.matrix[pair].ln() + self.swing * ((row * 5 + pair * pair * 3) % 11) as f64 / 10.0
    }

    /// The logarithms of the transitions into a row.
    pub(crate) fn log_matrix(&self, row: usize) -> Vec<f64> {
        let states = self.states();
        let mut logs: Vec<f64> = (0..states * states).map(|at| self.log_odds(row, at)).collect();
        for logs in logs.chunks_mut(states) {
            let total = log_sum(logs.iter().copied());
            logs.iter_mut().for_each(|log| *log -= total);
        }
        logs
    }

    /// ln p(the state of a row | any state before it)
    pub(crate) fn log_move(&self, row: usize, before: Option<usize>, state: usize) -> f64 {
        let Some(from) = before else { return self.initial[state].ln() };
        let log_odds = |to| self.log_odds(row, from * self.states() + to);
        log_odds(state) - log_sum((0..self.states()).map(log_odds))
    }

    /// ln p(x, s) for a path through the first rows.
    pub(crate) fn log_joint(&self, path: &[usize]) -> f64 {
        let term = |(start, row): (usize, usize)| {
            let before = (row > start).then(|| path[row - 1]);
            self.log_move(row, before, path[row]) + self.log_density(row, path[row])
        };
        let rows = self.sequences().flat_map(|rows| rows.clone().map(move |row| (rows.start, row)));
        rows.take(path.len()).map(term).sum()
    }

    /// Lends `work` the transitions as they are for the rows from `first` on.
    pub(crate) fn with_transitions<T>(
        &self,
        first: usize,
        work: impl FnOnce(Transitions<'_>) -> T,
    ) -> T {
        let log_odds = |block: &mut Block, out: &mut [Strip]| {
            for (pair, strip) in out.iter_mut().enumerate() {
                let slots = strip.iter_mut().zip(block.rows());
                slots.for_each(|(slot, row)| *slot = self.log_odds(first + row, pair));
            }
        };
        work(match self.swing {
            0.0 => Transitions::Constant(&self.matrix),
            _ => Transitions::Varying(&log_odds),
        })
    }

    /// Runs `test` on each instruction set, in one thread so that the choice reaches all its work.
    pub(crate) fn check(&self, test: impl Fn(Chain<'_>, &Table<'_>) + Sync) {
        self.run(1, |chain, table| {
            estep_logspace::simd::on_each_instruction_set(|| test(chain, table));
        });
    }

    pub(crate) fn run<T: Send>(
        &self,
        threads: usize,
        work: impl FnOnce(Chain<'_>, &Table<'_>) -> T + Send,
    ) -> T {
        let table = Table::from_fn(self.values.len(), self.states(), |t, k| self.log_density(t, k));
        let table = table.unwrap().with_lengths(&self.lengths).unwrap();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        self.with_transitions(0, |transitions| {
            let chain = Chain::new(&self.initial, transitions).unwrap();
            let table = &table;
            pool.install(move || work(chain, table))
        })
    }
}

/// What [`Chain::expect`] showed of the blocks, each number times [`weight`] of its row: the sums of
/// the posteriors of each state, and of any moves and transitions into the rows.
#[derive(Debug, PartialEq)]
pub(crate) struct Shown(pub(crate) [Vec<f64>; 3]);

impl Merge for Shown {
    fn merge(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sums, terms)| sums.merge(terms));
    }
}

/// It differs from row to row, so that a number in the wrong row shows.
pub(crate) fn weight(row: usize) -> f64 {
    (1 + row % 7) as f64
}

pub(crate) fn expect(chain: Chain<'_>, table: &Table<'_>, temperature: f64) -> Expectation<Shown> {
    let states = chain.states();
    let zero = || Shown([states, states * states, states * states].map(|size| vec![0.0; size]));
    let add = |Shown(sums): &mut Shown, block: Posterior<'_>| {
        for (slot, &row) in block.block.rows().iter().enumerate() {
            let is_real = block.states.iter().any(|strip| strip[slot] > 0.0);
            for (sums, strips) in
                sums.iter_mut().zip([block.states, block.moves, block.transitions])
            {
                let terms =
                    strips.iter().filter(|_| is_real).map(|strip| strip[slot] * weight(row));
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
        }
    };
    chain.expect(table, temperature, &zero, &add).unwrap()
}

pub(crate) fn log_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = terms.clone().fold(f64::MIN, f64::max);
    top + terms.map(|term| (term - top).exp()).sum::<f64>().ln()
}

/// The tolerance is relative to each wanted value plus `floor`.
#[track_caller]
pub(crate) fn assert_close(got: &[f64], want: &[f64], [tolerance, floor]: [f64; 2], what: &str) {
    assert_eq!(got.len(), want.len(), "{what}");
    for (at, (got, want)) in got.iter().zip(want).enumerate() {
        let is_close = (got - want).abs() <= tolerance * (want.abs() + floor);
        assert!(is_close, "{what} {at}: {got} is not {want}");
    }
}
