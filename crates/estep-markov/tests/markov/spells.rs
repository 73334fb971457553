//! Spells with durations, against a sum over every segmentation and against ordinary chains.

use estep_markov::{Chain, Duration, Error, Filter, SpellCounts, Table, Transitions};
use rand::RngExt;

use crate::support::*;

const EXACT: [f64; 2] = [1e-11, 1.0];

/// ln p(d) up to the `longest` d, from the formula with its gamma functions written as a product.
fn log_probabilities([mean, shape]: [f64; 2], longest: usize) -> Vec<f64> {
    let (excess, mut ways) = (mean - 1.0, 0.0);
    let log = |extra: f64| {
        let failures = if extra > 0.0 { extra * (excess / (excess + shape)).ln() } else { 0.0 };
        let log = ways - shape * (excess / shape).ln_1p() + failures;
        ways += ((shape + extra) / (extra + 1.0)).ln();
        log
    };
    (0..longest).map(|extra| extra as f64).map(log).collect()
}

/// A [`Case`] whose matrix leads from spell to spell.
struct Semi {
    case: Case,
    laws: Vec<[f64; 2]>,
    /// For each state, ln p(d) and ln P(length ≥ d), from d = 1 on.
    logs: Vec<Vec<[f64; 2]>>,
}

impl Semi {
    fn new(case: Case, laws: &[[f64; 2]]) -> Self {
        let logs = |&law: &[f64; 2]| {
            let logs = log_probabilities(law, case.values.len() + 2000);
            let with_tail = |tail: &mut f64, &log: &f64| {
                *tail = log_sum([*tail, log].into_iter());
                Some([log, *tail])
            };
            let mut logs = Vec::from_iter(logs.iter().rev().scan(f64::NEG_INFINITY, with_tail));
            logs.reverse();
            logs
        };
        Self { laws: laws.to_vec(), logs: laws.iter().map(logs).collect(), case }
    }

    /// The state and the length of each spell of a path through the first rows, with whether it is the
    /// first of its sequence and whether it is cut short.
    fn spells(&self, path: &[usize]) -> Vec<(usize, usize, bool, bool)> {
        let mut found = Vec::new();
        for rows in self.case.sequences().filter(|rows| rows.start < path.len()) {
            let spells =
                Vec::from_iter(path[rows.start..rows.end.min(path.len())].chunk_by(|a, b| a == b));
            let each = spells.iter().enumerate();
            found.extend(
                each.map(|(at, spell)| (spell[0], spell.len(), at == 0, at + 1 == spells.len())),
            );
        }
        found
    }

    fn log_joint(&self, path: &[usize]) -> f64 {
        let (mut total, mut before) = (0.0, 0);
        for (state, length, is_first, is_cut) in self.spells(path) {
            total += self.case.log_move(0, (!is_first).then_some(before), state);
            total += self.logs[state][length - 1][usize::from(is_cut)];
            before = state;
        }
        total + path.iter().enumerate().map(|(row, &k)| self.case.log_density(row, k)).sum::<f64>()
    }

    fn paths(&self, rows: usize) -> Vec<(Vec<usize>, f64)> {
        let states = self.case.states();
        let path =
            |code: usize| Vec::from_iter((0..rows).map(|t| code / states.pow(t as u32) % states));
        (0..states.pow(rows as u32))
            .map(path)
            .map(|path| (path.clone(), self.log_joint(&path)))
            .collect()
    }

    /// The log-likelihood of one sequence, by `combine` over every start of every spell.
    fn over_all_starts(&self, combine: fn(&[f64]) -> f64) -> f64 {
        let (rows, states) = (self.case.values.len(), self.case.states());
        let mut entering = vec![Vec::from_iter(self.case.initial.iter().map(|p| p.ln()))];
        for end in 1..=rows {
            let ending = |state: usize| {
                let mut emitted = 0.0;
                combine(&Vec::from_iter((0..end).rev().map(|first| {
                    emitted += self.case.log_density(first, state);
                    entering[first][state]
                        + emitted
                        + self.logs[state][end - first - 1][usize::from(end == rows)]
                })))
            };
            let ended = Vec::from_iter((0..states).map(ending));
            let into = |to| {
                Vec::from_iter((0..states).map(|k| ended[k] + self.case.log_move(0, Some(k), to)))
            };
            entering.push(if end == rows {
                ended.clone()
            } else {
                (0..states).map(|to| combine(&into(to))).collect()
            });
        }
        combine(&entering[rows])
    }

