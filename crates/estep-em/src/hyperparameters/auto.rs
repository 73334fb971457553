//! Choosing the strengths of the prior by cross-validation.
//!
//! Each fold is fitted once, from a start of its own. Its expected statistics then serve every candidate,
//! so a candidate costs one M-step for each fold, and one pass over the held-out rows. The strengths are
//! improved one at a time along a logarithmic grid. The folds are then refitted under the best strengths,
//! from where they were, and the grid is searched once more.

use std::ops::Range;

use estep_numeric::parallel;

use super::Hyperparameter::{self, Counts, Ridge, Shrink, Sticky, SymbolCounts};
use super::{Hyperparameters, PriorChoice, PriorUses};
use crate::search::{sample, sample_rows};
use crate::{Data, Em, Prior, Problem, Result, Rows, Source, Start};

const FOLDS: usize = 5;
/// Each hyperparameter that is tuned, with the powers of ten that it begins at, and lies within. The
/// ridge is in rows' worth of each column's squared spread, over the rows of an average state.
const TUNED: [(Hyperparameter, f64, [f64; 2]); 5] = [
    (Ridge, -0.5, [-6.0, 2.0]),
    (Shrink, 0.5, [0.0, 4.0]),
    (SymbolCounts, -0.5, [-3.0, 2.0]),
    (Counts, -0.5, [-3.0, 2.0]),
    (Sticky, 0.0, [-2.0, 3.0]),
];
/// The step of the grid in each round, in powers of ten.
const STEPS: [f64; 2] = [0.5, 0.25];
/// The folds stop at this many nats per row, which is far below the noise of a held-out score.
const TOLERANCE: f64 = 1e-2;

impl Em {
    /// These options, with the strengths that [`PriorChoice::Auto`] chooses for a model of the shape of
    /// `template`. Any other prior stays as it is. Only [`Self::refine`] needs this to be done for it.
    pub fn with_tuned_prior<M: Start>(&self, template: &M, data: Data<'_>) -> Result<Self> {
        if self.prior != PriorChoice::Auto {
            return Ok(self.clone());
        }
        let (prepared, prior) = (&template.prepare(data)?, &Prior::new(data));
        self.tuned_on(template, &Problem { data, prepared, prior, em: self }, prior)
            .map(|(em, _)| em)
    }

    /// The same for rows that may be elsewhere, with the models of the folds, which make good starts.
    pub(crate) fn tuned_on<M: Start>(
        &self,
        template: &M,
        source: &dyn Source<M>,
        prior: &Prior,
    ) -> Result<(Self, Vec<M>)> {
        if self.prior != PriorChoice::Auto {
            return Ok((self.clone(), Vec::new()));
        }
        let mut uses = PriorUses::new(prior.columns().len());
        template.prior_uses(&mut uses);
        let tuned: Vec<_> =
            TUNED.into_iter().filter(|(name, ..)| uses.shape(*name).is_some()).collect();
        if tuned.is_empty() {
            return Err(crate::Error::parameter("prior", "auto is for mixtures and HMMs"));
        }
        let most = 2 * sample_rows(template);
        let rows =
            sample(self, template, source, prior, (prior.observed_rows() > most).then_some(most))?;
        let folds = folds(rows.data()?, template.window() > 1);
        let tuner = Tuner { em: self, template, prior, tuned };
        let (powers, models) = tuner.best_powers(&folds)?;
        Ok((self.clone().prior(tuner.strengths(&powers, prior.observations())?), models))
    }
}

struct Tuner<'a, M> {
    em: &'a Em,
    template: &'a M,
    prior: &'a Prior,
    tuned: Vec<(Hyperparameter, f64, [f64; 2])>,
}

