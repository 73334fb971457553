//! Which structure of the covariances is best for each K, without a search for each.
//!
//! A search finds a way to share the rows among the states, and most structures like the same one.
//! So one structure is searched, and its fit is handed to the others as a start. A structure gets a
//! search of its own if it then leads its row, or comes within chance of the best of all the rows.

use std::time::Instant;

use super::is_about_one_shape;
use crate::{AnyModel, Covariance, Dataset, Described, Em, Error, Fit, Result, Spec, Stop};

/// The updates after which a structure that was handed a start is judged.
const FIRST_UPDATES: usize = 3;
/// It goes on if it would come within chance of the leader in this many more at its latest pace.
const HORIZON: f64 = 20.0;

/// One row of a selection: shapes that differ only in their structure.
pub(super) struct Row {
    entrants: Vec<Entrant>,
    /// Why a search failed, if one did.
    pub(super) error: Option<Error>,
    pub(super) seconds: f64,
}

struct Entrant {
    spec: Spec,
    fit: Option<Fit<AnyModel>>,
    is_searched: bool,
}

impl Entrant {
    fn bic(&self) -> f64 {
        self.fit.as_ref().map_or(f64::INFINITY, Fit::corrected_bic)
    }

    /// The BIC that a search might reach.
    fn hope(&self) -> f64 {
        self.bic() - self.fit.as_ref().map_or(0.0, chance)
    }
}

/// What a search might take off the BIC of a fit: half a nat for each parameter of one state.
fn chance(fit: &Fit<AnyModel>) -> f64 {
    fit.score().parameters as f64 / fit.model.states() as f64
}

impl Row {
    /// The rows of these shapes, in order. Of structures that are the same model, the first stays.
    /// One that is beyond the limits is dropped, unless all of its row are.
    pub(super) fn all(specs: Vec<Spec>, dataset: &Dataset<'_>) -> Result<Vec<Self>> {
        let mut rivals: Vec<Vec<Spec>> = Vec::new();
        for spec in specs {
            spec.check()?;
            let is_rival =
                |own: &&mut Vec<Spec>| own[0].clone().with_covariance(spec.covariance) == spec;
            match rivals.iter_mut().find(is_rival) {
                Some(own) => own.push(spec),
                None => rivals.push(vec![spec]),
            }
        }
        let row = |specs: Vec<Spec>| {
            let (mut entrants, mut forms, mut refusal) = (Vec::new(), Vec::new(), None);
            for spec in specs {
                match dataset.admit(&spec).map(|shape| spec.simplest_covariance(shape.columns())) {
                    Ok(form) if forms.contains(&form) => {}
                    Ok(form) => {
                        forms.push(form);
                        entrants.push(Entrant { spec, fit: None, is_searched: false });
                    }
                    Err(error) => refusal = Some(error),
                }
            }
            refusal
                .filter(|_| entrants.is_empty())
                .map_or(Ok(Self { entrants, error: None, seconds: 0.0 }), Err)
        };
        // The largest is likely to be the last, and says most about a limit.
        let mut rows = rivals.into_iter().rev().map(row).collect::<Result<Vec<_>>>()?;
        rows.reverse();
        Ok(rows)
    }

    /// Whether there was a choice of structure.
    pub(super) fn has_rivals(&self) -> bool {
        self.entrants.len() > 1
    }

    /// The best shape so far, and its fit.
    pub(super) fn best(&self) -> (&Spec, Option<&Fit<AnyModel>>) {
        let Entrant { spec, fit, .. } = &self.entrants[self.leader()];
        (spec, fit.as_ref())
    }

    fn leader(&self) -> usize {
        let bic = |&index: &usize| self.entrants[index].bic();
        (0..self.entrants.len()).min_by(|a, b| bic(a).total_cmp(&bic(b))).unwrap_or(0)
    }

    fn bic(&self) -> f64 {
        self.entrants[self.leader()].bic()
    }

    fn hope(&self) -> f64 {
        self.entrants[self.leader()].hope()
    }

    /// Keeps a fit if it is the best of its shape, and says whether it is. Optima that are a small
    /// part of a nat apart are the same, and the earlier stays.
    fn offer(&mut self, index: usize, fit: Fit<AnyModel>) -> bool {
        let entrant = &mut self.entrants[index];
        let is_better = fit.corrected_bic() < entrant.bic() - 0.1;
        if is_better {
            entrant.fit = Some(fit);
        }
        is_better
    }
}

/// The searches of a selection.
pub(super) struct Screen<'a> {
    pub(super) dataset: &'a Dataset<'a>,
    pub(super) on_start: &'a mut dyn FnMut(&Spec),
    pub(super) is_interrupted: bool,
}

