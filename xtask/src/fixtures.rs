//! The two spins files of `fixtures/`.

use std::path::Path;

use anyhow::Result;
use estep_lgssm::seeded;

use crate::gatsby::spins;
use crate::inputs::File;
use crate::output::write_all;

/// Samples 1000 steps of training and of test data from the printed model, into `folder`.
pub fn write_fixtures(folder: &Path) -> Result<()> {
    let model = spins::printed()?;
    let mut files = Vec::new();
    for (file, seed) in [(File::Spins, 1), (File::SpinsTest, 2)] {
        let values = model.sample(1000, &mut seeded(seed))?.values;
        let line = |row: &[f64]| row.iter().map(|x| format!("{x:10.5}")).collect::<String>() + "\n";
        files.push((file.name().into(), values.chunks(model.columns()).map(line).collect()));
    }
    write_all(folder, &files)?;
    eprintln!("wrote the spins files in {}", folder.display());
    Ok(())
}
