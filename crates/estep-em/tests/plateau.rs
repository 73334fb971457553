//! A model without moves depends on its starts, so the first of them must get across a plateau.

use estep_em::{Data, Effort, Em, Expectation, Model, Prior, Problem, Random, Result, Start};

/// Most starts lie at an optimum of −10. One creeps up from −20, and after ten updates jumps to 0.
#[derive(Clone)]
struct Slope {
    is_slow: bool,
    updates: u32,
}

impl Model for Slope {
    type Prepared<'a> = ();
    type Statistics = ();

    fn prepare(&self, _: Data<'_>) -> Result<()> {
        Ok(())
    }

    fn e_step(&self, (): &(), _: f64) -> Result<Expectation<()>> {
        let objective = match self.updates {
            _ if !self.is_slow => -10.0,
            ..10 => -20.0 + 1e-3 * f64::from(self.updates),
            _ => 0.0,
        };
        Ok(Expectation { objective, observations: 2.0, statistics: () })
    }

    fn m_step(&self, (): &(), _: Option<&Prior>) -> Result<Self> {
        Ok(Self { updates: self.updates + 1, ..*self })
    }

    fn parameters(&self) -> usize {
        1
    }
}

impl Start for Slope {
    fn window(&self) -> usize {
        1
    }

    fn effort(&self, _: Data<'_>) -> Effort {
        Effort { per_row: 1.0, per_update: 1.0, chance: 1.0, patience: 5 }
    }

    fn draw(&self, _: &Problem<Self>, index: usize, _: &mut Random) -> Result<Self> {
        Ok(Self { is_slow: index == 4, updates: 0 })
    }
}

#[test]
fn an_early_start_is_not_given_up_on_a_plateau() {
    let data = Data::from_rows(&[-1.0, 1.0], 1).unwrap();
    let fit = Em::default().fit(&Slope { is_slow: false, updates: 0 }, data).unwrap();
    assert_eq!(fit.log_likelihood, 0.0);
}
