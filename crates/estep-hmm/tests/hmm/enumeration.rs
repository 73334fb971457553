//! Short sequences against a sum over every path.

use estep_em::check::close;
use estep_hmm::faer::{Mat, MatRef};
use estep_hmm::{Chain, Data, Em, Error, Model, seeded};

use crate::support::*;

/// Every path with its ln p(x, s).
fn paths(chain: &Chain, table: MatRef<'_, f64>) -> Vec<(Vec<usize>, f64)> {
    let (rows, states) = table.shape();
    let path =
        |code: usize| (0..rows).map(|t| code / states.pow(t as u32) % states).collect::<Vec<_>>();
    let log_joint = |path: &[usize]| {
        let steps: f64 =
            path.windows(2).map(|pair| chain.transitions()[(pair[0], pair[1])].ln()).sum();
        chain.initial()[path[0]].ln()
            + steps
            + path.iter().enumerate().map(|(t, &s)| table[(t, s)]).sum::<f64>()
    };
    (0..states.pow(rows as u32))
        .map(path)
        .map(|path| (log_joint(&path), path))
        .map(|(log, path)| (path, log))
        .collect()
}

/// E[value(path)] under the posterior at a temperature.
fn mean(paths: &[(Vec<usize>, f64)], temperature: f64, value: impl Fn(&[usize]) -> f64) -> f64 {
    let total = log_sum(paths.iter().map(|path| path.1 / temperature));
    paths.iter().map(|(path, log)| (log / temperature - total).exp() * value(path)).sum()
}

const VALUES: [f64; 6] = [0.3, 1.9, f64::NAN, 0.8, 3.5, 2.2];

#[test]
fn inference_agrees_with_every_path() {
    on_each_instruction_set(|| {
        for (states, shape) in
            [(1, sticky as fn(_, _) -> _), (2, sticky), (3, left_to_right), (5, sticky)]
        {
            let model = normals(chain(states, &mut seeded(1), shape), 1.0);
            let (data, table) = (Data::from_rows(&VALUES, 1).unwrap(), table(&model, &VALUES));
            let all = paths(model.chain(), table.as_ref());
            let smoothed =
                Mat::from_fn(6, states, |t, k| mean(&all, 1.0, |path| f64::from(path[t] == k)));
            let filtered = Mat::from_fn(6, states, |t, k| {
                mean(&paths(model.chain(), table.get(..t + 1, ..)), 1.0, |path| {
                    f64::from(path[t] == k)
                })
            });
            let best = &all.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0;
            let total = log_sum(all.iter().map(|path| path.1));

            close(model.log_likelihood(data).unwrap(), total, 1e-13, "log-likelihood");
            assert_near(&model.smooth(data).unwrap(), &smoothed, 1e-13, "smoother");
            assert_near(&model.filter(data).unwrap(), &filtered, 1e-13, "filter");
            assert_eq!(&model.viterbi(data).unwrap(), best);

            let (chain, table) = (model.chain(), table.as_ref());
            close(chain.log_likelihood(table).unwrap(), total, 1e-13, "log-likelihood of a table");
            assert_near(&chain.smooth(table).unwrap(), &smoothed, 1e-13, "smoother of a table");
            assert_near(&chain.filter(table).unwrap(), &filtered, 1e-13, "filter of a table");
            assert_eq!(&chain.viterbi(table).unwrap(), best);
        }
    });
}

#[test]
fn an_update_at_any_temperature_agrees_with_every_path() {
    let model = normals(chain(3, &mut seeded(2), sticky), 1.5);
    let model = estep_hmm::Hmm::new(
        model.chain().clone(),
        model.family().clone().fix(estep_hmm::GaussianField::Covariances),
    )
    .unwrap();
    let all = paths(model.chain(), table(&model, &VALUES).as_ref());
    for temperature in [0.0, 0.3, 1.0, 2.5] {
        let fit = Em::textbook(1)
            .temperature(temperature)
            .refine(model.clone(), Data::from_rows(&VALUES, 1).unwrap())
            .unwrap();
        let soft = f64::max(temperature, 1e-5);
        close(
            fit.trace[0],
            soft * log_sum(all.iter().map(|path| path.1 / soft)),
            1e-12,
            "objective",
        );
        let count = |i, j| {
            mean(&all, soft, |path| path.windows(2).filter(|pair| pair == &[i, j]).count() as f64)
        };
        for i in 0..3 {
            close(
                fit.model.chain().initial()[i],
                mean(&all, soft, |path| f64::from(path[0] == i)),
                1e-9,
                "initial",
            );
            let left: f64 = (0..3).map(|j| count(i, j)).sum();
            for j in 0..3 {
                let want = if left > 0.0 {
                    count(i, j) / left
                } else {
                    model.chain().transitions()[(i, j)]
                };
                close(fit.model.chain().transitions()[(i, j)], want, 1e-9, "transition");
            }
        }
    }
}

#[test]
fn sampled_paths_have_their_posterior_probabilities() {
    let model = normals(chain(2, &mut seeded(3), sticky), 1.0);
    let values = &VALUES[..4];
    let all = paths(model.chain(), table(&model, values).as_ref());
    let mut random = seeded(4);
    let data = Data::from_rows(values, 1).unwrap();
    let draws: Vec<_> =
        (0..20_000).map(|_| model.sample_posterior(data, &mut random).unwrap()).collect();
    for (path, _) in &all {
        let share = draws.iter().filter(|draw| *draw == path).count() as f64 / 20_000.0;
        close(share, mean(&all, 1.0, |other| f64::from(other == path)), 0.012, "share of a path");
    }
}

#[test]
fn a_forecast_is_the_posterior_of_missing_rows() {
    let model = normals(chain(3, &mut seeded(5), sticky), 2.0);
    let extended = [&VALUES[..4], &[f64::NAN; 2]].concat();
    let all = paths(model.chain(), table(&model, &extended).as_ref());
    let forecast = model.forecast(Data::from_rows(&VALUES[..4], 1).unwrap(), 2).unwrap();
    for step in 0..2 {
        let level = |path: &[usize]| 2.0 * path[4 + step] as f64;
        let centre = mean(&all, 1.0, level);
        close(forecast.means[(step, 0)], centre, 1e-12, "mean");
        close(
            forecast.variances[(step, 0)],
            1.0 + mean(&all, 1.0, |path| (level(path) - centre).powi(2)),
            1e-12,
            "variance",
        );
    }
}

#[test]
fn an_impossible_table_names_its_first_row() {
    let chain = Chain::new(&[1.0, 0.0], Mat::identity(2, 2)).unwrap();
    for rows in [10, 5000] {
        let table = Mat::from_fn(rows, 2, |row, state| {
            if row >= rows - 3 && state == 0 { f64::NEG_INFINITY } else { -1.0 }
        });
        let error = Error::Impossible { row: rows - 3 };
        assert_eq!(chain.log_likelihood(table.as_ref()).unwrap_err(), error);
        assert_eq!(chain.smooth(table.as_ref()).unwrap_err(), error);
        assert_eq!(chain.filter(table.as_ref()).unwrap_err(), error);
        assert_eq!(chain.viterbi(table.as_ref()).unwrap_err(), error);
    }
}
