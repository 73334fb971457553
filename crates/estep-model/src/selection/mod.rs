//! Fits of several shapes, side by side.

mod common_rows;
mod search;

use std::fmt;

use search::{Row, Searcher};

use crate::text::{NOTABLE_CREDIT, aligned};
use crate::{AnyModel, Data, Dataset, Em, Error, Fit, Result, Score, Spec};

/// One of the fits in a [`Selection`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// What was asked for.
    pub spec: Spec,
    /// What was found.
    pub fit: Fit<AnyModel>,
    /// The score of the fit. If shapes are conditional on different rows, as with other lags or
    /// diffuse states, it is that on the rows that all of them predict.
    pub score: Score,
    /// The integrated completed likelihood: BIC with each row in its likeliest state, or each
    /// sequence on its likeliest path. It prefers states that are well apart.
    pub icl: Option<f64>,
    /// The time that it took.
    pub seconds: f64,
}

impl Candidate {
    /// [`Fit::corrected_bic`] on the rows of [`Self::score`].
    pub fn corrected_bic(&self) -> f64 {
        self.score.bic() + 2.0 * self.fit.spike_credit
    }
}

/// Fits to the same data, compared by [`Candidate::corrected_bic`]. It displays as a table.
#[derive(Clone, Debug)]
pub struct Selection {
    candidates: Vec<Candidate>,
    left_out: Vec<(Spec, Error)>,
    best: usize,
    has_rivals: bool,
    was_interrupted: bool,
    uses_common_rows: bool,
}

impl Selection {
    /// Fits each of `specs`, and tells `on_start` before each search. Those that differ only in
    /// their covariance compete for one candidate. Only the specifications that might win get a
    /// full search, so the others may not show their best fit.
    ///
    /// One that the data cannot support is left out, unless all are. A fit that the callback of
    /// `em` interrupts is the last.
    pub fn new(
        specs: impl IntoIterator<Item = Spec>,
        data: Data<'_>,
        em: &Em,
        on_start: impl FnMut(&Spec),
    ) -> Result<Self> {
        Self::on(specs, &data.into(), em, on_start)
    }

    /// [`Self::new`] for rows that may be elsewhere.
    pub fn on(
        specs: impl IntoIterator<Item = Spec>,
        dataset: &Dataset<'_>,
        em: &Em,
        mut on_start: impl FnMut(&Spec),
    ) -> Result<Self> {
        if em.settings().variational {
            let reason =
                "one such fit chooses its states, so fit the largest K in place of selecting";
            return Err(Error::parameter("variational", reason));
        }
        let specs: Vec<Spec> = specs.into_iter().collect();
        if specs.iter().any(|spec| !common_rows::condition_alike(spec, &specs[0])) {
            return common_rows::select(&specs, dataset, em, &mut on_start);
        }
        let mut rows = Row::all(specs, dataset)?;
        let has_rivals = rows.iter().any(Row::has_rivals);
        let mut searcher = Searcher { dataset, em, on_start: &mut on_start, is_interrupted: false };
        searcher.run(&mut rows)?;

        let was_interrupted = searcher.is_interrupted;
        let mut selection = Self { has_rivals, was_interrupted, ..Self::empty() };
        for mut row in rows {
            let (spec, fit) = row.take_best();
            let Some(fit) = fit else {
                selection.left_out.extend(row.error.map(|error| (spec, error)));
                continue;
            };
            let classified =
                spec.kind.emission().map(|_| dataset.classified(&fit.model)).transpose()?;
            let icl =
                classified.map(|joint| fit.score().bic() + 2.0 * (fit.log_likelihood - joint));
            selection.add(Candidate { spec, score: fit.score(), fit, icl, seconds: row.seconds });
        }
        selection.unless_empty()
    }

    fn empty() -> Self {
        Self {
            candidates: Vec::new(),
            left_out: Vec::new(),
            best: 0,
            has_rivals: false,
            was_interrupted: false,
            uses_common_rows: false,
        }
    }

