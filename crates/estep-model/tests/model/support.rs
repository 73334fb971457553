use estep_model::estep_family::rand::RngExt;
use estep_model::{
    AnyModel, ColumnType, Covariance, Data, Em, Emission, FAMILIES, Kind, Spec, seeded,
};

pub(crate) const LENGTHS: [usize; 3] = [200, 1, 279];

/// Rows that suit a [`Spec`], from three regimes and with a few gaps.
pub(crate) struct Case {
    pub(crate) spec: Spec,
    pub(crate) values: Vec<f64>,
    pub(crate) columns: usize,
    /// With any covariates, row after row.
    pub(crate) inputs: Vec<f64>,
}

impl Case {
    /// A mixed model gets two columns, far apart, for every family of the registry.
    pub(crate) fn new(kind: Kind) -> Self {
        let mut spec = Spec::new(kind, 3);
        spec.shape.autoregression = usize::from(kind == Kind::Structural);
        let types = match kind.column_type() {
            Some(only) if kind == Kind::Structural => vec![only],
            Some(only) => vec![only; if only.is_nominal() { 6 } else { 3 }],
            None => {
                FAMILIES.iter().rev().chain(FAMILIES).map(|family| family.column_type).collect()
            }
        };
        if kind.emission() == Some(Emission::Mixed) {
            let (middle, families) = (FAMILIES.len(), FAMILIES.iter().enumerate());
            spec.groups =
                families.map(|(i, one)| (one, vec![middle + i, middle - 1 - i])).collect();
        }
        let (mut random, mut values) = (seeded(1), Vec::new());
        for row in 0..LENGTHS.iter().sum() {
            for (column, column_type) in types.iter().enumerate() {
                let level = ((row / 20 + column) % 3) as f64;
                let wait = -(1.0 - random.random::<f64>()).ln();
                let value = match column_type {
                    ColumnType::Count => (wait * (1.0 + 4.0 * level * level)).floor(),
                    ColumnType::Binary => f64::from(random.random_bool(0.15 + 0.35 * level)),
                    ColumnType::Symbol => (level + (0.7 * wait).floor()) % 3.0,
                    ColumnType::Positive if column % 2 == 0 && wait < 0.1 => 0.0,
                    ColumnType::Proportion => {
                        1.0 / (1.0 + (2.5 - 1.5 * level - 0.5 * wait.ln()).exp())
                    }
                    ColumnType::Angle => 2.0 * level + 0.5 * wait - random.random::<f64>(),
                    _ => 3.0 * level + wait + random.random::<f64>(),
                };
                values.push(if random.random_bool(0.04) { f64::NAN } else { value });
            }
        }
        Self { spec, values, columns: types.len(), inputs: Vec::new() }
    }

    /// The same rows, with inputs and covariates that say a little about them.
    pub(crate) fn with_inputs(mut self, inputs: usize, lags: usize, covariates: usize) -> Self {
        let (mut random, width) = (seeded(2), inputs + covariates);
        let input = |cell: usize| (cell / width / 20 % 3) as f64 + 4.0 * random.random::<f64>();
        self.inputs = (0..width * self.values.len() / self.columns).map(input).collect();
        (self.spec.lags, self.spec.covariates) = (lags, covariates);
        self
    }

    /// Each regression, and covariates in each model.
    pub(crate) fn regressions() -> Vec<Self> {
        let mut cases = vec![
            case("gaussian-mixture").with_inputs(2, 1, 1),
            case("gaussian-hmm").with_inputs(0, 2, 0),
            case("gaussian-hmm").with_inputs(1, 1, 1),
            case("student-mixture").with_inputs(1, 0, 0),
            case("student-hmm").with_inputs(0, 1, 0),
            case("bernoulli-mixture").with_inputs(2, 0, 0),
            case("poisson-hmm").with_inputs(1, 0, 2),
            case("negative-binomial-mixture").with_inputs(2, 0, 0),
            case("categorical-mixture").with_inputs(0, 0, 2),
            case("mixed-hmm").with_inputs(1, 0, 1),
        ];
        (cases[1].spec.covariance, cases[2].spec.components) = (Covariance::Diagonal, 2);
        (cases[3].spec.covariance, cases[4].spec.covariance) = (Covariance::Vei, Covariance::Tied);
        cases[0].spec.covariance = Covariance::Vve;
        cases
    }

    pub(crate) fn input_columns(&self) -> usize {
        self.inputs.len() * self.columns / self.values.len()
    }

    /// Every kind, every structure in some of them, every HMM with components, and the regressions.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let plain = Kind::all().flat_map(|kind| {
            let mut cases = vec![Self::new(kind)];
            let is_tried = |form: &&Covariance| match kind.to_string().as_str() {
                "gaussian-mixture" | "lgssm" => true,
                "gaussian-hmm" => ["VVI", "EEE", "VII", "VVE"].contains(&form.code()),
                "student-mixture" => ["VVI", "EEE", "VEV"].contains(&form.code()),
                _ => **form == Covariance::Vei,
            };
            for &structure in kind.structures().iter().skip(1).filter(is_tried) {
                cases.push(Self::new(kind));
                cases.last_mut().unwrap().spec.covariance = structure;
            }
            if matches!(kind, Kind::Hmm(_)) {
                cases.push(Self::new(kind));
                cases.last_mut().unwrap().spec.components = 2;
            }
            cases
        });
        plain.chain(Self::regressions())
    }

    pub(crate) fn data(&self) -> Data<'_> {
        let data = Data::from_rows(&self.values, self.columns).unwrap();
        data.with_lengths(&LENGTHS)
            .unwrap()
            .with_inputs(&self.inputs, self.input_columns())
            .unwrap()
    }

    /// A model some way from the optimum. A test that fails shows which.
    pub(crate) fn start(&self) -> AnyModel {
        println!("{:?}", self.spec);
        self.spec.fit(self.data(), &Em::textbook(1).prior(true)).unwrap().model
    }
}

pub(crate) fn case(kind: &str) -> Case {
    Case::new(kind.parse().unwrap())
}
