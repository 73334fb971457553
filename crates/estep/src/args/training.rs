//! What `fit` and `select` have in common.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::Result;
use clap::{ArgAction, Args};
use estep_io::{Cells, Options};
use estep_model::{
    ColumnType, Covariance, Em, Emission, FAMILIES, Kind, Needs, PriorChoice, Schema, Search, Spec,
    text::aligned,
};

use super::{
    DataArgs, Shape, require,
    values::{FamilyGroup, choice, not_negative},
};

#[derive(Args)]
pub(crate) struct TrainingArgs {
    /// The kind of model
    #[arg(value_name = "MODEL", value_parser = choice(kinds()))]
    pub(crate) kind: Kind,
    /// Data files, each one sequence; - is standard input
    #[arg(value_name = "DATA", required = true)]
    pub(crate) files: Vec<PathBuf>,
    /// A group of columns of a mixed model; may be repeated, and only the columns named are then used [default: numbers are gaussian, and text is categorical]
    #[arg(long = "family", value_name = "NAME:COLUMN,..")]
    pub(crate) families: Vec<FamilyGroup>,
    /// The structure of covariances, or of an lgssm's observation noise; select takes a list [default: full, and all of them in select]
    #[arg(long, value_name = "FORM", value_delimiter = ',', value_parser = choice(structures()))]
    pub(crate) covariance: Vec<Covariance>,
    /// Let each state of an HMM emit a mixture of this many components
    #[arg(long, value_name = "M")]
    pub(crate) components: Option<NonZeroUsize>,
    /// Fit a distribution to the lengths of the spells in each state of an HMM, which are otherwise geometric
    #[arg(long)]
    pub(crate) durations: bool,
    /// Regress each row on this many rows before it, in gaussian and student states
    #[arg(long, value_name = "P")]
    pub(crate) lags: Option<usize>,
    /// Write the model file here, and print a summary
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// Write an HTML page about the fit here
    #[arg(long, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,
    /// Show each state on that page as an image of this size, filled row by row
    #[arg(long, value_name = "ROWSxCOLUMNS", requires = "report")]
    pub(crate) shape: Option<Shape>,
    #[command(flatten)]
    pub(crate) data: DataArgs,
    #[command(flatten)]
    pub(crate) em: EmArgs,
}

#[derive(Args)]
#[command(next_help_heading = "EM")]
pub(crate) struct EmArgs {
    /// The most updates in a run [default: 1000]
    #[arg(long, value_name = "N")]
    iters: Option<usize>,
    /// Stop when less than this is left to gain, in nats per row; 0 runs all --iters [default: 1e-8]
    #[arg(long, value_name = "X", value_parser = not_negative, allow_negative_numbers = true)]
    pub(crate) tol: Option<f64>,
    /// The number of independent starts [default: until they gain no more than chance would]
    #[arg(long, value_name = "R")]
    pub(crate) restarts: Option<NonZeroUsize>,
    /// The same seed gives the same fit
    #[arg(long, default_value_t = 0, value_name = "S")]
    pub(crate) seed: u64,
    /// weak, none (plain maximum likelihood), auto (chosen on held-out rows), or terms such as ridge=X,shrink=ROWS,counts=X,sticky=X
    #[arg(long, default_value = "weak")]
    prior: PriorChoice,
    /// Keep a posterior over the parameters, and empty the states that are not needed
    #[arg(long)]
    variational: bool,
    /// none is textbook EM
    #[arg(long, default_value = "anderson", action = ArgAction::Set, value_parser = choice([("anderson", true), ("none", false)]))]
    accelerate: bool,
    /// moves improves the best start by splits and merges until they gain no more than chance would; thorough goes on until many runs agree; none runs starts only
    #[arg(long, default_value = "moves", value_parser = choice([("moves", Search::Moves), ("thorough", Search::Thorough), ("none", Search::None)]))]
    search: Search,
    /// Temper the E-step of a mixture or HMM; 0 is hard EM
    #[arg(long, default_value_t = 1.0, value_name = "T", value_parser = not_negative, allow_negative_numbers = true)]
    temperature: f64,
}

