//! Choosing among shapes of model, without a long search for those that cannot win.

use crate::tuning::TRIAL_TOLERANCE;
use crate::{Em, Fit, Search, Stop};

impl Em {
    /// The options for a shape that may not win: a loose tolerance, and no thorough search.
    pub fn brief(&self) -> Self {
        let tolerance =
            if self.tolerance > 0.0 { self.tolerance.max(TRIAL_TOLERANCE) } else { 0.0 };
        Self { tolerance, ..self.clone().search(self.search != Search::None) }
    }

    /// The same options with no more than this many updates in a run.
    pub fn at_most(self, iterations: usize) -> Self {
        Self { iterations: self.iterations.min(iterations), ..self }
    }

    /// The fits of `count` shapes, to be compared by [`Fit::corrected_bic`]. `fit` is given the number
    /// of a shape and the options to use, and returns `None` to leave that shape out.
    ///
    /// Each shape gets a [brief](Self::brief) search. The best is then
    /// fitted with these options in full, and so is each that is within chance of it: a nat for each
    /// parameter by which it differs from the shape that is nearest in size. After an interrupted
    /// fit no other begins.
    pub fn select<M, E>(
        &self,
        count: usize,
        mut fit: impl FnMut(usize, &Self) -> Result<Option<Fit<M>>, E>,
    ) -> Result<Vec<Option<Fit<M>>>, E> {
        let interrupted = |fit: &Fit<M>| fit.stop == Stop::Interrupted;
        let brief = self.brief();
        let mut fits = Vec::new();
        for shape in 0..count {
            fits.push(fit(shape, &brief)?);
            if fits[shape].as_ref().is_some_and(interrupted) {
                return Ok(fits);
            }
        }

        let mut waiting: Vec<(usize, f64, usize)> = (fits.iter().enumerate())
            .filter_map(|(shape, fit)| {
                fit.as_ref().map(|fit| (shape, fit.corrected_bic(), fit.parameters))
            })
            .collect();
        waiting.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut best = f64::INFINITY;
        for &(shape, bic, parameters) in &waiting {
            let steps = waiting.iter().map(|other| other.2.abs_diff(parameters));
            let chance = steps.filter(|&step| step > 0).min().unwrap_or(0) as f64;
            if bic - 2.0 * chance > best {
                continue;
            }
            let Some(full) = fit(shape, self)? else { continue };
            if interrupted(&full) {
                fits[shape].iter_mut().for_each(|brief| brief.stop = Stop::Interrupted);
                break;
            }
            best = best.min(full.corrected_bic());
            fits[shape] = Some(full);
        }
        Ok(fits)
    }
}