    fn check(&self, test: impl Fn(Chain<'_>, &Table<'_>) + Sync) {
        let durations =
            Vec::from_iter(self.laws.iter().map(|law| Duration::new(law[0], law[1]).unwrap()));
        let transitions = Transitions::Spells { matrix: &self.case.matrix, durations: &durations };
        self.case
            .check(|_, table| test(Chain::new(&self.case.initial, transitions).unwrap(), table));
    }
}

fn any_other(i: usize, j: usize) -> f64 {
    f64::from(i != j)
}

fn cycle(i: usize, j: usize) -> f64 {
    f64::from((i + 1) % 3 == j)
}

/// States that overlap, and states so far apart that rows are taken in logarithms.
fn short_cases() -> Vec<Semi> {
    let (values, mut cases) = ([0.3, 1.9, f64::NAN, 0.8, 2.5, 2.2, 0.1], Vec::new());
    let laws = [[2.5, 4.0], [3.0, 0.4], [1.0, 1.0]];
    for (states, shape) in [(2, any_other as fn(_, _) -> _), (3, any_other), (3, cycle)] {
        for (gap, lengths) in [(1.0, &[7][..]), (1.0, &[3, 1, 3]), (50.0, &[7]), (50.0, &[5, 2])] {
            let case = Case::new(states, shape, gap).on(&values.map(|value| value * gap), lengths);
            cases.push(Semi::new(case, &laws[..states]));
        }
    }
    cases
}

/// Each path with its posterior probability, and the log-likelihood.
fn posterior(mut paths: Vec<(Vec<usize>, f64)>) -> (Vec<(Vec<usize>, f64)>, f64) {
    let total = log_sum(paths.iter().map(|path| path.1));
    paths.iter_mut().for_each(|path| path.1 = (path.1 - total).exp());
    (paths, total)
}

fn marginal(paths: &[(Vec<usize>, f64)], row: usize, states: usize) -> Vec<f64> {
    let of = |state| paths.iter().filter(|path| path.0[row] == state).map(|path| path.1).sum();
    (0..states).map(of).collect()
}

#[test]
fn smoothing_counts_and_viterbi_agree_with_every_segmentation() {
    for (semi, temperature) in short_cases().iter().flat_map(|semi| [(semi, 1.0), (semi, 0.0)]) {
        let (states, mut all) = (semi.case.states(), semi.paths(7));
        let best = all.iter().map(|path| path.1).fold(f64::MIN, f64::max);
        all.retain(|path| temperature > 0.0 || path.1 == best);
        let (all, total) = posterior(all);
        let (mut initial, mut moves) = (vec![0.0; states], vec![0.0; states * states]);
        let mut lengths = vec![0.0; states * 14];
        for (path, p) in &all {
            let mut before = 0;
            for (state, length, is_first, is_cut) in semi.spells(path) {
                *if is_first {
                    &mut initial[state]
                } else {
                    &mut moves[before * states + state]
                } += p;
                lengths[state * 14 + 2 * (length - 1) + usize::from(is_cut)] += p;
                before = state;
            }
        }
        let smoothed = Vec::from_iter((0..7).flat_map(|row| marginal(&all, row, states)));
        semi.check(|chain, table| {
            let (found, path) = (expect(chain, table, temperature), chain.viterbi(table).unwrap());
            let objectives = [found.objective, chain.objective(table, temperature).unwrap()];
            assert_close(&objectives, &[total; 2], EXACT, "objective");
            assert_close(
                &[path.log_joint, semi.log_joint(&path.states)],
                &[best; 2],
                EXACT,
                "path",
            );
            assert_close(&found.initial, &initial, EXACT, "first states");
            assert_close(&found.transitions, &moves, EXACT, "transitions");
            let padded = |spells: &SpellCounts| {
                Vec::from_iter(spells.by_length.concat().into_iter().chain([0.0; 14]).take(14))
            };
            assert_close(
                &Vec::from_iter(found.spells.iter().flat_map(padded)),
                &lengths,
                EXACT,
                "spells",
            );
            if temperature > 0.0 {
                assert_close(
                    &chain.smooth(table).unwrap().into_vec(),
                    &smoothed,
                    EXACT,
                    "smoother",
                );
            }
        });
    }
}

