//! One bootstrap data set: rows drawn from a model, with the lengths, inputs and gaps of the real
//! data.

use crate::{AnyModel, Data, Error, Part, Random, Result, Rows};

/// The most rows that weights may stand for.
const MAX_WEIGHT: f64 = 1e7;

pub(super) struct Replica {
    pub(super) rows: Rows,
    /// The state behind each row, if states are discrete.
    pub(super) states: Vec<usize>,
}

impl Replica {
    pub(super) fn draw(model: &AnyModel, like: Data<'_>, random: &mut Random) -> Result<Self> {
        let mut rows = Rows::new(Vec::new(), like.columns());
        rows.input_columns = like.input_columns();
        let mut states = Vec::new();
        // A weight repeats its row, or in a mixture by subject its whole sequence.
        let is_by_subject = model.is_by_subject();
        let copies = |rows: std::ops::Range<usize>| {
            let weight = rows.clone().find(|&row| !like.is_blank(row)).map(|row| like.weight(row));
            std::iter::repeat_n(rows, weight.filter(|_| is_by_subject).unwrap_or(1.0) as usize)
        };
        let repeats = |row| if is_by_subject { 1 } else { like.weight(row) as usize };
        for sequence in like.sequences().flat_map(copies) {
            let (mut sampler, mut length) = (model.sampler(), 0);
            for row in sequence.flat_map(|row| std::iter::repeat_n(row, repeats(row))) {
                let (observed, inputs) = (like.row(row), like.input(row));
                let (drawn, state) = sampler.redraw(observed, inputs, random)?;
                let cells = drawn.iter().zip(observed);
                rows.values.extend(cells.map(|(&new, old)| if old.is_nan() { *old } else { new }));
                rows.inputs.extend(inputs);
                rows.labels.extend(like.labels().map(|labels| labels[row].and(state)));
                states.extend(state);
                length += 1;
            }
            rows.lengths.extend((length > 0).then_some(length));
        }
        Ok(Self { rows, states })
    }
}

pub(super) fn require_whole_weights(data: Data<'_>) -> Result<()> {
    let weights = data.weights().unwrap_or_default();
    if let Some(row) = weights.iter().position(|weight| weight.fract() != 0.0) {
        let reason = format!("the bootstrap needs a whole number of rows, not {}", weights[row]);
        return Err(Error::Value { row, part: Part::Weight, reason });
    }
    match weights.iter().sum::<f64>() {
        ..=MAX_WEIGHT => Ok(()),
        total => Err(Error::Data(format!(
            "the weights stand for {total:.1e} rows, beyond the bootstrap's limit of {MAX_WEIGHT:e}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ModelFile, seeded};

    fn replica(kind: &str, fields: &str, like: Data<'_>) -> Replica {
        let text = format!(r#"{{"format": 2, "model": "{kind}", {fields}}}"#);
        let model = ModelFile::parse("m.json", text.as_bytes()).unwrap().model().unwrap();
        Replica::draw(&model, like, &mut seeded(0)).unwrap()
    }

    #[test]
    fn totals_gaps_weights_and_labels_carry_over() {
        let fields = r#""weights": [0, 1], "families": [{"family": "multinomial", "columns": [2, 1, 0],
            "probabilities": [[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]], "totals": [9, 9]}]"#;
        let values = [500.0, 0.0, 0.0, 7.0, 7.0, 7.0, 90.0, f64::NAN, 0.0];
        let like = Data::from_rows(&values, 3).unwrap().with_weights(&[2.0, 0.0, 1.0]).unwrap();
        let rows =
            replica("mixed-mixture", fields, like.with_labels(&[None, None, Some(0)]).unwrap())
                .rows;
        let total = |row: &[f64]| row.iter().filter(|x| !x.is_nan()).sum::<f64>();
        assert_eq!(rows.values.chunks(3).map(total).collect::<Vec<_>>(), [500.0, 500.0, 90.0]);
        assert!(
            rows.values[2] > 250.0
                && rows.values[..3] != rows.values[3..6]
                && rows.values[7].is_nan()
        );
        assert_eq!((rows.labels, rows.weights), (vec![None, None, Some(1)], Vec::new()));
    }

    #[test]
    fn each_sequence_goes_on_from_its_first_rows() {
        let fields = r#""weights": [1], "intercepts": [[0]], "lag_coefficients": [[[[0.5], [0.25]]]],
            "covariances": [[[1e-12]]]"#;
        let like = Data::from_rows(&[8.0, 4.0, 0.0, 0.0, 40.0, 20.0, 0.0], 1).unwrap();
        let rows = replica("gaussian-mixture", fields, like.with_lengths(&[4, 3]).unwrap()).rows;
        let rounded: Vec<f64> = rows.values.iter().map(|x| (100.0 * x).round() / 100.0).collect();
        assert_eq!(
            (rounded, rows.lengths),
            (vec![8.0, 4.0, 4.0, 3.0, 40.0, 20.0, 20.0], vec![4, 3])
        );
    }
}
