//! Fits to rows that are in chunks, or behind bytes.

use estep_model::estep_family::rand::RngExt;
use estep_model::remote::{Chunk, Remote, merge};
use estep_model::*;

use crate::support::{Case, LENGTHS};

pub(crate) fn remote(parts: &[Rows]) -> impl Source<AnyModel> + use<> {
    let chunks = parts.iter().zip(0..).map(|(rows, number)| Chunk::new(rows.clone(), number));
    let chunks: Vec<Chunk> = chunks.collect::<Result<_>>().unwrap();
    Remote::new(move |question: &[u8]| {
        merge(chunks.iter().map(|chunk| chunk.answer(question)).collect::<Result<Vec<_>>>()?)
    })
}

pub(crate) fn sequences(case: &Case) -> Vec<Rows> {
    let (mut values, mut inputs) = (&case.values[..], &case.inputs[..]);
    let next = |&rows: &usize| Rows {
        inputs: inputs.split_off(..rows * case.input_columns()).unwrap().to_vec(),
        input_columns: case.input_columns(),
        ..Rows::new(values.split_off(..rows * case.columns).unwrap().to_vec(), case.columns)
    };
    [0].iter().chain(&LENGTHS).chain(&[0]).map(next).collect()
}

fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs(), "{found} is not {expected}");
}

#[test]
fn every_kind_is_fitted_and_refined_through_bytes() {
    for case in Case::all() {
        let (source, start) = (remote(&sequences(&case)), case.start());
        let (dataset, em) = (Dataset::of(&source).unwrap(), Em::textbook(8).prior(true));
        // A leap that the bytes could not carry would be dropped in silence.
        let leaping = em.clone().accelerate(true);
        let there = dataset.refine(start.clone(), &leaping).unwrap();
        let here = start.refine(case.data(), &leaping).unwrap();
        assert_close(there.log_likelihood, here.log_likelihood, 1e-9);

        let fit = case.spec.fit_on(&dataset, &em).unwrap();
        assert_eq!(fit.model.parameters(), here.model.parameters());
        assert_close(fit.log_likelihood, fit.model.log_likelihood(case.data()).unwrap(), 1e-9);
    }
}

/// Sorted counts, of which 20 lie between two large clusters.
fn sorted_counts() -> Vec<f64> {
    let mut random = seeded(0);
    let clusters = [(15_000, 10), (20, 400), (15_000, 2000)].into_iter();
    let levels = clusters.flat_map(|(rows, level)| std::iter::repeat_n(level, rows));
    levels.map(|level| f64::from(level + random.random_range(0..8))).collect()
}

#[test]
fn sorted_chunks_get_the_whole_search_and_bytes_change_no_bit() {
    let (values, em) = (sorted_counts(), Em::default());
    let parts: Vec<Rows> = values.chunks(4000).map(|part| Rows::new(part.to_vec(), 1)).collect();
    let files = Chunks::new(parts.len(), |number| Ok(parts[number].clone()));
    let spec = |states| Spec::new("poisson-mixture".parse().unwrap(), states);

    let fit = spec(3).fit_on(&Dataset::of(&files).unwrap(), &em).unwrap();
    assert_close(fit.model.to_parameters().fields[0].values[1] * 30_020.0, 20.0, 1e-3);
    let whole = spec(3).fit(Data::from_rows(&values, 1).unwrap(), &em).unwrap();
    assert_close(fit.log_likelihood, whole.log_likelihood, 1e-9);

    let source = remote(&parts);
    let selection =
        Selection::on((1..5).map(spec), &Dataset::of(&source).unwrap(), &em, |_| {}).unwrap();
    assert_eq!(selection.best().fit.model.to_parameters(), fit.model.to_parameters());
}

#[test]
fn an_error_in_a_chunk_keeps_its_kind_and_its_row() {
    let spec = |states| Spec::new("poisson-mixture".parse().unwrap(), states);
    let select = |source: &dyn Source<AnyModel>| {
        Selection::on((1..3).map(spec), &Dataset::of(source)?, &Em::default(), |_| {})
    };
    let mut parts = [1.0, 9.0, -1.0].map(|last| Rows::new(vec![1.0, last], 1));
    let error = select(&remote(&parts)).unwrap_err();
    assert!(matches!(error, Error::Value { row: 5, part: Part::Column(0), .. }), "{error}");

    parts[1].labels = vec![None, Some(1)];
    let selection = select(&remote(&parts[..2])).unwrap();
    assert!(matches!(selection.left_out(), [(_, Error::Value { row: 3, part: Part::Label, .. })]));

    let error = select(&remote(&[Rows::default()])).unwrap_err();
    assert!(error.to_string().contains("empty"), "{error}");
    let error = select(&Remote::new(|question: &[u8]| Ok(question[1..].to_vec()))).unwrap_err();
    assert!(error.to_string().contains("damaged"), "{error}");
}

#[test]
fn any_damage_to_an_answer_is_an_error() {
    let chunk = Chunk::new(Rows::new(vec![1.0, 2.0], 1), 0).unwrap();
    let source = Remote::new(|question: &[u8]| {
        let whole = chunk.answer(question)?;
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            assert!(merge([damaged]).is_err() && merge([&whole[..at]]).is_err());
        }
        merge([whole])
    });
    assert!(Dataset::of(&source).is_ok());
}
