//! The fits of a selection, without a full search for those that cannot win.
//!
//! The values of K are taken in turn. Each is searched once, to a loose tolerance, until one loses
//! clearly. From then on a single start must first show that a search could win. At the end, the
//! fits that are close to the best are run on to the caller's tolerance.
//!
//! Most covariance structures prefer the same partition of the rows. So one structure is searched
//! for each K, and its fit is the start for the others. Another structure is searched only if it
//! then leads for its K, or comes close to the best of all K.

use std::time::Instant;

use estep_em::Settings;

use crate::{
    AnyModel, Covariance, Dataset, Described, Em, Error, Fit, Part, Result, Search, Spec, Stop,
};

/// The tolerance of a search whose result may not win, in nats per observation.
const LOOSE_TOLERANCE: f64 = 1e-5;
/// The tolerance of a single screening start, as a share of the [`search_margin`].
const SCREENING_PRECISION: f64 = 0.05;
/// The updates after which a structure that was started from another's fit is judged.
const FIRST_UPDATES: usize = 3;
/// It goes on if this many more updates, each gaining as much as the last, would make it a contender.
const HORIZON: f64 = 20.0;
/// Two fits whose BICs differ by less than this are taken to be the same optimum.
const SAME_BIC: f64 = 0.1;

/// One row of the table: specifications that differ only in their covariance structure.
pub(super) struct Row {
    variants: Vec<Variant>,
    /// Why a search failed, if one did.
    pub(super) error: Option<Error>,
    pub(super) seconds: f64,
}

/// One covariance structure, with the best fit that it has had.
struct Variant {
    spec: Spec,
    fit: Option<Fit<AnyModel>>,
    is_searched: bool,
}

impl Variant {
    fn bic(&self) -> f64 {
        self.fit.as_ref().map_or(f64::INFINITY, Fit::corrected_bic)
    }

    /// The BIC that a better search might reach.
    fn attainable_bic(&self) -> f64 {
        self.bic() - self.fit.as_ref().map_or(0.0, search_margin)
    }
}

/// How much lower another search might get the BIC by chance: the parameters of one state, since
/// each gains half a nat on average.
fn search_margin(fit: &Fit<AnyModel>) -> f64 {
    fit.score().parameters as f64 / fit.model.states() as f64
}

/// Whether a fit of another specification may still succeed. Labels can rule out the smaller K.
pub(super) fn is_about_one_shape(error: &Error) -> bool {
    matches!(
        error,
        Error::TooFewRows { .. }
            | Error::Collapsed { .. }
            | Error::Overflow(_)
            | Error::Value { part: Part::Label, .. }
    )
}

impl Row {
    /// The rows for these specifications, in order. Of structures that give the same model, only the
    /// first is kept. One that is beyond the size limits is dropped, unless all in its row are.
    pub(super) fn all(specs: Vec<Spec>, dataset: &Dataset<'_>) -> Result<Vec<Self>> {
        let mut groups: Vec<Vec<Spec>> = Vec::new();
        for spec in specs {
            spec.check()?;
            let is_alike =
                |group: &&mut Vec<Spec>| group[0].clone().with_covariance(spec.covariance) == spec;
            match groups.iter_mut().find(is_alike) {
                Some(group) => group.push(spec),
                None => groups.push(vec![spec]),
            }
        }
        let row = |specs: Vec<Spec>| {
            let (mut variants, mut forms, mut refusal) = (Vec::new(), Vec::new(), None);
            for spec in specs {
                match dataset.admit(&spec).map(|shape| spec.simplest_covariance(shape.columns())) {
                    Ok(form) if forms.contains(&form) => {}
                    Ok(form) => {
                        forms.push(form);
                        variants.push(Variant { spec, fit: None, is_searched: false });
                    }
                    Err(error) => refusal = Some(error),
                }
            }
            refusal
                .filter(|_| variants.is_empty())
                .map_or(Ok(Self { variants, error: None, seconds: 0.0 }), Err)
        };
        // In reverse, so that an error about a limit names the largest K, which is usually last.
        let mut rows = groups.into_iter().rev().map(row).collect::<Result<Vec<_>>>()?;
        rows.reverse();
        Ok(rows)
    }

    /// Whether there was a choice of structure.
    pub(super) fn has_rivals(&self) -> bool {
        self.variants.len() > 1
    }

    /// The best specification, and its fit if any succeeded.
    pub(super) fn take_best(&mut self) -> (Spec, Option<Fit<AnyModel>>) {
        let Variant { spec, fit, .. } = self.variants.swap_remove(self.leader());
        (spec, fit)
    }

    fn leader(&self) -> usize {
        let bic = |&index: &usize| self.variants[index].bic();
        (0..self.variants.len()).min_by(|a, b| bic(a).total_cmp(&bic(b))).unwrap_or(0)
    }

    fn best(&self) -> &Variant {
        &self.variants[self.leader()]
    }

