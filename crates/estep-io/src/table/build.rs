//! Gathers the rows of one or more files into a table.

use std::{collections::HashMap, io::Read};

use super::{
    Cells, Options, Rows, Table,
    alphabet::{Alphabet, NOT_SYMBOLS},
    footer::Footer,
};
use crate::error::{Place, Result, quoted};

pub(super) struct Builder {
    table: Table,
    options: Options,
    /// Whether a model fixes the symbols.
    closed: bool,
    alphabets: Vec<Alphabet>,
    /// The sequence and the length of each run of rows, in the order read.
    runs: Vec<(usize, usize)>,
}

impl Builder {
    pub(super) fn new(options: &Options) -> Self {
        let closed = options.schema.as_ref().is_some_and(|schema| !schema.symbols.is_empty());
        Self {
            table: Table::default(),
            options: options.clone(),
            closed,
            alphabets: Vec::new(),
            runs: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, file: &str, input: impl Read) -> Result<()> {
        let mut rows =
            Rows::open(file, input, &self.options, std::mem::take(&mut self.alphabets), false)?;
        let table = &mut self.table;
        if table.origins.files.is_empty() {
            (table.schema, table.kept_names) = (rows.schema(), rows.kept_names());
            table.parts.clone_from(&rows.columns.parts);
            table.has_time = rows.columns.time.is_some();
            self.options.time = self.options.time.take().or(table.schema.time.clone());
            self.options.schema.iter_mut().for_each(|schema| schema.time = None);
        }
        // Later files follow the first, by name.
        self.options.schema.get_or_insert_with(|| table.schema.clone());

        let (first, mut footer) = (table.rows, Footer::new(table.rows));
        let (mut sequences, mut group) = (HashMap::new(), String::new());
        while footer.advance(&mut rows)? {
            let row = rows.row();
            if table.rows == first || rows.columns.group.is_some() && row.group != group {
                group.clone_from(&row.group);
                let sequence = *sequences.entry(group.clone()).or_insert(table.lengths.len());
                if sequence == table.lengths.len() {
                    table.lengths.push(0);
                    table
                        .sequence_names
                        .push(if group.is_empty() { file } else { &group }.to_owned());
                }
                self.runs.push((sequence, 0));
            }
            self.runs.last_mut().expect("a run is open").1 += 1;
            table.origins.note(table.rows, row.line);
            // Rows are mostly too short to repay a call to `memcpy`.
            row.values.iter().for_each(|&value| table.values.push(value));
            row.inputs.iter().for_each(|&input| table.inputs.push(input));
            table.weights.extend(row.weight);
            table.labels.extend(rows.columns.labels.map(|_| row.label));
            for cell in &row.kept {
                table.kept += cell;
                table.kept_ends.push(table.kept.len());
            }
            table.rows += 1;
        }
        table.warnings.extend(rows.take_warnings());
        let Rows { columns, alphabets, guessed_header, cells, .. } = rows;
        let recurs = |names: &Vec<String>| {
            let mut features = columns.features.iter().zip(&alphabets);
            features.len() == names.len()
                && features.all(|(&j, alphabet)| alphabet.contains(&names[j]))
        };
        if guessed_header.as_ref().is_some_and(recurs) {
            let reason =
                "the first row may be a header or symbols; add --header yes or --header no";
            return Err(Place::file(file).error(reason));
        }
        table.origins.files.push((file.to_owned(), columns));
        self.alphabets = alphabets;
        let end = footer.finish(table, cells)?;
        if end == first {
            return Err(Place::file(file).error("there are no rows"));
        }
        self.drop_rows_from(end);
        Ok(())
    }

    fn drop_rows_from(&mut self, rows: usize) {
        let table = &mut self.table;
        let mut excess = table.rows - rows;
        if excess == 0 {
            return;
        }
        while let Some((_, length)) = self.runs.pop_if(|(_, length)| *length <= excess) {
            excess -= length;
        }
        self.runs.last_mut().expect("a row is left").1 -= excess;
        let sequences = self.runs.iter().map(|run| run.0 + 1).max().unwrap_or(0);
        table.lengths.truncate(sequences);
        table.sequence_names.truncate(sequences);
        table.rows = rows;
        table.origins.truncate(rows);
        table.values.truncate(rows * table.schema.columns);
        table.inputs.truncate(rows * table.schema.input_columns);
        table.weights.truncate(rows);
        table.labels.truncate(rows);
        table.kept_ends.truncate(rows * table.kept_names.len());
        table.kept.truncate(table.kept_ends.last().copied().unwrap_or(0));
    }

    pub(super) fn finish(mut self) -> Result<Table> {
        if self.table.rows == 0 {
            return Err(Place::file("data").error("there are no files"));
        }
        if !self.closed {
            (0..self.alphabets.len()).try_for_each(|column| self.settle_symbols(column))?;
        }
        let table = &mut self.table;
        for column in 0..table.schema.columns {
            if table.values[column..]
                .iter()
                .step_by(table.schema.columns)
                .all(|value| value.is_nan())
            {
                let place = Place { line: None, ..table.place(0, Some(column)) };
                table.warnings.push(format!("{place}: the column has no values"));
                break;
            }
        }
        for &(sequence, length) in &self.runs {
            self.table.lengths[sequence] += length;
        }
        if self.runs.len() > self.table.lengths.len() {
            self.gather_sequences();
        }
        Ok(self.table)
    }

    /// Checks that a column is one of symbols, and renumbers them in sorted order.
    fn settle_symbols(&mut self, column: usize) -> Result<()> {
        let (table, alphabet) = (&mut self.table, &self.alphabets[column]);
        if alphabet.is_for_numbers() {
            return Ok(());
        }
        let mut counts = vec![0usize; alphabet.symbols.len()];
        let cells = table.values[column..].iter().step_by(table.schema.columns);
        cells.filter(|cell| !cell.is_nan()).for_each(|&cell| counts[cell as usize] += 1);
        // A symbol may have come only from a row of totals that was left out.
        let (symbols, codes) = alphabet.sorted(|code| counts[code] > 0);
        let cells = table.values[column..].iter_mut().step_by(table.schema.columns);
        cells.filter(|cell| !cell.is_nan()).for_each(|cell| *cell = codes[*cell as usize] as f64);
        let total: usize = counts.iter().sum();
        let first = table.place(0, Some(column));
        let place = Place { line: None, ..first.clone() };
        if total == 0 {
            return Err(place.error("the column has no values"));
        }
        if self.options.cells != Cells::Characters && total >= 20 && symbols.len() * 20 > total * 19
        {
            let reason =
                format!("{} different symbols in {total} rows; {NOT_SYMBOLS}", symbols.len());
            return Err(place.error(reason));
        }
        if let Some((a, b)) = alphabet.lookalikes() {
            table.warnings.push(format!(
                "{place}: {} and {} count as different symbols",
                quoted(a),
                quoted(b)
            ));
        }
        let is_table = self.options.cells == Cells::Symbols;
        if is_table && counts[0] == 1 && total > 1 && counts[1..].iter().all(|&count| count > 1) {
            let symbol = quoted(&alphabet.symbols[0]);
            table.warnings.push(format!("{first}: {symbol} occurs only here; if it is a header, start the lines above with #, and if a second one, add --skip 1"));
        }
        table.schema.symbols[column] = symbols;
        Ok(())
    }

    /// Brings the rows of each sequence together, where a file interleaves them.
    fn gather_sequences(&mut self) {
        let table = &mut self.table;
        let mut next: Vec<usize> = table
            .lengths
            .iter()
            .scan(0, |end, length| Some(std::mem::replace(end, *end + length)))
            .collect();
        for &(sequence, length) in &self.runs {
            table.positions.extend(next[sequence]..next[sequence] + length);
            next[sequence] += length;
        }
        scatter(&mut table.values, &table.positions);
        scatter(&mut table.inputs, &table.positions);
        scatter(&mut table.weights, &table.positions);
        scatter(&mut table.labels, &table.positions);
    }
}

/// Moves row i to `positions[i]`, in place, one cycle of the permutation at a time.
fn scatter<T>(cells: &mut [T], positions: &[usize]) {
    let width = cells.len() / positions.len();
    let mut placed = vec![false; positions.len()];
    for start in 0..positions.len() {
        let mut target = positions[start];
        while target != start && !std::mem::replace(&mut placed[target], true) {
            (0..width).for_each(|j| cells.swap(start * width + j, target * width + j));
            target = positions[target];
        }
        placed[start] = true;
    }
}
