//! The model of one group, with its file and its score.

use std::sync::Arc;

use super::GroupRows;
use crate::text::counted;
use crate::{
    AnyModel, Em, Error, FileError, Fit, FitRecord, ModelFile, Result, Score, Stop, Summary,
};

/// The model of one group. Its clones share it.
#[derive(Clone, Debug)]
pub struct GroupModel {
    file: Arc<ModelFile>,
    model: Arc<AnyModel>,
    text: Arc<str>,
    /// How well it explains the rows that it was fitted to.
    pub score: Score,
    /// Any reasons to distrust its fit.
    pub warning: Option<String>,
}

impl GroupModel {
    /// The model of a `fit` that took `em` this many `seconds`. `complete` may add to its file.
    pub fn of_fit(
        fit: Fit<AnyModel>,
        seconds: f64,
        GroupRows { schema, arranged, .. }: &GroupRows,
        em: &Em,
        complete: impl FnOnce(ModelFile) -> ModelFile,
    ) -> Result<Self> {
        let file =
            ModelFile::new(&fit.model, schema).map(|file| file.with_prior(&fit.hyperparameters));
        let file = complete(file.map_err(|error| Error::Data(error.to_string()))?);
        let settings = em.settings();
        let is_unconverged = match fit.stop {
            Stop::OutOfUpdates => settings.tolerance > 0.0 && settings.iterations > 0,
            stop => stop != Stop::Converged,
        };
        let warning = is_unconverged
            .then(|| format!("not converged after {}", counted(fit.iterations(), "update")));
        let lengths = &arranged.order.lengths;
        let summary = Summary::of_file(&file).with_fit(&fit);
        let doubts = summary.with_size(lengths.iter().sum(), lengths.len(), 0).warning();
        let (text, score) = (file.to_json(Some(FitRecord::new(&fit, seconds))).into(), fit.score());
        let mut fitted = Self { file: file.into(), model: fit.model.into(), text, score, warning };
        doubts.iter().for_each(|doubts| fitted.add_warning(doubts));
        Ok(fitted)
    }

    /// Adds to its warning.
    pub fn add_warning(&mut self, reason: &str) {
        let earlier = self.warning.take().map_or(String::new(), |text| text + ". Also, ");
        self.warning = Some(earlier + reason);
    }

    /// The model in the `text` of a model file, which messages call `file`.
    pub fn parse(
        file: &str,
        text: String,
        score: Score,
        warning: Option<String>,
    ) -> Result<Self, FileError> {
        let file = ModelFile::parse(file, text.as_bytes())?;
        let model = Arc::new(file.model()?);
        Ok(Self { file: file.into(), model, text: text.into(), score, warning })
    }

    /// The model.
    pub fn model(&self) -> &AnyModel {
        &self.model
    }

    /// Its parameters and its columns.
    pub fn file(&self) -> &ModelFile {
        &self.file
    }

    /// The model file of this group alone.
    pub fn to_json(&self) -> &str {
        &self.text
    }
}
