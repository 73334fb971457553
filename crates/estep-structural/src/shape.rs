//! Which components a model has.

use std::fmt;
use std::str::FromStr;

use estep_em::{Error, Result};

use crate::Transform;

/// The harmonics of a season that does not say how many it has.
const USUAL_HARMONICS: usize = 12;

/// How the level μ and its slope ν move: μₜ = μₜ₋₁ + νₜ₋₁ + noise, and νₜ = νₜ₋₁ + noise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trend {
    /// A random walk, with no slope.
    #[default]
    Level,
    /// A level with noise, and a slope that never changes: a random walk with drift.
    Steady,
    /// A level and a slope, each with noise.
    Linear,
    /// A level and a slope, with noise only in the slope: an integrated random walk.
    Smooth,
    /// A level and a slope, each with noise, where the slope decays: νₜ = φ νₜ₋₁ + noise.
    Damped,
    /// One that [`Structural::fit`](crate::Structural::fit) chooses. It may also drop seasons.
    Auto,
}

impl Trend {
    /// Every trend.
    pub const ALL: [Self; 6] =
        [Self::Level, Self::Steady, Self::Linear, Self::Smooth, Self::Damped, Self::Auto];

    /// Such as `level`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Level => "level",
            Self::Steady => "steady",
            Self::Linear => "linear",
            Self::Smooth => "smooth",
            Self::Damped => "damped",
            Self::Auto => "auto",
        }
    }

    /// Whether it has a slope that starts diffuse. A damped one starts stationary.
    pub fn has_diffuse_slope(self) -> bool {
        matches!(self, Self::Steady | Self::Linear | Self::Smooth)
    }
}

impl FromStr for Trend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let refusal = || {
            Error::parameter(
                "trend",
                format!("{name:?} is not level, steady, linear, smooth, damped or auto"),
            )
        };
        Self::ALL.into_iter().find(|trend| trend.name() == name).ok_or_else(refusal)
    }
}

/// A pattern that repeats, and may change slowly. It parses from `12`, or `365.25:4` with harmonics.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Season {
    /// The rows after which it repeats: 2 or more.
    pub period: f64,
    /// The number of sine waves that it is made of. With none given, a model's only season is the
    /// dummy seasonal if its period is whole, and any other has up to 12, as far as the data support them.
    pub harmonics: Option<usize>,
}

impl Season {
    /// A season in its usual form.
    pub fn new(period: f64) -> Self {
        Self { period, harmonics: None }
    }
}

impl FromStr for Season {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let season = || match text.trim().split_once(':') {
            None => text.trim().parse().ok().map(Self::new),
            Some((period, count)) => {
                Some(Self { period: period.parse().ok()?, harmonics: Some(count.parse().ok()?) })
            }
        };
        let reason = "expected a period such as 12, or with its harmonics, such as 365.25:4";
        season().ok_or_else(|| Error::parameter("season", reason))
    }
}

impl fmt::Display for Season {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.period)?;
        self.harmonics.map_or(Ok(()), |count| write!(f, ":{count}"))
    }
}

/// The components of a [`Structural`](crate::Structural) model. It always has irregular noise.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    /// The trend.
    pub trend: Trend,
    /// The seasons.
    pub seasons: Vec<Season>,
    /// Whether there is a damped cycle, whose period is learned.
    pub cycle: bool,
    /// The order of a stationary autoregression, or 0.
    pub autoregression: usize,
    /// How many of the inputs, counted from the last, have coefficients that are random walks.
    /// The others have fixed coefficients.
    pub drifting: usize,
    /// What the components add up to.
    pub transform: Transform,
}

impl Shape {
    /// The most states that the components may need. A row costs their square.
    pub const MAX_STATES: usize = 400;
    /// The highest order of autoregression. A row costs its cube.
    const MAX_ORDER: usize = 60;

    /// A trend and noise.
    pub fn new(trend: Trend) -> Self {
        Self { trend, ..Self::default() }
    }

