//! The table of questions.

use anyhow::Result;

use crate::eruptions::illustrate;
use crate::inputs::{File, Inputs};
use crate::results::Results;
use crate::{gatsby, helsinki};

/// One numbered question of a sheet.
#[derive(Debug)]
pub struct Question {
    /// Its name for `--only`, its anchor and the name of its snapshot.
    pub id: &'static str,
    /// What follows `id` in the anchor of each part.
    pub parts: &'static [&'static str],
    pub(crate) files: &'static [File],
    /// Its templates, relative to `xtask/src`.
    pub(crate) prose: &'static [&'static str],
    pub(crate) run: fn(&Inputs, &mut Results) -> Result<()>,
}

/// Every question, in the order of the page.
pub static QUESTIONS: [Question; 8] = [
    Question {
        id: "helsinki-1",
        parts: &[".1", ".2"],
        files: &[],
        prose: &["helsinki/sums.md"],
        run: helsinki::sums::run,
    },
    Question {
        id: "helsinki-2",
        parts: &[".1", ".2", ".3"],
        files: &[],
        prose: &["helsinki/limits.md"],
        run: helsinki::limits::run,
    },
    Question {
        id: "helsinki-3",
        parts: &[".1", ".2", ".3", ".4"],
        files: &[File::Geyser],
        prose: &["helsinki/ascent.md"],
        run: |inputs, results| illustrate(helsinki::ascent::run, inputs, results),
    },
    Question {
        id: "helsinki-4",
        parts: &[".1", ".2", ".3", ".4", ".5"],
        files: &[File::Geyser],
        prose: &["helsinki/clusters.md"],
        run: |inputs, results| illustrate(helsinki::clusters::run, inputs, results),
    },
    Question {
        id: "gatsby-1",
        parts: &["a", "b", "c", "d", "e", "f", "g"],
        files: &[File::Digits],
        prose: &[
            "gatsby/digits/derivation.md",
            "gatsby/digits/runs.md",
            "gatsby/digits/discussion.md",
        ],
        run: gatsby::digits::run,
    },
    Question {
        id: "gatsby-2",
        parts: &["a", "b"],
        files: &[File::Geyser, File::Abc],
        prose: &["gatsby/geyser/answer.md", "gatsby/abc.md"],
        run: |inputs, results| {
            gatsby::geyser::run(inputs, results)?;
            gatsby::abc::run(inputs, results)
        },
    },
    Question {
        id: "gatsby-3",
        parts: &["a", "b", "c"],
        files: &[File::Geyser],
        prose: &["gatsby/viterbi.md"],
        run: |inputs, results| illustrate(gatsby::viterbi::run, inputs, results),
    },
    Question {
        id: "gatsby-4",
        parts: &["a", "b", "c"],
        files: &[File::Spins, File::SpinsTest],
        prose: &[
            "gatsby/spins/inference.md",
            "gatsby/spins/learning.md",
            "gatsby/spins/testing.md",
        ],
        run: gatsby::spins::run,
    },
];

impl Question {
    /// The question that is called `name`, or that has a part called so.
    pub fn containing(name: &str) -> Result<&'static Self, String> {
        let contains = |question: &&Self| {
            let part = name.strip_prefix(question.id);
            part.is_some_and(|part| part.is_empty() || question.parts.contains(&part))
        };
        QUESTIONS.iter().find(contains).ok_or_else(|| {
            let ids: Vec<_> = QUESTIONS.iter().map(|question| question.id).collect();
            format!("the questions are {}", ids.join(", "))
        })
    }
}
