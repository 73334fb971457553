//! Reads some columns of a CSV file, prints a fit of three clusters, and saves it.
//!
//! `cargo run --example fit_csv -- docs/recipes/penguins.csv 2-5 model.json`

use std::error::Error;

use estep_io::{Options, Table};
use estep_model::{Em, ModelFile, Spec, Summary};

fn main() -> Result<(), Box<dyn Error>> {
    match &Vec::from_iter(std::env::args())[..] {
        [_, csv, columns, model] => cluster(csv, columns, model),
        _ => Err("usage: fit_csv DATA COLUMN,.. MODEL".into()),
    }
}

fn cluster(csv: &str, columns: &str, model: &str) -> Result<(), Box<dyn Error>> {
    let columns = columns.split(',').map(str::to_owned).collect();
    let table = Table::read(&[csv], &Options { columns, ..Options::default() })?;

    let spec = Spec::new("gaussian-mixture".parse()?, 3);
    // `explain` gives a complaint about the data its file, line and column.
    let fit = spec.fit(table.data()?, &Em::default()).map_err(|error| table.explain(error))?;

    ModelFile::new(&fit.model, table.schema())?.write(model, None)?;
    println!("{}", Summary::new(&fit).named(table.schema())?);
    Ok(())
}

#[test]
fn the_saved_model_has_the_three_species_of_penguin() {
    let csv = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/recipes/penguins.csv");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    cluster(csv, "2-5", path.to_str().unwrap()).unwrap();

    let file = ModelFile::read(path).unwrap();
    assert_eq!(file.schema().heading(3), "mass");
    for (weight, birds) in file.parameters().fields[0].values.iter().zip([151.0, 123.0, 68.0]) {
        assert!((weight - birds / 342.0).abs() < 0.01, "{weight}");
    }
}