    /// The same shape with its seasons in rising order, and the harmonics that each has. It refuses
    /// seasons that cannot be, and more states than [`Self::MAX_STATES`].
    pub fn settled(&self) -> Result<Self> {
        let mut seasons = self.seasons.clone();
        seasons.sort_by(|a, b| a.period.total_cmp(&b.period));
        let refuse = |reason: String| Err(Error::parameter("season", reason));
        if let Some(pair) = seasons.windows(2).find(|pair| pair[0].period == pair[1].period) {
            return refuse(format!("the period {} is given twice", pair[0].period));
        }
        let mut states = self.autoregression as f64 + self.drifting as f64 + 4.0;
        for Season { period, harmonics } in &mut seasons {
            let most = (*period / 2.0) as usize;
            if !(2.0..1e15).contains(period) {
                return refuse(format!("a period is a number of at least 2 rows, not {period}"));
            }
            if harmonics.is_some_and(|count| !(1..=most).contains(&count)) {
                return refuse(format!("a period of {period} has 1 to {most} harmonics"));
            }
            if self.seasons.len() > 1 || period.fract() != 0.0 {
                harmonics.get_or_insert(most.min(USUAL_HARMONICS));
            }
            states += harmonics.map_or(*period - 1.0, |count| 2.0 * count as f64);
        }
        if self.autoregression > Self::MAX_ORDER {
            let (order, most) = (self.autoregression, Self::MAX_ORDER);
            return Err(Error::parameter("ar", format!("{order} is beyond the limit of {most}")));
        }
        if states > Self::MAX_STATES as f64 {
            return refuse(format!(
                "the components need about {states} states, beyond the limit of {}; \
                 give a long season a few harmonics, such as 8766:10",
                Self::MAX_STATES
            ));
        }
        Ok(Self { seasons, ..self.clone() })
    }

    /// [`Self::settled`] for sequences of this mean length. A season that does not say how many
    /// harmonics it has gets no more than such a sequence supports, but at least one.
    ///
    /// H harmonics of a period P can be fitted stably only if no stretch of the period that is longer
    /// than P / 2H goes unobserved (Gröchenig's condition). Beyond that, the fitted values in the
    /// unobserved stretch grow exponentially with H.
    pub fn supported_by(&self, rows: f64) -> Result<Self> {
        let mut settled = self.settled()?;
        for Season { period, harmonics } in &mut settled.seasons {
            if self.seasons.contains(&Season::new(*period)) && rows < *period {
                let most = (*period / (2.0 * (*period - rows + 1.0))) as usize;
                *harmonics = harmonics.map(|usual| usual.min(most.max(1)));
            }
        }
        Ok(settled)
    }

    /// Whether a fit that asked for this shape can have ended with the `fitted` one.
    pub fn allows(&self, fitted: &Self) -> Result<bool> {
        let mut settled = self.settled()?;
        if self.trend == Trend::Auto {
            settled.trend = fitted.trend;
            settled
                .seasons
                .retain(|asked| fitted.seasons.iter().any(|kept| kept.period == asked.period));
        }
        if self.transform == Transform::Auto {
            settled.transform = fitted.transform;
        }
        for (season, found) in settled.seasons.iter_mut().zip(&fitted.seasons) {
            if self.seasons.contains(&Season::new(season.period)) && found.harmonics.is_some() {
                season.harmonics = season.harmonics.min(found.harmonics);
            }
        }
        Ok(settled == *fitted)
    }

    /// What a season of a settled shape is called.
    pub(crate) fn season_name(&self, season: &Season) -> String {
        match self.seasons.len() {
            1 => "seasonal".to_owned(),
            _ => format!("seasonal_{}", season.period),
        }
    }
}

/// Such as `linear trend, season 12, cycle`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.trend {
            Trend::Level => f.write_str("level")?,
            trend => write!(f, "{} trend", trend.name())?,
        }
        self.seasons.iter().try_for_each(|season| write!(f, ", season {season}"))?;
        f.write_str(if self.cycle { ", cycle" } else { "" })?;
        match self.autoregression {
            0 => {}
            order => write!(f, ", AR({order})")?,
        }
        match self.transform {
            Transform::None => Ok(()),
            transform => write!(f, ", {} transform", transform.name()),
        }
    }
}