impl<M: Start> Tuner<'_, M> {
    /// The hyperparameters at these powers of ten, for a fit to this many observations.
    fn strengths(&self, powers: &[f64], observations: f64) -> Result<Hyperparameters> {
        let mut chosen = Hyperparameters::default();
        for (&(name, ..), power) in self.tuned.iter().zip(powers) {
            let strength = 10f64.powf(*power) * self.prior.row_weight();
            chosen = match name {
                Ridge => {
                    let share = strength * self.template.fewest_rows() as f64 / observations;
                    let columns = self.prior.columns().iter();
                    // A column that seldom changes may take a whole step in a new row.
                    let scale = columns
                        .map(|x| x.variance.min(x.spread.powi(2)).max(12.0 * x.variance_floor()));
                    chosen.with(name, Vec::from_iter(scale.map(|square| share * square)))?
                }
                _ => chosen.with(name, strength)?,
            };
        }
        Ok(chosen)
    }

    fn prior_for(&self, powers: &[f64], training: Data<'_>) -> Result<Prior> {
        Ok(self.prior.with_chosen(self.strengths(powers, training.observations())?, false))
    }

    /// The powers that score best, and the last model of each fold.
    fn best_powers(&self, folds: &[[Rows; 2]]) -> Result<(Vec<f64>, Vec<M>)> {
        let mut powers: Vec<f64> = self.tuned.iter().map(|&(_, first, _)| first).collect();
        let mut prepared = Vec::new();
        for [training, held_out] in folds {
            let (training, held_out) = (training.data()?, held_out.data()?);
            prepared.push((
                training,
                self.template.prepare(training)?,
                self.template.prepare(held_out)?,
            ));
        }
        let mut models: Vec<M> = Vec::new();
        for step in STEPS.into_iter().filter(|_| !folds.is_empty()) {
            let fits = parallel::map(folds.len(), |fold| {
                let (data, training, _) = &prepared[fold];
                let chosen = self.strengths(&powers, data.observations())?;
                let em = self.em.clone().prior(chosen).tolerance(TOLERANCE);
                let problem =
                    Problem { data: *data, prepared: training, prior: self.prior, em: &em };
                let random = &mut crate::seeded(self.em.seed.wrapping_add(fold as u64));
                let start = models
                    .get(fold)
                    .cloned()
                    .map_or_else(|| self.template.draw(&problem, 0, random), Ok)?;
                let model = em.refine_from(start, &problem, self.prior)?.model;
                Ok((model.e_step(training, 1.0)?.statistics, model))
            });
            let fits: Vec<_> = fits.into_iter().collect::<Result<_>>()?;
            let held_out_scores = |powers: &[f64]| {
                let of_fold =
                    |((data, _, held_out), (statistics, model)): (&(Data, _, _), &(_, M))| {
                        let model =
                            model.m_step(statistics, Some(&self.prior_for(powers, *data)?))?;
                        model.objective(held_out, 1.0)
                    };
                prepared.iter().zip(&fits).map(of_fold).collect::<Result<Vec<f64>>>().ok()
            };
            self.climb(&mut powers, step, held_out_scores);
            models = fits.into_iter().map(|(_, model)| model).collect();
        }
        Ok((powers, models))
    }

    /// Moves each power in turn, by `step`s, for as long as the `scores` of the folds improve.
    fn climb(&self, powers: &mut [f64], step: f64, scores: impl Fn(&[f64]) -> Option<Vec<f64>>) {
        let Some(mut best) = scores(powers) else { return };
        for (index, &(_, _, [least, most])) in self.tuned.iter().enumerate() {
            let first = powers[index];
            for step in [step, -step] {
                let mut next = powers.to_vec();
                loop {
                    next[index] += step;
                    let found =
                        (least..=most).contains(&next[index]).then(|| scores(&next)).flatten();
                    let Some(higher) = found.filter(|found| is_better(found, &best)) else { break };
                    (best, powers[index]) = (higher, next[index]);
                }
                if powers[index] != first {
                    break;
                }
            }
        }
    }
}

/// Whether the folds gain in total. No fold counts for more than half of what the others do together, since
/// one gross outlier among its held-out rows would otherwise decide alone.
fn is_better(new: &[f64], old: &[f64]) -> bool {
    let gains: Vec<f64> = new.iter().zip(old).map(|(new, old)| new - old).collect();
    let capped = |fold: usize| {
        let others = gains.iter().enumerate().filter(|(other, _)| *other != fold);
        let cap = 0.5 * others.map(|(_, gain)| gain.abs()).sum::<f64>();
        gains[fold].abs().min(cap).copysign(gains[fold])
    };
    (0..gains.len()).map(capped).sum::<f64>() > 0.0
}

/// The training rows and the held-out rows of each fold. Independent rows are dealt out in turn. So are
/// sequences if there are enough, and otherwise each is cut into a stretch for each fold.
fn folds(data: Data<'_>, is_sequential: bool) -> Vec<[Rows; 2]> {
    let pieces: Vec<Range<usize>> = match data.sequences().count() {
        _ if !is_sequential => (0..data.rows()).map(|row| row..row + 1).collect(),
        count if count >= FOLDS => data.sequences().collect(),
        _ => {
            let stretches = |rows: Range<usize>| {
                let bound = move |fold: usize| rows.start + fold * rows.len() / FOLDS;
                (0..FOLDS).map(move |fold| bound(fold)..bound(fold + 1))
            };
            data.sequences().flat_map(stretches).collect()
        }
    };
    let split = |fold: usize| {
        [false, true].map(|is_held_out| {
            let pieces = pieces.iter().enumerate();
            let taken = pieces.filter(|(index, _)| (index % FOLDS == fold) == is_held_out);
            Rows::of_pieces(data, taken.map(|(_, rows)| rows.clone()))
        })
    };
    let has_rows = |rows: &Rows| rows.data().is_ok_and(|data| data.observed_rows() > 0);
    (0..FOLDS).map(split).filter(|fold| fold.iter().all(has_rows)).collect()
}
