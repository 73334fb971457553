//! The memory that a thread reuses from one task to the next.

use estep_logspace::strip::Strip;

use crate::model::Lgssm;
use crate::model::reduction::Reduction;
use crate::schedule::piece::{COMPLETE, Group};

/// The working storage of a task.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scratch {
    pub(crate) buffer: Vec<Strip>,
    pub(crate) reduction: Reduction,
}

impl Scratch {
    /// The reduction of a group, one of whose rows is `row`.
    pub(crate) fn reduction<'a>(
        &'a mut self,
        model: &'a Lgssm,
        group: &Group,
        row: &[f64],
    ) -> (&'a Reduction, &'a mut Vec<Strip>) {
        if group.pattern == COMPLETE {
            return (&model.reduction, &mut self.buffer);
        }
        self.reduction.select(
            &model.system,
            model.reduction.exact(),
            |i| !row[i].is_nan(),
            &mut self.buffer,
        );
        (&self.reduction, &mut self.buffer)
    }
}