#[test]
fn filters_and_sampled_paths_agree_with_every_segmentation() {
    const DRAWS: usize = 10_000;
    for semi in short_cases() {
        let (states, so_far) =
            (semi.case.states(), Vec::from_iter((0..=7).map(|t| posterior(semi.paths(t)))));
        let filtered = Vec::from_iter((0..7).map(|row| marginal(&so_far[row + 1].0, row, states)));
        semi.check(|chain, table| {
            assert_close(
                &chain.filter(table).unwrap().into_vec(),
                &filtered.concat(),
                EXACT,
                "filter",
            );
            let mut online = Filter::new(chain);
            for row in 0..semi.case.lengths[0] {
                assert_eq!(
                    online.observe(&[f64::NEG_INFINITY; 3][..states]),
                    Err(Error::Impossible { row })
                );
                let densities = Vec::from_iter((0..states).map(|k| semi.case.log_density(row, k)));
                let gain = so_far[row + 1].1 - so_far[row].1;
                assert_close(&[online.observe(&densities).unwrap()], &[gain], EXACT, "density");
                assert_close(online.belief(), &filtered[row], EXACT, "belief");
            }
            let (mut random, mut shares) = (seeded(4), vec![0.0; so_far[7].0.len()]);
            for path in chain.sample_paths(table, DRAWS, &mut || random.random()).unwrap().chunks(7)
            {
                shares[path.iter().rev().fold(0, |code, state| code * states + state)] +=
                    1.0 / DRAWS as f64;
            }
            assert_close(
                &shares,
                &Vec::from_iter(so_far[7].0.iter().map(|path| path.1)),
                [0.02, 1.0],
                "share",
            );
        });
    }
}

#[test]
fn dropping_old_ages_loses_nothing_even_where_the_law_is_wrong() {
    for (laws, gap) in [
        ([[20.0, 8.0], [6.0, 0.5], [12.0, 1e6]], 0.3),
        ([[20.0, 8.0], [6.0, 0.5], [12.0, 1e6]], 4.0),
        ([[90.0, 1e9], [1.5, 30.0], [3.0, 0.05]], 8.0),
    ] {
        for shape in [any_other, cycle] {
            // Spells of about 25 rows, whatever the laws say.
            let lasting = Case::new(3, |i, j| if i == j { 50.0 } else { 1.0 }, gap).sampled(&[900]);
            let semi = Semi::new(Case::new(3, shape, gap).on(&lasting.values, &[900]), &laws);
            let total = semi.over_all_starts(|terms| log_sum(terms.iter().copied()));
            let best = semi.over_all_starts(|terms| terms.iter().copied().fold(f64::MIN, f64::max));
            semi.check(|chain, table| {
                let (counts, path) = (chain.counts(table).unwrap(), chain.viterbi(table).unwrap());
                assert_close(
                    &[counts.objective, path.log_joint],
                    &[total, best],
                    [1e-11, 900.0],
                    "total",
                );
                assert_close(&[semi.log_joint(&path.states)], &[best], EXACT, "path");
                // Every row is in one spell.
                let lengths = counts.spells.iter().flat_map(|spells| (1..).zip(&spells.by_length));
                let rows = lengths.map(|(length, [ended, cut])| f64::from(length) * (ended + cut));
                assert_close(&[rows.sum()], &[900.0], [1e-10, 0.0], "rows");
            });
        }
    }
}