    /// With no candidate, the reason for the first shape that was left out.
    fn unless_empty(self) -> Result<Self> {
        if !self.candidates.is_empty() {
            return Ok(self);
        }
        let first = self.left_out.into_iter().next();
        Err(first.map_or_else(
            || Error::parameter("states", "there are none to try"),
            |(_, error)| error,
        ))
    }

    /// Of equally good fits, the first wins.
    fn add(&mut self, candidate: Candidate) {
        let bic = candidate.corrected_bic();
        if self.candidates.get(self.best).is_some_and(|best| bic < best.corrected_bic()) {
            self.best = self.candidates.len();
        }
        self.candidates.push(candidate);
    }

    /// The fits, in the order in which they were asked for.
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    /// The one with the lowest corrected BIC.
    pub fn best(&self) -> &Candidate {
        &self.candidates[self.best]
    }

    /// Whether this one of [`Self::candidates`] is the best.
    pub fn is_best(&self, candidate: &Candidate) -> bool {
        std::ptr::eq(candidate, self.best())
    }

    /// The shapes that could not be fitted, and why.
    pub fn left_out(&self) -> &[(Spec, Error)] {
        &self.left_out
    }

    /// Whether a search was cut short, and any later ones never began.
    pub fn was_interrupted(&self) -> bool {
        self.was_interrupted
    }

    /// Whether any candidate was chosen among several structures of its covariances.
    pub fn has_rivals(&self) -> bool {
        self.has_rivals
    }

    /// Whether the corrected BIC of any fit differs from its BIC.
    pub fn is_corrected(&self) -> bool {
        self.candidates.iter().any(|candidate| candidate.fit.spike_credit >= NOTABLE_CREDIT)
    }

    /// The header, and a row for each fit.
    pub fn cells(&self) -> Vec<Vec<String>> {
        let mut header =
            ["K", "parameters", "log-likelihood", "AIC", "BIC"].map(str::to_owned).to_vec();
        header.extend(self.is_corrected().then(|| "corrected BIC".to_owned()));
        header.extend(self.best().icl.map(|_| "ICL".to_owned()));
        header.extend(self.has_rivals.then(|| "covariance".to_owned()));
        header.push(String::new());
        let row = |candidate: &Candidate| {
            let (fit, score) = (&candidate.fit, candidate.score);
            let corrected = self.is_corrected().then(|| candidate.corrected_bic());
            let numbers = [score.log_likelihood, score.aic(), score.bic()]
                .into_iter()
                .chain(corrected)
                .chain(candidate.icl);
            let marks = [
                self.is_best(candidate).then_some("best"),
                (!fit.converged()).then_some("not converged"),
            ];
            let mut row = vec![candidate.spec.states.to_string(), score.parameters.to_string()];
            row.extend(numbers.map(|value| format!("{value:.2}")));
            row.extend(self.has_rivals.then(|| candidate.spec.covariance.name().to_owned()));
            row.push(marks.into_iter().flatten().collect::<Vec<_>>().join(", "));
            row
        };
        std::iter::once(header).chain(self.candidates.iter().map(row)).collect()
    }

    /// What a reader of the table should know.
    pub fn notes(&self) -> Vec<&'static str> {
        let (best, all) = (self.best().spec.states, || self.candidates.iter());
        let at_edge = all().all(|other| other.spec.states <= best)
            && all().any(|other| other.spec.states < best);
        let corrected = "Some fits collapse onto tied or very few values. The best is chosen by \
                         corrected BIC, which leaves out what they gain by that.";
        let common = "The fits are conditional on different rows, so each is scored on the rows \
                      that all of them predict.";
        let notes = [
            self.uses_common_rows.then_some(common),
            self.is_corrected().then_some(corrected),
            at_edge.then_some("The largest K won, so a larger one may be better still."),
        ];
        notes.into_iter().flatten().collect()
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut cells = self.cells();
        let marks: Vec<_> = cells.iter_mut().filter_map(Vec::pop).collect();
        for (line, mark) in aligned(&cells, 0).lines().zip(marks) {
            writeln!(f, "{}", format!("{line}  {mark}").trim_end())?;
        }
        self.notes().iter().try_for_each(|note| write!(f, "\n{}", crate::text::paragraph(note)))
    }
}
