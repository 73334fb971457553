//! The fields of [`Lgssm`].

use estep_em::Axis::{Column, Input, State, Term};
use estep_em::Domain::{Covariance as Variance, Real};
use estep_em::{Covariance, Described, Domain, Error, Field, FieldSpec, Parameters, Result};
use estep_kalman::Varying;
use faer::Mat;

use super::{Lgssm, LgssmField, Noise, System};

/// Those of [`LgssmField::ALL`] in order, and then two that set the shape.
pub(super) const FIELDS: [FieldSpec; LgssmField::ALL.len() + 2] = [
    FieldSpec::new(
        "transition",
        &[State, State],
        Real,
        "A: how much of each latent dimension (column) carries into each (row) at the next step.",
    )
    .with_ties(),
    FieldSpec::new("transition_noise", &[State, State], Variance, "Q: the noise in each step.")
        .with_ties(),
    FieldSpec::new("observation", &[Column, State], Real, "C: the loadings of the columns.")
        .with_ties(),
    FieldSpec::new("observation_noise", &[Column, Column], Variance, "R: the noise in each row.")
        .structured()
        .with_ties(),
    FieldSpec::new("initial_mean", &[State], Real, "The mean of the first state.").with_ties(),
    FieldSpec::new("initial_covariance", &[State, State], Variance, "Its covariance."),
    FieldSpec::new("transition_offset", &[State], Real, "b: the drift in each step.")
        .optional()
        .with_ties(),
    FieldSpec::new("observation_offset", &[Column], Real, "d: each column's level.")
        .optional()
        .with_ties(),
    FieldSpec::new("transition_input", &[State, Input], Real, "B: how inputs move the state.")
        .optional()
        .with_ties(),
    FieldSpec::new("observation_input", &[Column, Input], Real, "E: how inputs move the columns.")
        .optional()
        .with_ties(),
    DIFFUSE,
    VARYING,
];
const DIFFUSE: FieldSpec =
    FieldSpec::new("diffuse", &[State], Domain::Shape, "1 for a state whose start is unknown.")
        .optional();
const VARYING: FieldSpec =
    FieldSpec::new("varying", &[Term], Domain::Input, "The input that gives each such entry.")
        .optional();

impl Described for Lgssm {
    const NAME: &'static str = "lgssm";
    const FIELDS: &'static [FieldSpec] = &FIELDS;

    fn to_parameters(&self) -> Parameters {
        let noise = &self.system.observation_noise;
        let field = |(name, spec): (LgssmField, FieldSpec)| {
            let values = self.system.field(name)?;
            let mut field = match spec.axes {
                _ if spec.is_structured && noise.structure().is_diagonal() => {
                    spec.vector(&(0..self.columns()).map(|j| noise.entry(j, j)).collect::<Vec<_>>())
                }
                [_] => spec.vector(&values.col(0).iter().copied().collect::<Vec<_>>()),
                _ => spec.matrix(values),
            };
            field.structure = spec.is_structured.then(|| noise.structure());
            if !self.is_fixed(name) {
                field.ties.clone_from(self.ties(name));
            }
            Some(field.fixed_if(self.is_fixed(name)))
        };
        let mut fields: Vec<Field> =
            LgssmField::ALL.into_iter().zip(FIELDS).filter_map(field).collect();
        let (diffuse, varying) = (self.diffuse_states(), self.varying());
        let marks: Vec<f64> = (0..self.states()).map(|i| f64::from(diffuse.contains(&i))).collect();
        // Only fields that are always there can vary, so the number of each is its place in `fields`.
        let varying = VARYING.named(varying.iter().map(|entry| {
            (fields[entry.field as usize].position_name(entry.position), entry.input as f64)
        }));
        fields.extend((!diffuse.is_empty()).then(|| DIFFUSE.vector(&marks)));
        fields.extend((!varying.values.is_empty()).then_some(varying));
        Parameters::default().in_model(Self::NAME, fields)
    }