/// Two spells of over 2000 rows, of which the second is cut short, where the laws expect 20. The row before
/// each may belong to either state.
#[test]
fn spells_far_beyond_the_cut_go_on_as_one_and_keep_their_likelihood() {
    let spell = |length| [vec![15.0; 9], vec![7.5], vec![0.0; length]].concat();
    let values = [spell(2100), spell(2300)].concat();
    for (shape, tolerance) in [(1.0, 1e-13), (0.5, 1e-9), (6.0, 1e-9)] {
        let case = Case::new(2, any_other, 15.0).on(&values, &[values.len()]);
        let semi = Semi::new(case, &[[20.0, shape], [10.0, 3.0]]);
        let total = semi.over_all_starts(|terms| log_sum(terms.iter().copied()));
        let best = semi.over_all_starts(|terms| terms.iter().copied().fold(f64::MIN, f64::max));
        semi.check(|chain, table| {
            let (counts, path) = (chain.counts(table).unwrap(), chain.viterbi(table).unwrap());
            let per_row = [counts.objective - total, path.log_joint - best].map(|x| x / 4420.0);
            assert_close(&per_row, &[0.0; 2], [tolerance, 1.0], "error");

            // The posterior of each doubtful row is the part of a row that it adds to its spell.
            let smoothed = chain.smooth(table).unwrap();
            let doubtful = [smoothed[(9, 0)], smoothed[(2119, 0)]];
            assert!(doubtful.iter().all(|p| (0.2..0.9).contains(p)), "{doubtful:?}");
            assert!((10..2110).chain(2120..4420).all(|row| smoothed[(row, 0)] > 1.0 - 1e-12));
            let lengths = &counts.spells[0].by_length;
            assert_close(&[lengths[2100][0], lengths[2300][1]], &doubtful, [1e-6, 0.0], "length");
            assert_close(&counts.transitions, &[0.0, 1.0, 2.0, 0.0], EXACT, "moves");

            let mut random = seeded(4);
            let paths = chain.sample_paths(table, 1000, &mut || random.random()).unwrap();
            let share = |row| paths.chunks(4420).filter(|path| path[row] == 0).count() as f64 / 1e3;
            let wanted = [0.0, doubtful[0], 1.0, doubtful[1]];
            assert_close(&[8, 9, 10, 2119].map(share), &wanted, [0.06, 1.0], "share");

            let (mut online, mut sum) = (Filter::new(chain), 0.0);
            for row in 0..values.len() {
                sum += online.observe(&[0, 1].map(|k| semi.case.log_density(row, k))).unwrap();
            }
            assert_close(&[sum], &[counts.objective], EXACT, "online");
        });
    }
}

#[test]
fn shapes_of_one_give_the_ordinary_chain() {
    for (states, gap) in [(2, 0.2), (5, 1.5), (9, 30.0)] {
        let plain =
            Case::new(states, |i, j| if i == j { 60.0 } else { 1.0 }, gap).sampled(&[5000, 1, 700]);
        let stay = |state: usize| plain.matrix[state * (states + 1)];
        let mut case = plain.clone();
        for (at, p) in case.matrix.iter_mut().enumerate() {
            *p = if at % (states + 1) == 0 { 0.0 } else { *p / (1.0 - stay(at / states)) };
        }
        let results = |chain: Chain<'_>, table: &Table<'_>| {
            let totals =
                [chain.log_likelihood(table).unwrap(), chain.viterbi(table).unwrap().log_joint];
            let tables = [chain.smooth(table), chain.filter(table), chain.last_states(table)];
            [totals.to_vec(), tables.map(|table| table.unwrap().into_vec()).concat()].concat()
        };
        let (wanted, laws) = (
            plain.run(1, results),
            Vec::from_iter((0..states).map(|k| [1.0 / (1.0 - stay(k)), 1.0])),
        );
        Semi { case, laws, logs: Vec::new() }.check(|chain, table| {
            assert_close(&results(chain, table), &wanted, [1e-10, 1.0], "result");
            let ahead = chain.endings_ahead(table, &|sequence| sequence).unwrap();
            assert_close(
                &ahead[2],
                &Vec::from_iter((0..2 * states).map(|k| 1.0 - stay(k % states))),
                EXACT,
                "end",
            );
        });
    }
}

#[test]
fn bad_spells_are_refused() {
    let message = |matrix: &[f64], durations: &[Duration]| {
        Chain::new(&[0.5, 0.5], Transitions::Spells { matrix, durations }).unwrap_err().to_string()
    };
    let laws = [Duration::new(3.0, 2.0).unwrap(); 2];
    assert!(message(&[0.0, 1.0, 0.5, 0.5], &laws).ends_with("must be 0, but in row 1 it is not"));
    assert!(message(&[0.0, 1.0, 1.0, 0.0], &laws[..1]).ends_with("1 values for 2 states"));
    for (mean, shape) in [(0.5, 1.0), (f64::NAN, 1.0), (2.0, 0.0), (2.0, f64::INFINITY)] {
        assert!(Duration::new(mean, shape).is_err());
    }
    short_cases()[0].check(|chain, table| assert!(chain.objective(table, 0.5).is_err()));
}
