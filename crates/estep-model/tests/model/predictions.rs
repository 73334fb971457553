use estep_em::check::close;
use estep_model::estep_hmm::{Chain, Hmm, Poisson};
use estep_model::estep_mixture::Mixture;
use estep_model::faer::Mat;
use estep_model::{
    AnyFamily, AnyModel, Beliefs, Data, Error, Given, Kind, Model, row_after_row, seeded,
};

use crate::support::Case;

#[track_caller]
fn assert_same(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    found
        .iter()
        .zip(expected)
        .for_each(|(&found, &expected)| close(found, expected, 1e-9, "belief"));
}

#[test]
fn filters_and_samplers_outlive_their_model() {
    for case in Kind::all().map(Case::new).chain(Case::regressions()) {
        // Lags need whole rows at the end.
        let is_whole = |row: usize| case.data().row(row).iter().all(|x| !x.is_nan());
        let end = (50..).find(|&end| (end - case.spec.lags..end).all(is_whole)).unwrap();
        let (model, data) = (case.start(), case.data().slice(0..end).unwrap());
        let future = &case.inputs[..3 * data.input_columns()];
        let (mut filter, mut sampler) = (model.online().into_owned(), model.sampler().into_owned());
        let (filtered, total) = (model.filter(data).unwrap(), model.log_likelihood(data).unwrap());
        let forecast = model.forecast(data, 3, future).unwrap();
        let first = model.sampler().draw(data.input(0), &mut seeded(1)).unwrap().to_vec();
        drop(model);

        let (mut found, mut expected, mut sum) = (Vec::new(), Vec::new(), 0.0);
        for row in 0..data.rows() {
            sum += filter.observe(data.row(row), data.input(row), None).unwrap();
            filter.belief().append(&mut found);
            filtered.append(row, &mut expected);
        }
        assert_same(&found, &expected);
        close(sum, total, 1e-10, "the sum of the rows");
        assert!((filter.forecast(3, future).unwrap().means - forecast.means).norm_max() < 1e-9);
        assert_eq!(sampler.draw(data.input(0), &mut seeded(1)).unwrap(), first);
    }
}

/// So many states that a few thousand rows fill a batch. None can emit in the second column.
fn wide(states: usize) -> AnyFamily {
    let rate = |state: usize, column| if column == 0 { 1.0 + state as f64 } else { 0.0 };
    AnyFamily::new(Poisson::new(Mat::from_fn(states, 2, rate)).unwrap())
}

fn counts(rows: usize) -> Vec<f64> {
    (0..rows).flat_map(|row| [(row * 7 % 30) as f64, 0.0]).collect()
}

#[test]
fn a_stream_gives_the_results_of_the_whole_in_batches() {
    let sticky = Mat::from_fn(30, 30, |i, j| if i == j { 0.71 } else { 0.01 });
    let hmm = Hmm::new(Chain::new(&[1.0 / 30.0; 30], sticky).unwrap(), wide(30)).unwrap();
    let mixture = Mixture::new(&[0.001; 1000], wide(1000)).unwrap();
    for (model, lengths, given) in [
        (AnyModel::from(mixture), vec![5000, 5000], Given::Sequence),
        (hmm.clone().into(), vec![20_000, 10_000, 15_000, 1], Given::Sequence),
        // The first sequence is long enough to be filtered row by row.
        (hmm.into(), vec![280_000, 10], Given::RowsSoFar),
    ] {
        let rows = lengths.iter().sum();
        let mut values = counts(rows);
        let data = Data::from_rows(&values, 2).unwrap().with_lengths(&lengths).unwrap();
        let whole = if given == Given::Sequence { model.smooth(data) } else { model.filter(data) };
        let (whole, mut stream) = (whole.unwrap(), model.stream(data, given).unwrap());
        // The last sequence comes first, as it may in a file.
        let last = rows - lengths[lengths.len() - 1];
        for row in (last..rows).chain(0..last) {
            let (mut found, mut expected) = (Vec::new(), Vec::new());
            stream.append(row, &mut found).unwrap();
            whole.append(row, &mut expected);
            assert_same(&found, &expected);
        }
        assert!(stream.append(rows, &mut Vec::new()).is_err());

        values[2 * rows - 1] = 1.0;
        let data = Data::from_rows(&values, 2).unwrap().with_lengths(&lengths).unwrap();
        assert_eq!(model.stream(data, given).unwrap_err(), Error::Impossible { row: rows - 1 });
    }
}

#[test]
fn paths_drawn_in_batches_are_those_of_the_whole() {
    let (mixture, values) = (Mixture::new(&[0.001; 1000], wide(1000)).unwrap(), counts(9000));
    let data = Data::from_rows(&values, 2).unwrap();
    let whole = mixture.sample_posterior(data, &mut seeded(1)).unwrap();
    let path = AnyModel::from(mixture).sample_posterior(data, &mut seeded(1)).unwrap();
    assert!(path.col(0).iter().map(|&state| state as usize).eq(whole));
}

#[test]
fn the_forecasts_of_all_sequences_are_those_of_each() {
    for case in Kind::all().map(Case::new).chain(Case::regressions()) {
        // Lags need whole rows at the end.
        let is_whole = |row: usize| case.data().row(row).iter().all(|x| !x.is_nan());
        let end = |least| (least..).find(|&end| (end - case.spec.lags..end).all(is_whole)).unwrap();
        let (model, cut) = (case.start(), end(20));
        let lengths = [cut, end(cut + 20) - cut];
        let data = case.data().slice(0..cut + lengths[1]).unwrap().with_lengths(&lengths).unwrap();
        let inputs = |rows: usize| {
            &case.inputs[rows * data.input_columns()..][..rows * data.input_columns()]
        };
        let futures = [(2, inputs(2)), (3, inputs(3))];
        let all = model.forecast_each(data, &futures).unwrap();
        for ((rows, (steps, inputs)), first) in data.sequences().zip(futures).zip([0, 2]) {
            let one = model.forecast(data.slice(rows).unwrap(), steps, inputs).unwrap();
            for (all, one) in [(&all.means, &one.means), (&all.variances, &one.variances)] {
                assert_same(
                    &row_after_row(all.subrows(first, steps)),
                    &row_after_row(one.as_ref()),
                );
            }
        }
        assert!(model.forecast_each(data, &futures[..1]).is_err());
    }
}

#[test]
fn many_paths_and_bare_probabilities_agree_with_the_smoother() {
    let case = Case::new("poisson-hmm".parse().unwrap());
    let (model, data, draws) = (case.start(), case.data().slice(0..300).unwrap(), 4001);
    let Ok(Beliefs::Discrete { probabilities, .. }) = model.smooth(data) else { panic!() };
    assert_eq!(
        model.state_means(data, Given::Sequence).unwrap(),
        row_after_row(probabilities.as_ref())
    );
    // So many draws come in two batches.
    let batches =
        Vec::from_iter(model.sample_posteriors(data, draws, &mut seeded(1)).map(Result::unwrap));
    let paths = batches.concat();
    assert_eq!((batches.len(), paths.len()), (2, draws * 300));
    for row in 0..300 {
        let first = paths.chunks(300).filter(|path| path[row] == 0.0).count();
        close(first as f64 / draws as f64, probabilities[(row, 0)], 0.04, "share of state 0");
    }
}
