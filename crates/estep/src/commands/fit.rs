use std::{num::NonZeroUsize, time::Instant};

use anyhow::{Result, ensure};
use estep_model::{
    AnyModel, Described, Entry, FileError, Kind, ModelFile, Schema, Spec, Stop, text::counted,
};

use super::{job::Models, precision::Precision, training::Training};
use crate::{
    args::{Fit, require},
    output::Output,
    progress,
};

pub(crate) fn fit(args: &Fit) -> Result<()> {
    let common = &args.training;
    common.check()?;
    let is_structural = common.kind == Kind::Structural;
    for (is_fine, complaint) in [
        (is_structural || args.k.is_some() || args.init.is_some(), "-k or --init is required"),
        (
            !is_structural || args.k.is_none(),
            "a structural model has no -k; give --trend and --season",
        ),
        (
            is_structural || !args.structural.is_given(),
            "--trend, --season, --cycle, --ar and --transform are for structural models",
        ),
    ] {
        require(is_fine, || complaint.to_owned())?;
    }
    require(common.covariance.len() < 2, || {
        "fit takes one --covariance; select compares several".to_owned()
    })?;
    let models = args.init.as_ref().map(Models::read).transpose()?;
    let init = models.as_ref().map(|models| &models.file);
    let mut specs = common.kind.fields();
    let groups = init.iter().flat_map(|file| &file.parameters().groups);
    specs.extend(groups.filter_map(|group| Entry::named(group.family)).flat_map(Entry::all_fields));
    let fields: Vec<_> = specs.iter().map(|field| field.name).collect();
    for name in &args.fix {
        require(fields.contains(&name.split('.').next().unwrap_or(name)), || {
            format!("--fix {name}: a {} has no such field, only {}", common.kind, fields.join(", "))
        })?;
    }
    let (spec, start) = match init {
        Some(file) => {
            let (spec, model) = start(args, file)?;
            warn_of_start(args, file);
            (spec, Some(model))
        }
        None => {
            let mut spec = common.spec(args.k.map_or(1, NonZeroUsize::get));
            spec.shape = args.structural.shape();
            (spec, None)
        }
    };
    if common.data.by.is_some() || models.as_ref().is_some_and(|models| models.groups.is_some()) {
        return super::fit_groups::fit(args, &spec, models.as_ref());
    }
    let training = Training::new(common, &spec, args.init.as_ref().zip(init))?;
    let wanted = spec_for(args, &spec, (training.table.schema(), training.table.parts()));
    require_families(&wanted, &spec, init)?;

    progress::begin("fitting");
    let data = training.table.data()?;
    Precision::check(&args.precision, &wanted, start.as_ref(), data)
        .map_err(|error| training.table.explain(error))?;
    let (em, clock) = (training.em(), Instant::now());
    let fit = match start {
        Some(model) => model.refine(data, &em),
        None => wanted.fit(data, &em),
    };
    let seconds = clock.elapsed().as_secs_f64();
    let fit = fit.map_err(|error| training.table.explain(error))?;
    warn_of_stop(args, &fit);

    // A fault from here on does not lose the model.
    let mut precision = Precision::default();
    let found = precision.find(
        &args.precision,
        &fit,
        &training.table.dataset()?,
        (&em, common.em.seed),
        |task| progress::begin(task),
    );
    precision.warning.iter().for_each(|warning| progress::warn(warning));
    let found = found.map_err(|error| training.table.explain(error));

    let shows_summary = training.saves_model();
    let summary = training.save(&fit, seconds, None, &precision)?;
    if shows_summary {
        let intervals =
            precision.intervals.map(|intervals| format!("\n{}", summary.intervals(&intervals)));
        Output::stdout().write(&format!("{summary}{}", intervals.unwrap_or_default()))?;
    }
    Ok(found?)
}

/// `spec` for rows with this schema, and with these columns in the groups of `--family`.
pub(super) fn spec_for(args: &Fit, spec: &Spec, columns: (&Schema, &[Vec<usize>])) -> Spec {
    let mut wanted = args.training.for_columns(spec.clone(), columns);
    wanted.shape.drifting = args.training.data.drifting_columns(columns.0);
    wanted
}

/// Refuses families that are `wanted`, but are not in the `spec` of the `--init` file.
pub(super) fn require_families(wanted: &Spec, spec: &Spec, init: Option<&ModelFile>) -> Result<()> {
    if let Some(file) = init {
        let has = |group| spec.groups.contains(group);
        ensure!(
            wanted.groups.iter().all(has),
            "--family differs from the groups in {}",
            file.name()
        );
    }
    Ok(())
}

/// The model in the `--init` file, which must agree with the other options, and its shape.
pub(super) fn start(args: &Fit, file: &ModelFile) -> Result<(Spec, AnyModel)> {
    let (common, path) = (&args.training, file.name());
    let (kind, in_file) = (file.kind(), |error| FileError::about(path, error));
    ensure!(kind == common.kind, "{path}: field \"model\": it is {kind}, not {}", common.kind);
    let model: AnyModel = file.model()?;
    let mut spec = Spec::of(&model.to_parameters()).map_err(in_file)?;
    for (option, given, found) in [
        ("-k", args.k.map(NonZeroUsize::get), spec.states),
        ("--components", common.components.map(NonZeroUsize::get), spec.components),
        ("--lags", common.lags, spec.lags),
    ] {
        let given = given.unwrap_or(found);
        ensure!(given == found, "{option} is {given}, but the model in {path} has {found}");
    }
    ensure!(
        spec.has_durations || !common.durations,
        "--durations is given, but the model in {path} has none; leave out --init, since a fit with \
         durations starts from the best plain HMM by itself"
    );
    ensure!(
        spec.is_by_subject || common.data.subject.is_none(),
        "--subject is given, but the model in {path} was fitted without it"
    );
    if args.structural.is_given() {
        let mut given = args.structural.shape();
        given.drifting = spec.shape.drifting;
        ensure!(
            given.allows(&spec.shape)?,
            "the options ask for a {}, but {path} has a {}",
            given.settled()?,
            spec.shape
        );
    }

    spec.covariance = common.covariance.first().copied().unwrap_or(spec.covariance);
    spec.check_for(1, file.schema().columns, file.schema().coded_inputs())?;
    Ok((spec, model.to_start(&args.fix, common.covariance.first().copied()).map_err(in_file)?))
}

fn warn_of_start(args: &Fit, file: &ModelFile) {
    let path = file.name();
    if args.training.em.restarts.is_some_and(|restarts| restarts.get() > 1) {
        progress::warn("--init is the only start, so --restarts has no effect");
    }
    for name in
        file.parameters().fixed().iter().filter(|name| args.fix.iter().all(|fix| fix != *name))
    {
        progress::warn(&format!("{path} was fitted with {name} held; to hold it again, use --fix"));
    }
}

fn warn_of_stop(args: &Fit, fit: &estep_model::Fit<AnyModel>) {
    let unconverged = |advice: &str| {
        let updates = counted(fit.iterations(), "update");
        progress::warn(&format!("not converged after {updates}; {advice}"));
    };
    match fit.stop {
        Stop::Interrupted => progress::warn("interrupted; this is the best model so far"),
        Stop::OutOfUpdates if args.training.em.tol != Some(0.0) => {
            unconverged("to go on, pass this model to --init or raise --iters")
        }
        Stop::Stalled => unconverged("rounding errors outweigh what is left to gain"),
        _ => {}
    }
}
