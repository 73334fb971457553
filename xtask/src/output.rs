//! Writing a report, whole or not at all.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use estep_model::AtomicFile;

use crate::report::{Answers, Page, Report};

/// Where a report keeps its results, for `--only` to reuse.
const ANSWERS: &str = ".answers.json";

/// The results of the report in `folder`, if there is one.
pub(crate) fn earlier_answers(folder: &Path) -> Answers {
    let bytes = fs::read(folder.join(ANSWERS)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

fn figure_files(answers: &Answers) -> impl Iterator<Item = (PathBuf, &estep_report::Figure)> {
    let figures = answers.values().flat_map(|answer| &answer.results.figures);
    figures.map(|(name, figure)| (Path::new("figures").join(format!("{name}.svg")), figure))
}

impl Report {
    /// Writes `index.html`, `figures/*.svg` and `numbers.json` in `folder`, in place of an earlier
    /// report. Other files there are left alone.
    pub fn write(&self, page: &Page, folder: &Path) -> Result<()> {
        let mut files: Vec<_> =
            figure_files(&self.answers).map(|(path, figure)| (path, figure.svg())).collect();
        files.push((ANSWERS.into(), serde_json::to_string(&self.answers)?));
        files.push(("numbers.json".into(), serde_json::to_string_pretty(&self.numbers())? + "\n"));
        files.push(("index.html".into(), page.html.clone()));

        let earlier = earlier_answers(folder);
        write_all(folder, &files)?;
        for (stale, _) in figure_files(&earlier) {
            if files.iter().all(|(path, _)| *path != stale) {
                // It may be gone already, and the new report is complete either way.
                let _ = fs::remove_file(folder.join(stale));
            }
        }
        Ok(())
    }
}

/// Writes every file under a temporary name, and only then moves them into place.
pub(crate) fn write_all(folder: &Path, files: &[(PathBuf, String)]) -> Result<()> {
    let attempt = || -> Result<()> {
        let mut drafts = Vec::new();
        for (name, text) in files {
            let path = folder.join(name);
            ensure!(!path.is_dir(), "{} is a folder", name.display());
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mut draft = AtomicFile::create(path)?;
            draft.write_all(text.as_bytes())?;
            drafts.push(draft);
        }
        Ok(drafts.into_iter().try_for_each(AtomicFile::commit)?)
    };
    attempt().with_context(|| format!("cannot write in {}", folder.display()))
}
