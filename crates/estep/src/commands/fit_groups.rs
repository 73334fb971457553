//! `fit --by`: a model for each group.

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use estep_io::PanelTable;
use estep_model::{ByGroup, Em, GroupModel, GroupRows, ModelFile, Spec};

use super::fit::{require_families, spec_for, start};
use super::{
    job::Models,
    precision::Precision,
    training::{check_columns, require_few_symbols},
};
use crate::{
    args::{Fit, require},
    interrupt,
    output::Output,
    progress,
};

/// Every group starts from the one model of any `init`, or each from its own.
pub(super) fn fit(args: &Fit, spec: &Spec, init: Option<&Models>) -> Result<()> {
    let common = &args.training;
    require(common.report.is_none(), || {
        "--report is about one model, and --by fits many; fit one group's rows alone to see it"
            .into()
    })?;
    let mut options = common.options(spec.needs(), init.map(Models::schema))?;
    options.by = options.by.or(init.and_then(Models::position_of_groups));
    spec.check()?;
    let output = Output::open(common.output.as_deref(), &common.files)?;
    let table = super::read_panel(&common.files, &options)?;
    let columns = (table.schema(), table.parts());
    check_columns(common, spec, 1, columns)?;
    if init.is_none() {
        require_few_symbols(common, table.split().groups().len(), table.schema())?;
    }
    require_families(&spec_for(args, spec, columns), spec, init.map(|init| &init.file))?;

    let (names, done) = (table.split().names(), AtomicUsize::new(0));
    progress::begin(format!("fitting {} groups", names.len()));
    interrupt::start_fitting();
    let em = common.em.em().on_update(|_| interrupt::flow());
    let outcomes = table.split().map(|group| {
        let file = init.map(|init| start_of(init, &names[group])).transpose();
        let outcome = file.and_then(|file| fit_group(args, (spec, file), &em, &table, group));
        progress::advance(done.fetch_add(1, Relaxed) + 1, names.len());
        outcome.map_err(|error| format!("{error:#}"))
    });
    progress::finish();
    let models = ByGroup::new(
        table.by().clone(),
        table.schema(),
        names.iter().cloned().zip(outcomes).collect(),
    )?;
    // The program ends here, and to free thousands of models one by one takes time.
    let models = ManuallyDrop::new(models);
    if interrupt::requested() {
        progress::warn("interrupted; these are the models so far");
    }
    models.warnings().iter().for_each(|warning| progress::warn(warning));

    let shows_summary = !output.is_stdout();
    output.write(&models.to_json())?;
    interrupt::stop_fitting();
    if shows_summary { Output::stdout().write(&models.to_string()) } else { Ok(()) }
}

fn start_of<'a>(init: &'a Models, name: &str) -> Result<&'a ModelFile> {
    let Some(groups) = &init.groups else { return Ok(&init.file) };
    let fitted = groups.get(name).and_then(|outcome| outcome.as_ref().ok());
    fitted.map(GroupModel::file).ok_or_else(|| anyhow!("the --init file has no model for it"))
}

fn fit_group(
    args: &Fit,
    (spec, init): (&Spec, Option<&ModelFile>),
    em: &Em,
    table: &PanelTable,
    group: usize,
) -> Result<GroupModel> {
    ensure!(!interrupt::requested(), "the fit was interrupted before its turn");
    let start = init.map(|file| start(args, file)).transpose()?.map(|found| found.1);
    let needs = start.as_ref().map_or_else(|| spec.needs(), |model| model.needs());
    let fit = |rows: &GroupRows| {
        let (wanted, dataset) =
            (spec_for(args, spec, (&rows.schema, table.parts())), rows.dataset()?);
        Precision::check(&args.precision, &wanted, start.as_ref(), dataset.in_memory()?)?;
        let clock = Instant::now();
        let fit = match start {
            Some(model) => dataset.refine(model, em)?,
            None => wanted.fit_on(&dataset, em)?,
        };
        let (seconds, mut precision) = (clock.elapsed().as_secs_f64(), Precision::default());
        let found =
            precision.find(&args.precision, &fit, &dataset, (em, args.training.em.seed), |_| ());
        let mut fitted =
            GroupModel::of_fit(fit, seconds, rows, em, |file| precision.added_to(file))?;
        // A fault in the standard errors or the bootstrap does not lose the model.
        found.err().iter().for_each(|error| fitted.add_warning(&error.to_string()));
        precision.warning.iter().for_each(|warning| fitted.add_warning(warning));
        Ok(fitted)
    };
    let fitted = table.panel().with_rows(group, (&needs, init.map(ModelFile::schema)), fit);
    Ok(fitted.map_err(|error| table.explain(error))?)
}