impl Screen<'_> {
    /// Gives each row a fit. After an interruption the later rows are dropped.
    pub(super) fn run(&mut self, rows: &mut Vec<Row>, em: &Em) -> Result<()> {
        let (mut favourite, mut best, mut is_past_best) = (Covariance::Full, f64::INFINITY, false);
        for number in 0..rows.len() {
            let row = &mut rows[number];
            let first =
                row.entrants.iter().position(|own| own.spec.covariance == favourite).unwrap_or(0);
            // Once the rows have begun to lose, starts alone must show that moves are worth trying.
            if is_past_best && row.has_rivals() {
                self.search(row, first, &em.clone().search(false))?;
                row.entrants[first].is_searched = false;
            }
            let mut next = Some(first).filter(|_| row.best().1.is_none() || row.hope() <= best);
            while let Some(index) = next.filter(|_| !self.is_interrupted) {
                self.search(row, index, em)?;
                // Until a structure can be fitted, each gets its turn.
                next = match row.best().1 {
                    Some(_) => {
                        Some(row.leader()).filter(|&leader| !row.entrants[leader].is_searched)
                    }
                    None => row.entrants.iter().position(|own| !own.is_searched),
                };
            }
            (favourite, best) = (row.best().0.covariance, best.min(row.bic()));
            is_past_best = row.hope() > best;
            if self.is_interrupted {
                rows.truncate(number + 1);
                return Ok(());
            }
        }
        while !self.is_interrupted {
            let best = rows.iter().map(Row::bic).fold(f64::INFINITY, f64::min);
            let hopes = rows.iter().enumerate().flat_map(|(number, row)| {
                let waiting = row.entrants.iter().enumerate().filter(|(_, own)| !own.is_searched);
                waiting.map(move |(index, own)| (own.hope(), number, index))
            });
            match hopes
                .filter(|hope| hope.0.is_finite() && hope.0 <= best)
                .min_by(|a, b| a.0.total_cmp(&b.0))
            {
                Some((_, number, index)) => self.search(&mut rows[number], index, em)?,
                None => break,
            }
        }
        Ok(())
    }

    /// The best fit of a row, after its leader has been fitted with `em` in full.
    pub(super) fn finish(&mut self, row: &mut Row, em: &Em) -> Result<Option<Fit<AnyModel>>> {
        let (clock, (spec, brief)) = (Instant::now(), row.best());
        (self.on_start)(spec);
        let mut best = self.attempt(spec.fit_on(self.dataset, em))?.ok();
        let bic = best.as_ref().map_or(f64::INFINITY, Fit::corrected_bic);
        // The start that another structure handed over may be out of this one's own reach.
        if let Some(brief) =
            brief.filter(|brief| row.has_rivals() && brief.corrected_bic() < bic - 0.1)
            && !self.is_interrupted
        {
            best = self.attempt(self.refine(brief.model.clone(), spec, em))?.ok().or(best);
        }
        row.seconds += clock.elapsed().as_secs_f64();
        Ok(best)
    }

    /// Searches one structure, and hands the fit to the others if it leads the row.
    fn search(&mut self, row: &mut Row, index: usize, em: &Em) -> Result<()> {
        let (clock, entrant) = (Instant::now(), &mut row.entrants[index]);
        (self.on_start)(&entrant.spec);
        entrant.is_searched = true;
        match self.attempt(entrant.spec.fit_on(self.dataset, em))? {
            Ok(fit) => {
                let model = fit.model.clone();
                if row.offer(index, fit) {
                    let mut others = (0..row.entrants.len()).filter(|&other| other != index);
                    others.try_for_each(|other| self.hand_over(&model, row, other, em))?;
                }
            }
            Err(error) => row.error = row.error.take().or(Some(error)),
        }
        row.seconds += clock.elapsed().as_secs_f64();
        Ok(())
    }

    /// Runs one structure from the nearest that it has to `model`, for as long as it might win.
    fn hand_over(&mut self, model: &AnyModel, row: &mut Row, index: usize, em: &Em) -> Result<()> {
        let spec = &row.entrants[index].spec;
        let start = model.to_parameters().with_covariance(spec.covariance);
        let start = start.and_then(|start| AnyModel::from_parameters(&start));
        let Some(start) = start.ok().filter(|_| !self.is_interrupted) else { return Ok(()) };
        let first = self.refine(start, spec, &em.clone().at_most(FIRST_UPDATES));
        let Ok(mut fit) = self.attempt(first)? else { return Ok(()) };
        let pace = if let [.., before, last] = fit.trace[..] { last - before } else { 0.0 };
        let hope = fit.corrected_bic() - chance(&fit) - 2.0 * HORIZON * pace;
        if fit.stop == Stop::OutOfUpdates && hope <= row.bic() {
            let Ok(later) = self.attempt(self.refine(fit.model, spec, em))? else { return Ok(()) };
            fit = later;
        }
        row.offer(index, fit);
        Ok(())
    }

    /// A run whose states end in the order of a fit from scratch.
    fn refine(&self, start: AnyModel, spec: &Spec, em: &Em) -> Result<Fit<AnyModel>> {
        let fit = self.dataset.refine(start, em)?;
        Ok(if self.dataset.admit(spec)?.has_labels() { fit } else { AnyModel::sorted(fit) })
    }

    /// The outer error ends the selection, and the inner one only rules out this shape.
    fn attempt(&mut self, outcome: Result<Fit<AnyModel>>) -> Result<Result<Fit<AnyModel>>> {
        self.is_interrupted |= outcome.as_ref().is_ok_and(|fit| fit.stop == Stop::Interrupted);
        match outcome {
            Err(error) if !is_about_one_shape(&error) => Err(error),
            outcome => Ok(outcome),
        }
    }
}