/// The kinds of model, with their names.
fn kinds() -> impl Iterator<Item = (&'static str, Kind)> {
    Kind::all().map(|kind| (&*kind.to_string().leak(), kind))
}

/// The structures by their names and by their codes.
fn structures() -> impl Iterator<Item = (&'static str, Covariance)> {
    let named = Covariance::ALL.into_iter().filter(|form| form.name() != form.code());
    named.map(|form| (form.name(), form)).chain(Covariance::ALL.map(|form| (form.code(), form)))
}

/// The end of a command's help: what each family is for, and then the examples.
pub(super) fn after_help(examples: &str) -> String {
    let families = FAMILIES.iter().map(|family| ["", family.name, family.about].map(str::to_owned));
    let mixed = ["", "mixed", "columns of several types; see --family"].map(str::to_owned);
    let table = aligned(&families.chain([mixed]).map(Vec::from).collect::<Vec<_>>(), 3);
    format!("Families, for FAMILY-mixture and FAMILY-hmm:\n{table}\n{examples}")
}

impl TrainingArgs {
    /// The model that the options ask for, with this many states.
    pub(crate) fn spec(&self, states: usize) -> Spec {
        let mut spec = Spec::new(self.kind, states);
        spec.covariance = self.covariance.first().copied().unwrap_or_default();
        spec.components = self.components.map_or(1, NonZeroUsize::get);
        spec.has_durations = self.durations;
        spec.is_by_subject = self.data.subject.is_some();
        spec.lags = self.lags.unwrap_or(0);
        spec
    }

    /// How to read the data, for a model with this schema if there is one already.
    pub(crate) fn options(&self, needs: Needs, schema: Option<&Schema>) -> Result<Options> {
        let part = |FamilyGroup { family, columns }: &FamilyGroup| {
            let has_symbols = family.column_type == ColumnType::Symbol;
            (if has_symbols { Cells::Symbols } else { Cells::Numbers }, columns.clone())
        };
        let parts = self.families.iter().map(part).collect();
        Ok(Options { parts, ..self.data.options(self.kind, needs, schema)? })
    }

    /// `spec` with the symbols and the groups of columns that a table turned out to have.
    pub(crate) fn for_columns(
        &self,
        mut spec: Spec,
        (schema, parts): (&Schema, &[Vec<usize>]),
    ) -> Spec {
        if !self.families.is_empty() {
            let families = self.families.iter().map(|group| group.family);
            spec.groups = families.zip(parts.iter().cloned()).collect();
        }
        spec.with_schema(schema)
    }

    /// Refuses options that the model has no use for.
    pub(crate) fn check(&self) -> Result<()> {
        let kind = self.kind;
        for structure in &self.covariance {
            require(
                *structure == Covariance::Full || kind.structures().contains(structure),
                || format!("--covariance {} is not for {kind}", structure.name()),
            )?;
        }
        for (given, suits, complaint) in [
            (self.components.is_some(), matches!(kind, Kind::Hmm(_)), "--components is for HMMs"),
            (self.durations, matches!(kind, Kind::Hmm(_)), "--durations is for HMMs"),
            (
                self.em.temperature != 1.0,
                kind.emission().is_some(),
                "--temperature is for mixtures and HMMs",
            ),
            (
                !self.families.is_empty(),
                kind.emission() == Some(Emission::Mixed),
                "--family is for mixed-mixture and mixed-hmm",
            ),
            (self.lags.is_some(), kind.takes_lags(), "--lags is for gaussian and student states"),
            (self.shape.is_some(), !kind.has_symbols(), "--shape is for numeric data"),
        ] {
            require(!given || suits, || format!("{complaint}, not for {kind}"))?;
        }
        Ok(())
    }
}

impl EmArgs {
    pub(crate) fn em(&self) -> Em {
        let mut em = Em::default().seed(self.seed).temperature(self.temperature);
        em = em
            .prior(self.prior.clone())
            .variational(self.variational)
            .accelerate(self.accelerate)
            .search(self.search);
        em = self.iters.into_iter().fold(em, Em::iterations);
        em = self.tol.into_iter().fold(em, Em::tolerance);
        self.restarts.map(NonZeroUsize::get).into_iter().fold(em, Em::restarts)
    }
}