    fn from_parameters(parameters: &Parameters) -> Result<Self> {
        let required = |name: LgssmField| parameters.field(&FIELDS[name as usize]);
        let optional = |name: LgssmField| parameters.optional(&FIELDS[name as usize]);
        let vector = |field: &Field| field.values.clone();
        let mut model = Self::new(System {
            transition: required(LgssmField::Transition)?.to_matrix(),
            transition_noise: required(LgssmField::TransitionNoise)?.to_matrix(),
            observation: required(LgssmField::Observation)?.to_matrix(),
            observation_noise: noise(required(LgssmField::ObservationNoise)?)?,
            initial_mean: vector(required(LgssmField::InitialMean)?),
            initial_covariance: required(LgssmField::InitialCovariance)?.to_matrix(),
            transition_offset: optional(LgssmField::TransitionOffset)?.map(vector),
            observation_offset: optional(LgssmField::ObservationOffset)?.map(vector),
            transition_input: optional(LgssmField::TransitionInput)?.map(Field::to_matrix),
            observation_input: optional(LgssmField::ObservationInput)?.map(Field::to_matrix),
        })?;
        if let Some(marks) = parameters.optional(&DIFFUSE)?.map(|field| &field.values) {
            if !marks.contains(&1.0) || marks.iter().any(|&mark| mark != 0.0 && mark != 1.0) {
                return Err(Error::parameter(
                    DIFFUSE.name,
                    "it must be 1 for some states, and 0 for the others",
                ));
            }
            model =
                model.diffuse(&Vec::from_iter((0..marks.len()).filter(|&i| marks[i] == 1.0)))?;
        }
        let (varying, mut entries) = (parameters.optional(&VARYING)?, Vec::new());
        for (entry, &input) in
            varying.iter().flat_map(|field| field.terms.iter().zip(&field.values))
        {
            let is_named = |name: &LgssmField| matches!(optional(*name), Ok(Some(field)) if field.is_named_by(entry));
            let name = LgssmField::ALL
                .into_iter()
                .find(is_named)
                .filter(|_| input >= 0.0 && input.fract() == 0.0);
            let name = name.ok_or_else(|| {
                let reason = format!(
                    "{entry:?} must be an entry such as transition.0.1, with the place of an input"
                );
                Error::parameter(VARYING.name, reason)
            })?;
            let position = required(name)?.position(entry)?;
            entries.push(Varying { field: name, position, input: input as usize });
        }
        if !entries.is_empty() {
            model = model.with_more(&[], entries)?;
        }
        for name in LgssmField::ALL {
            match optional(name)? {
                Some(field) if field.fixed => model = model.fix(name),
                Some(field) => model = model.with_ties(name, field.ties.clone())?,
                None => {}
            }
        }
        Ok(model)
    }
}

/// The noise in a field, which must have the structure that it declares.
fn noise(field: &Field) -> Result<Noise> {
    let (structure, side) = (field.structure.unwrap_or_default(), field.shape[0]);
    if !structure.is_diagonal() {
        return Noise::nearest(
            Mat::from_fn(side, side, |i, j| field.covariance(0, i, j)),
            structure,
        );
    }
    let variances: Vec<f64> = (0..side).map(|j| field.covariance(0, j, j)).collect();
    let is_correlated = !field.is_diagonal()
        && field.values.iter().enumerate().any(|(at, &x)| at % (side + 1) != 0 && x != 0.0);
    let is_unequal = variances.iter().any(|&variance| variance != variances[0]);
    if is_correlated || (is_unequal && structure == Covariance::Spherical) {
        let reason = format!("it is not {}, as \"covariance\" says", structure.name());
        return Err(Error::parameter(field.spec.name, reason));
    }
    super::noise::require_structure(structure)?;
    Ok(Noise::uncorrelated(variances, structure))
}
