//! Bad input is refused with its cause and its place.

use estep_markov::{Block, Chain, Error, Filter, Result, Strip, Table, Transitions};

const STAY: Transitions = Transitions::Constant(&[1.0, 0.0, 0.0, 1.0]);

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, message: &str) {
    assert_eq!(result.unwrap_err().to_string(), message);
}

/// The error of each kind of inference.
fn errors(chain: Chain<'_>, table: &Table<'_>) -> Vec<Error> {
    vec![
        chain.log_likelihood(table).unwrap_err(),
        chain.objective(table, 0.5).unwrap_err(),
        chain.smooth(table).unwrap_err(),
        chain.filter(table).unwrap_err(),
        chain.last_states(table).unwrap_err(),
        chain.viterbi(table).unwrap_err(),
        chain.sample_paths(table, 1, &mut || 0.5).unwrap_err(),
    ]
}

#[test]
fn impossible_data_name_their_first_row() {
    let stay = |_: &mut Block, out: &mut [Strip]| {
        let log_odds = [0.0, f64::NEG_INFINITY, f64::NEG_INFINITY, 0.0];
        out.iter_mut().zip(log_odds).for_each(|(strip, log)| strip.fill(log));
    };
    for (transitions, rows) in
        [STAY, Transitions::Varying(&stay)].into_iter().flat_map(|t| [(t, 10), (t, 5000)])
    {
        let entry =
            |row, state| if row >= rows - 3 && state == 0 { f64::NEG_INFINITY } else { -1.0 };
        let table = Table::from_fn(rows, 2, entry).unwrap();
        for error in errors(Chain::new(&[1.0, 0.0], transitions).unwrap(), &table) {
            assert_eq!(error, Error::Impossible { row: rows - 3 });
        }
    }
}

#[test]
fn log_odds_that_are_not_numbers_name_their_row() {
    for (bad, rows) in [(f64::NAN, 10), (f64::NAN, 5000), (f64::INFINITY, 5000)] {
        let log_odds = |block: &mut Block, out: &mut [Strip]| {
            out.fill(Strip::default());
            for (slot, _) in block.rows().iter().enumerate().filter(|(_, row)| **row == 7) {
                out[1][slot] = bad;
            }
        };
        let chain = Chain::new(&[0.5, 0.5], Transitions::Varying(&log_odds)).unwrap();
        for error in errors(chain, &Table::from_fn(rows, 2, |_, _| -1.0).unwrap()) {
            let message = "transitions: the log-odds of a move into row 7 are NaN or +∞";
            assert_eq!(error.to_string(), message);
        }
    }
}

#[test]
fn bad_chains_and_tables_are_refused() {
    assert_refused(Chain::new(&[], STAY), "initial: the values sum to 0, not 1");
    assert_refused(Chain::new(&[1.5, -0.5], STAY), "initial: the value -0.5 is not a probability");
    assert_refused(Chain::new(&[1.0], STAY), "transitions: there are 4 values, not 1 by 1");
    assert_refused(
        Chain::new(&[0.5, 0.5], Transitions::Constant(&[0.5, 0.5, 0.5, 0.25])),
        "transitions: in row 1, the values sum to 0.75, not 1",
    );
    assert_refused(Table::new(&[0.0; 3], 2), "3 values do not fill rows of 2");
    assert_refused(Table::new(&[], 2), "sequence 0 cannot have 0 rows");
    assert_refused(Table::new(&[0.0, f64::NAN], 1), "row 1, column 0: NaN is not a log-density");
    let table = || Table::new(&[0.0; 6], 3).unwrap();
    assert_refused(table().with_lengths(&[1, 2]), "the lengths sum to 3, not to the 2 rows");
    let chain = Chain::new(&[0.5, 0.5], STAY).unwrap();
    assert_refused(chain.smooth(&table()), "a row has 3 log-densities, but the chain has 2 states");
    let table = Table::new(&[0.0; 6], 2).unwrap();
    assert_refused(chain.objective(&table, -1.0), "temperature: it must be finite, and at least 0");
    assert!(chain.sample_paths(&table, usize::MAX, &mut || 0.5).is_err());
}

#[test]
fn the_online_filter_survives_errors() {
    let mut filter = Filter::new(Chain::new(&[0.25, 0.75], STAY).unwrap());
    assert_eq!(filter.observe(&[0.0, f64::NEG_INFINITY]), Ok(0.25f64.ln()));
    assert_eq!(filter.observe(&[f64::NEG_INFINITY, 0.0]), Err(Error::Impossible { row: 1 }));
    assert_refused(filter.observe(&[0.0, f64::NAN]), "row 1, column 1: NaN is not a log-density");
    assert!(filter.observe(&[0.0]).is_err());
    assert!(filter.observe_with(Transitions::Varying(&|_, _| ()), &[0.0; 2]).is_err());
    assert_eq!((filter.observe(&[-2.0, 0.0]), filter.belief()), (Ok(-2.0), &[1.0, 0.0][..]));
}
