//! How sure a fit is: the work of `--standard-errors` and `--bootstrap`.

use estep_model::{
    AnyModel, Bootstrap, Data, Dataset, Em, Fit, Intervals, Model, ModelFile, Result, Spec,
    StandardErrors,
};

use crate::{args::PrecisionArgs, interrupt};

/// The number of parameters is read off a start that is drawn from this many rows.
const COUNTED_ROWS: usize = 500;

#[derive(Default)]
pub(super) struct Precision {
    pub(super) errors: Option<StandardErrors>,
    pub(super) intervals: Option<Intervals>,
    pub(super) warning: Option<String>,
}

impl Precision {
    /// Checks before the fit that the bootstrap and the standard errors will be possible, so that a
    /// long fit is not wasted.
    pub(super) fn check(
        args: &PrecisionArgs,
        spec: &Spec,
        start: Option<&AnyModel>,
        data: Data<'_>,
    ) -> Result<()> {
        if let Some(draws) = args.bootstrap {
            Bootstrap::new(draws).check_intervals(data, args.level)?;
        } else if !args.standard_errors {
            return Ok(());
        }
        let drawn = || {
            let few = data.slice(0..data.rows().min(COUNTED_ROWS))?;
            Ok(spec.fit(few, &Em::textbook(0).prior(true))?.model.parameters())
        };
        // Any other fault is the fit's to report.
        let parameters: Result<usize> = start.map_or_else(drawn, |model| Ok(model.parameters()));
        parameters.map_or(Ok(()), StandardErrors::require_room)
    }

    /// Adds what the options ask for. What was found before an error stays.
    pub(super) fn find(
        &mut self,
        args: &PrecisionArgs,
        fit: &Fit<AnyModel>,
        dataset: &Dataset<'_>,
        (em, seed): (&Em, u64),
        announce: fn(&str),
    ) -> Result<()> {
        if args.standard_errors {
            announce("finding standard errors");
            self.errors = Some(dataset.standard_errors(&fit.model, &interrupt::requested)?);
        }
        if let Some(draws) = args.bootstrap {
            announce("fitting the bootstrap's draws");
            let found = Bootstrap::new(draws).seed(seed).intervals(
                &fit.model,
                dataset.in_memory()?,
                em,
                args.level,
            )?;
            let lost = draws - found.draws;
            self.warning =
                (lost > 0).then(|| format!("{lost} of the bootstrap's draws could not be fitted"));
            self.intervals = Some(found);
        }
        Ok(())
    }

    pub(super) fn added_to(&self, file: ModelFile) -> ModelFile {
        let file = self.errors.iter().fold(file, ModelFile::with_standard_errors);
        self.intervals.iter().fold(file, ModelFile::with_intervals)
    }
}
