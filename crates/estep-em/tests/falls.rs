//! A wrong M-step must not pass for a converged fit.

use estep_em::{Data, Em, Expectation, Fit, Model, Prior, Result, Stop, check};

/// A unit normal whose M-step moves its mean away from the data.
#[derive(Clone)]
struct Contrary {
    mean: f64,
    step: f64,
}

impl Model for Contrary {
    type Prepared<'a> = Data<'a>;
    type Statistics = ();

    fn prepare<'a>(&self, data: Data<'a>) -> Result<Data<'a>> {
        Ok(data)
    }

    fn e_step(&self, data: &Data, _: f64) -> Result<Expectation<()>> {
        let objective = data.values().iter().map(|x| -0.5 * (x - self.mean).powi(2)).sum();
        Ok(Expectation { objective, observations: data.observations(), statistics: () })
    }

    fn m_step(&self, (): &(), _: Option<&Prior>) -> Result<Self> {
        Ok(Self { mean: self.mean + self.step, ..*self })
    }

    fn parameters(&self) -> usize {
        1
    }
}

fn fit(em: Em, step: f64) -> Fit<Contrary> {
    em.refine(Contrary { mean: 1.0, step }, Data::from_rows(&[-1.0, 1.0], 1).unwrap()).unwrap()
}

#[test]
fn a_rejected_fall_is_recorded_and_is_no_convergence() {
    for step in [1.0, 1e-6, 1e-7] {
        let fit = fit(Em::default(), step);
        assert_eq!((fit.stop, fit.model.mean), (Stop::Stalled, 1.0));
        check::close(fit.largest_fall / (2.0 * step + step * step), 1.0, 1e-6, "fall");
    }
}

#[test]
#[should_panic(expected = "an update falls by 3")]
fn the_check_sees_a_rejected_fall() {
    check::monotone(&fit(Em::default(), 1.0));
}

#[test]
#[should_panic(expected = "an update falls by 3")]
fn the_check_sees_it_when_every_update_is_run() {
    check::monotone(&fit(Em::default().tolerance(0.0).iterations(3), 1.0));
}

#[test]
#[should_panic(expected = "an update falls by")]
fn the_check_sees_a_fall_of_a_hundred_millionth() {
    check::monotone(&fit(Em::default(), 1e-8));
}
