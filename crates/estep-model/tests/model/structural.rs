//! A structural model as one of any kind.

use estep_em::check::{self, close};
use estep_model::estep_structural::{Season, Shape, Structural, Trend};
use estep_model::*;

#[test]
fn it_is_saved_and_fitted_in_chunks_like_any_model() {
    let shape = Shape { seasons: vec![Season::new(5.0)], cycle: true, ..Shape::new(Trend::Smooth) };
    let (truth, random) = (Structural::new(&shape, 0).unwrap(), &mut seeded(2));
    let chunks = [0, 1].map(|_| {
        let mut sampler = truth.sampler();
        Rows::new((0..100).map(|_| sampler.draw_with_inputs(&[], random).unwrap()[0]).collect(), 1)
    });
    let values = [&chunks[0].values[..], &chunks[1].values].concat();
    let data = Data::from_rows(&values, 1).unwrap().with_lengths(&[100, 100]).unwrap();
    check::model(&AnyModel::from(truth.clone()), data);

    let text = ModelFile::unnamed(&truth).unwrap().to_json(None);
    let saved: Structural = ModelFile::parse("m", text.as_bytes()).unwrap().model().unwrap();
    assert_eq!(saved.to_parameters(), truth.to_parameters());

    let spec = Spec::of(&truth.to_parameters()).unwrap();
    let source = Chunks::new(2, |index| Ok(chunks[index].clone()));
    let expected = spec.fit(data, &Em::default()).unwrap().log_likelihood;
    let dataset = Dataset::of(&source).unwrap();
    close(spec.fit_on(&dataset, &Em::default()).unwrap().log_likelihood, expected, 1e-9, "chunks");
    let refined = dataset.refine(truth.into(), &Em::default()).unwrap();
    assert!(refined.converged() && refined.iterations() < 100);
}
