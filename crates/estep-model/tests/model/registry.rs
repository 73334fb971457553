//! The generic suite, on every family of the registry in every model.

use estep_em::check;
use estep_model::estep_hmm::{Gaussian, Hmm};
use estep_model::{
    AnyModel, Data, Described, Em, Expectation, FieldSpec, Kind, Model, ModelFile, Online,
    Parameters, Prior, Result, Sampler, Selection, Spec, Statistics, Summary, estep_family,
};

use crate::support::{Case, case};

#[test]
fn every_kind_passes_the_suite() {
    for case in Case::all() {
        let (model, data) = (case.start(), case.data());
        check::model(&model, data);
        check::described(&model, data);
        check::gradient(&model, data);
        // A structural model has a chart, and lists no coordinates.
        if case.spec.kind != Kind::Structural {
            check::coordinates(&model, data);
        }
        if let Some(family) = model.family() {
            check::monotone_when_tempered(&model, data);
            estep_family::check::family(family, data);
            assert!(estep_family::Family::reordered(family, &[2, 0, 1]).is_some());
        }
    }
}

#[test]
fn every_kind_survives_its_file_with_any_field_held() {
    for case in Case::all() {
        let parameters = case.start().to_parameters();
        let spec = Spec::of(&parameters).unwrap();
        let states = if spec.kind == Kind::Structural { 0 } else { 3 };
        assert_eq!(
            (spec.kind, spec.states, &spec.shape),
            (case.spec.kind, states, &case.spec.shape)
        );
        assert_eq!(
            (spec.covariance, spec.components),
            (case.spec.covariance, case.spec.components)
        );
        for field in &parameters.fields {
            let held = parameters.clone().with_fixed(&[field.spec.name]).unwrap();
            let model = AnyModel::from_parameters(&held).unwrap();
            let text = ModelFile::unnamed(&model).unwrap().to_json(None);
            let file = ModelFile::parse("m.json", text.as_bytes()).unwrap();
            assert_eq!(file.model::<AnyModel>().unwrap().to_parameters(), held);
            assert_eq!(file.to_json(None), text);
            let bytes = file.to_bytes();
            assert_eq!(ModelFile::from_bytes("m", &bytes).unwrap().to_json(None), text);
            if bytes.last() != Some(&0) {
                assert!(ModelFile::from_bytes("m", &bytes[..bytes.len() - 1]).is_err(), "{text}");
            }
        }
    }
}

#[test]
fn statistics_of_another_model_are_an_error() {
    let mut cases =
        ["gaussian-hmm", "gaussian-hmm", "poisson-hmm", "poisson-mixture", "lgssm"].map(case);
    cases[1].spec.states = 2;
    let mut models: Vec<_> = cases.iter().map(|case| (case.start(), case.data())).collect();
    let (first, data) = models[0].clone();
    models.push((Em::textbook(1).refine(first, data).unwrap().model, data));

    let expect = |index: usize| models[index].0.expectation(models[index].1, 1.0);
    for (a, b) in (0..models.len()).flat_map(|a| (0..models.len()).map(move |b| (a, b))) {
        let merged = Expectation::merged([expect(a), expect(b)]).unwrap();
        for statistics in [expect(b).unwrap().statistics, merged.statistics] {
            assert_eq!(models[a].0.m_step(&statistics, None).is_ok(), a == b, "{a} and {b}");
        }
    }
}

#[test]
fn every_kind_has_a_name_and_a_summary() {
    for kind in Kind::all() {
        assert_eq!(kind.to_string().parse(), Ok(kind));
        let case = Case::new(kind);
        let fit = case.spec.fit(case.data(), &Em::textbook(1).prior(true)).unwrap();
        let summary = Summary::new(&fit).with_data(case.data(), &[]);
        let (text, grids) = (summary.to_string(), summary.grids());
        let size = if kind == Kind::Structural { "model: level, AR(1)" } else { "with 3 " };
        assert!(
            text.starts_with(&format!("{kind} {size}")) && text.contains("missing cells"),
            "{text}"
        );
        let fields = &summary.parameters().fields;
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
        let is_shown = |field: &&estep_model::Field| {
            kind != Kind::Structural || field.spec.domain != estep_model::Domain::Shape
        };
        for field in fields.iter().filter(is_shown) {
            let is_spread = field.spec.domain == estep_model::Domain::Covariance
                && text.contains("standard deviations");
            assert!(
                is_spread || grids.iter().any(|grid| grid.about == field.spec.about),
                "{}",
                field.spec.name
            );
        }
    }
}

#[test]
fn erasing_a_family_changes_no_bit() {
    let (case, em) = (case("gaussian-hmm"), Em::default().restarts(3));
    let typed = Hmm::fit(Gaussian::start(3, case.spec.covariance), case.data(), &em).unwrap();
    let erased = case.spec.fit(case.data(), &em).unwrap();
    assert_eq!(
        (erased.model.to_parameters(), erased.trace),
        (typed.model.to_parameters(), typed.trace)
    );
}

#[test]
fn results_can_move_between_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<(AnyModel, Spec, Selection, Summary, ModelFile, Statistics, Online, Sampler)>();
}

/// A model whose slopes are 1% too steep.
#[derive(Clone)]
struct Steep(AnyModel);

impl Model for Steep {
    type Prepared<'a> = <AnyModel as Model>::Prepared<'a>;
    type Statistics = Statistics;

    fn prepare<'a>(&self, data: Data<'a>) -> Result<Self::Prepared<'a>> {
        self.0.prepare(data)
    }

    fn e_step(&self, data: &Self::Prepared<'_>, heat: f64) -> Result<Expectation<Statistics>> {
        self.0.e_step(data, heat)
    }

    fn m_step(&self, statistics: &Statistics, prior: Option<&Prior>) -> Result<Self> {
        self.0.m_step(statistics, prior).map(Self)
    }

    fn parameters(&self) -> usize {
        self.0.parameters()
    }

    fn gradient(&self, statistics: &Statistics, out: &mut Vec<f64>) {
        self.0.gradient(statistics, out);
        out.iter_mut().for_each(|slope| *slope *= 1.01);
    }
}

impl Described for Steep {
    const NAME: &'static str = AnyModel::NAME;
    const FIELDS: &'static [FieldSpec] = AnyModel::FIELDS;

    fn to_parameters(&self) -> Parameters {
        self.0.to_parameters()
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        AnyModel::from_parameters(parameters).map(Self)
    }
}

#[test]
#[should_panic(expected = ", not ")]
fn the_check_sees_a_wrong_gradient_in_an_hmm() {
    let case = case("poisson-hmm");
    check::gradient(&Steep(case.start()), case.data());
}