    /// Whether this is `other` with more states.
    fn extends(&self, other: &Self) -> bool {
        let (spec, other) = (&self.variants[0].spec, &other.variants[0].spec);
        spec.states > other.states
            && *other == Spec { states: other.states, covariance: other.covariance, ..spec.clone() }
    }

    /// Keeps a fit if it is the best of its structure so far, and returns whether it is.
    fn offer(&mut self, index: usize, fit: Fit<AnyModel>) -> bool {
        let variant = &mut self.variants[index];
        let is_better = fit.corrected_bic() < variant.bic() - SAME_BIC;
        if is_better {
            variant.fit = Some(fit);
        }
        is_better
    }
}

fn best_bic(rows: &[Row]) -> f64 {
    rows.iter().map(|row| row.best().bic()).fold(f64::INFINITY, f64::min)
}

/// Runs the fits of a selection.
pub(super) struct Searcher<'a> {
    pub(super) dataset: &'a Dataset<'a>,
    /// The caller's options.
    pub(super) em: &'a Em,
    pub(super) on_start: &'a mut dyn FnMut(&Spec),
    pub(super) is_interrupted: bool,
}

impl Searcher<'_> {
    /// Gives each row a fit. After an interruption the later rows are dropped.
    pub(super) fn run(&mut self, rows: &mut Vec<Row>) -> Result<()> {
        for number in 0..rows.len() {
            let (earlier, later) = rows.split_at_mut(number);
            self.fit_row(&mut later[0], earlier)?;
            if self.is_interrupted {
                rows.truncate(number + 1);
                return Ok(());
            }
        }
        while !self.is_interrupted {
            let waiting = rows.iter().enumerate().flat_map(|(number, row)| {
                let waiting = row.variants.iter().enumerate().filter(|(_, v)| !v.is_searched);
                waiting.map(move |(index, variant)| (variant.attainable_bic(), number, index))
            });
            let next = waiting.min_by(|a, b| a.0.total_cmp(&b.0));
            let is_contender = |next: &(f64, _, _)| next.0.is_finite() && next.0 <= best_bic(rows);
            let Some((_, number, index)) = next.filter(is_contender) else { break };
            let em = self.loose(&rows[number], LOOSE_TOLERANCE);
            self.search(&mut rows[number], index, &em)?;
        }
        let best = best_bic(rows);
        let mut contenders = rows.iter_mut().filter(|row| row.best().attainable_bic() <= best);
        contenders.try_for_each(|row| self.finish(row))
    }

    /// The caller's options without a thorough search, and with at least this tolerance.
    ///
    /// A state-space model keeps the caller's tolerance. Its fit ends with a change of basis, which
    /// further updates would undo.
    fn loose(&self, row: &Row, least: f64) -> Em {
        let Settings { tolerance, search, .. } = self.em.settings();
        let is_kept = tolerance == 0.0 || row.best().spec.kind.emission().is_none();
        let em = self.em.clone().search(search != Search::None);
        em.tolerance(if is_kept { tolerance } else { tolerance.max(least) })
    }

    fn fit_row(&mut self, row: &mut Row, earlier: &[Row]) -> Result<()> {
        let (best, previous) = (best_bic(earlier), earlier.last());
        let form = previous.map_or(Covariance::Full, |previous| previous.best().spec.covariance);
        let first = row.variants.iter().position(|v| v.spec.covariance == form).unwrap_or(0);

        let Settings { restarts, search, .. } = self.em.settings();
        let loser = previous.filter(|previous| {
            search == Search::Moves
                && row.extends(previous)
                && previous.best().attainable_bic() > best
        });
        if let Some(loser) = loser.and_then(|loser| loser.best().fit.as_ref()) {
            let (margin, rows) = (search_margin(loser), loser.score().observations.max(1.0));
            let em = self.loose(row, LOOSE_TOLERANCE.max(SCREENING_PRECISION * margin / rows));
            self.search(row, first, &em.search(false).restarts(restarts.unwrap_or(1)))?;
            row.variants[first].is_searched = false;
            // One start may well waste a state, so it is excused the BIC penalty of one.
            if row.best().fit.is_some() && row.best().bic() - margin * rows.ln() > best {
                return Ok(());
            }
        }

        let (em, mut next) = (self.loose(row, LOOSE_TOLERANCE), Some(first));
        while let Some(index) = next.filter(|_| !self.is_interrupted) {
            self.search(row, index, &em)?;
            // Search whichever structure now leads. If none could be fitted, try the next.
            next = match row.best().fit {
                Some(_) => Some(row.leader()).filter(|&leader| !row.variants[leader].is_searched),
                None => row.variants.iter().position(|variant| !variant.is_searched),
            };
        }
        Ok(())
    }

    /// Finishes the fit of lowest BIC among the covariance structures for one K (a table `row`). If it
    /// converged only to the loose tolerance, EM continues to the caller's. If asked for, a thorough
    /// search is run too, and its fit is taken unless its corrected BIC is worse by `SAME_BIC` or more.
    fn finish(&mut self, row: &mut Row) -> Result<()> {
        let (clock, settings, index) = (Instant::now(), self.em.settings(), row.leader());
        let is_loose = self.loose(row, LOOSE_TOLERANCE).settings().tolerance > settings.tolerance;
        let Variant { spec, fit: Some(fit), .. } = &mut row.variants[index] else { return Ok(()) };
        if is_loose && fit.converged() && !self.is_interrupted {
            let left =
                self.em.clone().iterations(settings.iterations.saturating_sub(fit.iterations()));
            if let Ok(later) = self.attempt(self.refine(fit.model.clone(), spec, &left))? {
                *fit = continued(fit, later, settings.prior);
            }
        }
        if settings.search == Search::Thorough && !self.is_interrupted {
            (self.on_start)(spec);
            let thorough = self.attempt(spec.fit_on(self.dataset, self.em))?.ok();
            let bar = fit.corrected_bic() + SAME_BIC;
            if let Some(thorough) = thorough.filter(|found| found.corrected_bic() < bar) {
                *fit = thorough;
            }
        }
        row.seconds += clock.elapsed().as_secs_f64();
        Ok(())
    }

    /// Searches one structure. If that improves on its earlier fit, the others are started from it.
    fn search(&mut self, row: &mut Row, index: usize, em: &Em) -> Result<()> {
        let (clock, variant) = (Instant::now(), &mut row.variants[index]);
        (self.on_start)(&variant.spec);
        variant.is_searched = true;
        match self.attempt(variant.spec.fit_on(self.dataset, em))? {
            Ok(fit) => {
                let model = fit.model.clone();
                if row.offer(index, fit) {
                    let mut others = (0..row.variants.len()).filter(|&other| other != index);
                    others.try_for_each(|other| self.start_from(&model, row, other, em))?;
                }
            }
            Err(error) => row.error = row.error.take().or(Some(error)),
        }
        row.seconds += clock.elapsed().as_secs_f64();
        Ok(())
    }

    /// Projects `model` onto one structure, and runs EM from there for as long as it might win.
    fn start_from(&mut self, model: &AnyModel, row: &mut Row, index: usize, em: &Em) -> Result<()> {
        let spec = &row.variants[index].spec;
        let start = model.to_parameters().with_covariance(spec.covariance);
        let start = start.and_then(|start| AnyModel::from_parameters(&start));
        let Some(start) = start.ok().filter(|_| !self.is_interrupted) else { return Ok(()) };
        let few = em.clone().iterations(em.settings().iterations.min(FIRST_UPDATES));
        let Ok(mut fit) = self.attempt(self.refine(start, spec, &few))? else { return Ok(()) };
        let last_gain = if let [.., before, last] = fit.trace[..] { last - before } else { 0.0 };
        let attainable = fit.corrected_bic() - search_margin(&fit) - 2.0 * HORIZON * last_gain;
        if fit.stop == Stop::OutOfUpdates && attainable <= row.best().bic() {
            let Ok(later) = self.attempt(self.refine(fit.model, spec, em))? else { return Ok(()) };
            fit = later;
        }
        row.offer(index, fit);
        Ok(())
    }

    /// Runs EM from `start`, and puts the states in the order that a fit from scratch gives them.
    fn refine(&self, start: AnyModel, spec: &Spec, em: &Em) -> Result<Fit<AnyModel>> {
        let fit = self.dataset.refine(start, em)?;
        Ok(if self.dataset.admit(spec)?.has_labels() { fit } else { AnyModel::sorted(fit) })
    }

    /// The outer error ends the selection, and the inner one only rules out this specification.
    fn attempt(&mut self, outcome: Result<Fit<AnyModel>>) -> Result<Result<Fit<AnyModel>>> {
        self.is_interrupted |= outcome.as_ref().is_ok_and(|fit| fit.stop == Stop::Interrupted);
        match outcome {
            Err(error) if !is_about_one_shape(&error) => Err(error),
            outcome => Ok(outcome),
        }
    }
}

/// The record of a search, whose winning run went on as `later`.
fn continued(search: &Fit<AnyModel>, mut later: Fit<AnyModel>, has_prior: bool) -> Fit<AnyModel> {
    later.trace = [&search.trace[..], &later.trace[1..]].concat();
    later.e_steps += search.e_steps;
    later.largest_fall = later.largest_fall.max(search.largest_fall);
    (later.starts, later.moves, later.runner_up) = (search.starts, search.moves, search.runner_up);
    // Without the prior, only a search looks for collapsed states.
    if !has_prior {
        (later.spike_credit, later.diagnostics) = (search.spike_credit, search.diagnostics.clone());
    }
    later
}
