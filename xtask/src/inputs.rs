//! The data files, read and checked before anything runs.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use estep_em::Data;
use estep_io::{Cells, Options, Table};

/// A data file of the Gatsby assignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum File {
    Digits,
    Geyser,
    Abc,
    Spins,
    SpinsTest,
}

impl File {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Digits => "binarydigits.txt",
            Self::Geyser => "geyser.txt",
            Self::Abc => "abc.txt",
            Self::Spins => "ssm_spins.txt",
            Self::SpinsTest => "ssm_spins_test.txt",
        }
    }

    /// The [`Input::checksum`] of the course's own file.
    fn course_checksum(self) -> u32 {
        match self {
            Self::Digits => 0x350f_3870,
            Self::Geyser => 0xabd2_df9d,
            Self::Abc => 0xb822_b99f,
            Self::Spins => 0x3872_db03,
            Self::SpinsTest => 0x7dfa_9b34,
        }
    }

    /// Enough rows for the largest model that the question fits.
    fn fewest_rows(self) -> usize {
        match self {
            Self::Digits | Self::Abc => 20,
            Self::Geyser | Self::Spins | Self::SpinsTest => 100,
        }
    }
}

/// The numbers in one file. A, B and C are 0, 1 and 2.
pub(crate) struct Input {
    values: Vec<f64>,
    columns: usize,
    /// A CRC of the numbers, whatever their layout in the file.
    pub(crate) checksum: u32,
    pub(crate) is_course: bool,
    pub(crate) is_fixture: bool,
}

impl Input {
    pub(crate) fn read(folder: &Path, file: File) -> Result<Self> {
        let (values, columns) = read_checked(&folder.join(file.name()), file)?;
        let fixture = read_checked(&crate::fixtures().join(file.name()), file);
        let mut crc = flate2::Crc::new();
        values.iter().for_each(|value| crc.update(&value.to_le_bytes()));
        Ok(Self {
            checksum: crc.sum(),
            is_course: crc.sum() == file.course_checksum(),
            is_fixture: fixture.is_ok_and(|fixture| fixture.0 == values),
            values,
            columns,
        })
    }

    pub(crate) fn data(&self) -> Data<'_> {
        Data::from_rows(&self.values, self.columns)
            .expect("a table has whole rows of finite values")
    }
}

pub(crate) type Inputs = BTreeMap<File, Input>;

fn read_checked(path: &Path, file: File) -> Result<(Vec<f64>, usize)> {
    let cells = if file == File::Abc { Cells::Characters } else { Cells::Numbers };
    let table = Table::read(&[path], &Options { cells, ..Options::default() })?;
    let (name, rows, columns) = (path.display(), table.rows(), table.schema().columns);
    table.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));

    let (fits, wanted) = match file {
        File::Digits => (columns > 1 && columns.isqrt().pow(2) == columns, "a square image"),
        File::Geyser => (columns == 2, "a duration and a wait"),
        File::Abc => (true, ""),
        File::Spins | File::SpinsTest => (columns == 5, "5 sensors"),
    };
    ensure!(fits, "{name}: each row should hold {wanted}, but the number of columns is {columns}");

    let mut values = Vec::with_capacity(table.values().len());
    for (index, &value) in table.values().iter().enumerate() {
        let place = || table.place(index / columns, Some(index % columns));
        ensure!(!value.is_nan(), "{}: a value is missing", place());
        match file {
            File::Abc => match table.schema().symbols[0][value as usize].as_str() {
                "A" => values.push(0.0),
                "B" => values.push(1.0),
                "C" => values.push(2.0),
                blank if blank.trim().is_empty() => {}
                other => bail!("{}: the symbol `{other}` is not A, B or C", place()),
            },
            File::Digits if value != 0.0 && value != 1.0 => {
                bail!("{}: a pixel should be 0 or 1, not {value}", place())
            }
            _ => values.push(value),
        }
    }
    let (found, needed) = (values.len() / columns, file.fewest_rows());
    ensure!(found >= needed, "{name}: {found} observations are too few; {needed} are needed");
    if !matches!(file, File::Digits | File::Abc) {
        for column in 0..columns {
            let varies = (1..rows).any(|row| values[row * columns + column] != values[column]);
            ensure!(varies, "{name}: column {} is constant", column + 1);
        }
    }
    Ok((values, columns))
}
