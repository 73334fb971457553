//! [`AnyModel`] as the search sees it, so that a [`Source`](crate::Source) can serve every kind.

use estep_em::{Effort, Interest, Moves, Problem, Start};

use crate::em::{Ready, each_with, foreign_data};
use crate::model::each;
use crate::{AnyModel, Data, Prepared, Random, Result};

impl Start for AnyModel {
    fn window(&self) -> usize {
        each!(self, model => model.window())
    }

    fn effort(&self, data: Data<'_>) -> Effort {
        each!(self, model => model.effort(data))
    }

    fn draw(&self, problem: &Problem<Self>, index: usize, random: &mut Random) -> Result<Self> {
        each_with!(self, problem.prepared, (model, ready) => {
            model.draw(&problem.for_inner(ready), index, random).map(Self::from)
        })
    }

    fn moves(&self, problem: &Problem<Self>, random: &mut Random) -> Result<Moves<Self>> {
        each_with!(self, problem.prepared, (model, ready) => {
            let Moves { starts, settled } = model.moves(&problem.for_inner(ready), random)?;
            Ok(Moves { starts: starts.into_iter().map(Self::from).collect(), settled })
        })
    }

    fn interest(&self, data: Data<'_>, prepared: &Prepared<'_>) -> Result<Vec<Interest>> {
        each_with!(self, prepared, (model, ready) => model.interest(data, ready))
    }
}
