//! Fits with different K, side by side.

use crate::{commands::Fitted, output::aligned};

pub(crate) struct Comparison<'a> {
    pub(crate) fits: &'a [Fitted],
    pub(crate) best: &'a Fitted,
}

impl<'a> Comparison<'a> {
    /// Of equally good fits, the first wins. There must be at least one.
    pub(crate) fn new(fits: &'a [Fitted]) -> Self {
        let best =
            fits.iter().min_by(|a, b| a.fit.corrected_bic().total_cmp(&b.fit.corrected_bic()));
        Self { fits, best: best.expect("there is a fit") }
    }

    pub(crate) fn is_corrected(&self) -> bool {
        self.fits.iter().any(|fitted| fitted.spike_credit().is_some())
    }

    pub(crate) fn is_best(&self, fitted: &Fitted) -> bool {
        std::ptr::eq(fitted, self.best)
    }

    /// The header, and a row for each fit.
    pub(crate) fn cells(&self) -> Vec<Vec<String>> {
        let mut header =
            ["K", "parameters", "log-likelihood", "AIC", "BIC"].map(str::to_owned).to_vec();
        header.extend(self.is_corrected().then(|| "corrected BIC".to_owned()));
        header.push(String::new());
        let row = |fitted: &Fitted| {
            let score = &fitted.fit.score();
            let corrected = self.is_corrected().then(|| fitted.fit.corrected_bic());
            let numbers =
                [score.log_likelihood, score.aic(), score.bic()].into_iter().chain(corrected);
            let marks = [
                self.is_best(fitted).then_some("best"),
                (!fitted.fit.converged()).then_some("not converged"),
            ];
            let mut row = vec![fitted.file.states().to_string(), score.parameters.to_string()];
            row.extend(numbers.map(|value| format!("{value:.2}")));
            row.push(marks.into_iter().flatten().collect::<Vec<_>>().join(", "));
            row
        };
        std::iter::once(header).chain(self.fits.iter().map(row)).collect()
    }

    /// What a reader of the table should know.
    pub(crate) fn notes(&self) -> Vec<&'static str> {
        let at_edge =
            self.fits.len() > 1 && self.fits.last().is_some_and(|last| self.is_best(last));
        let corrected = "Some fits collapse onto tied or very few values. The best is chosen by corrected BIC, \
                         which leaves out what they gain by that.";
        let notes = [
            self.is_corrected().then_some(corrected),
            at_edge.then_some("The largest K won, so a larger one may be better still."),
        ];
        notes.into_iter().flatten().collect()
    }

    pub(crate) fn text(&self) -> String {
        let mut cells = self.cells();
        let marks: Vec<_> = cells.iter_mut().filter_map(Vec::pop).collect();
        let table = aligned(&cells, 0);
        let lines = table
            .lines()
            .zip(marks)
            .map(|(line, mark)| format!("{line}  {mark}").trim_end().to_owned() + "\n");
        lines.chain(self.notes().iter().map(|note| format!("\n{note}\n"))).collect()
    }
}
