//! Small copies of large data, on which starts are screened.

use rand::RngExt;

use crate::{Data, Prior, Random, Result};

/// Rows copied from larger data.
#[derive(Clone, Debug, Default)]
pub(crate) struct Subsample {
    columns: usize,
    input_columns: usize,
    values: Vec<f64>,
    inputs: Vec<f64>,
    labels: Vec<Option<usize>>,
    lengths: Vec<usize>,
    weights: Vec<f64>,
}

impl Subsample {
    fn empty(data: Data<'_>) -> Self {
        Self { columns: data.columns(), input_columns: data.input_columns(), ..Self::default() }
    }

    fn push(&mut self, data: Data<'_>, row: usize) {
        self.values.extend(data.row(row));
        self.inputs.extend(data.input(row));
        self.labels.extend(data.labels().map(|labels| labels[row]));
    }

    /// Runs of consecutive rows, spread evenly over the data. For sequence models.
    pub(crate) fn windows(data: Data<'_>, rows: usize, random: &mut Random) -> Self {
        let rows = rows.clamp(1, data.rows());
        let windows = (rows / 100).clamp(1, 32);
        let (length, stratum) = (rows / windows, data.rows() / windows);
        let starts: Vec<usize> = data.sequences().map(|rows| rows.start).collect();
        let mut sample = Self::empty(data);
        let spread =
            (0..windows).map(|window| window * stratum + random.random_range(0..=stratum - length));
        let labelled = label_examples(data).into_iter().map(|row| (row, 1));
        for (mut first, length) in spread.map(|first| (first, length)).chain(labelled) {
            // Short sequences are taken from their beginning, which the initial state describes.
            let start = starts[starts.partition_point(|&start| start <= first) - 1];
            if first - start < length {
                first = start;
            }
            for row in first..first + length {
                match sample.lengths.last_mut() {
                    Some(last) if row > first && starts.binary_search(&row).is_err() => *last += 1,
                    _ => sample.lengths.push(1),
                }
                sample.push(data, row);
            }
        }
        sample
    }

    /// Independent rows, weighted so that their log-likelihood is unbiased for a multiple of the
    /// whole. Half the draws favour rows far from the mean, so small distant clusters are kept.
    pub(crate) fn weighted(
        data: Data<'_>,
        prior: &Prior,
        rows: usize,
        random: &mut Random,
    ) -> Self {
        let columns = prior.columns();
        let varying = columns.iter().filter(|column| column.variance > 0.0).count().max(1) as f64;
        let scales: Vec<f64> = columns
            .iter()
            .map(|c| if c.variance > 0.0 { 1.0 / (c.variance * varying) } else { 0.0 })
            .collect();
        let importance = |row: usize| {
            let cells = data.row(row).iter().zip(columns).zip(&scales);
            // `max` turns a missing cell into 0.
            1.0 + cells
                .map(|((x, column), scale)| ((x - column.mean).powi(2) * scale).max(0.0))
                .sum::<f64>()
        };
        let mass = |row| if data.is_blank(row) { 0.0 } else { data.weight(row) * importance(row) };
        let total: f64 = (0..data.rows()).map(mass).sum();
        let (step, scale) = (total / rows as f64, total / data.observations());

        // One draw from each stretch of mass `step`.
        let mut sample = Self::empty(data);
        let (mut passed, mut drawn, mut target) = (0.0, 0.0, step * random.random::<f64>());
        for row in 0..data.rows() {
            passed += mass(row);
            let before = drawn;
            while target < passed {
                drawn += 1.0;
                target = step * (drawn + random.random::<f64>());
            }
            if drawn > before {
                sample.push(data, row);
                sample.weights.push((drawn - before) * scale / importance(row));
            }
        }
        for row in label_examples(data) {
            sample.push(data, row);
            sample.weights.push(1.0);
        }
        sample.lengths = vec![sample.weights.len()];
        sample
    }

    pub(crate) fn data(&self) -> Result<Data<'_>> {
        let mut data = Data::from_rows(&self.values, self.columns)?
            .with_lengths(&self.lengths)?
            .with_inputs(&self.inputs, self.input_columns)?;
        if !self.labels.is_empty() {
            data = data.with_labels(&self.labels)?;
        }
        if !self.weights.is_empty() {
            data = data.with_weights(&self.weights)?;
        }
        Ok(data)
    }
}

/// The first few rows with each label. Without them a subsample could number its states otherwise.
fn label_examples(data: Data<'_>) -> Vec<usize> {
    let mut seen = std::collections::HashMap::new();
    let labelled = data.labels().unwrap_or_default().iter().enumerate();
    let wanted = labelled.filter(|&(row, label)| {
        let usable = label.is_some() && data.weight(row) > 0.0;
        usable && *seen.entry(label).and_modify(|count| *count += 1).or_insert(1) <= 10
    });
    wanted.map(|(row, _)| row).collect()
}
