//! Percentile intervals.

use std::f64::consts::TAU;

use estep_numeric::limits::require_room;

use super::matching::matched;
use super::{Bootstrap, require_most, uninterrupted};
use crate::{
    AnyModel, Axis, ColumnType, Data, Dataset, Described, Domain, Em, Field, Model, Parameters,
    Result, Withheld,
};

/// What a [`Bootstrap`] or a variational posterior says of each parameter, in the shape of the model's
/// fields. An entry that is fixed or not identified has NaN.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Intervals {
    /// The share of the estimates that lie within each interval.
    pub level: f64,
    /// The data sets that were fitted. Up to a tenth of those drawn may have failed. Credible
    /// intervals have none.
    pub draws: usize,
    /// The lower ends.
    pub lower: Parameters,
    /// The upper ends.
    pub upper: Parameters,
    /// The standard deviations of the estimates.
    pub deviations: Parameters,
}

impl Bootstrap {
    /// Makes the checks of [`Self::intervals`] that need no model, so that they can come before a
    /// long fit.
    pub fn check_intervals(&self, data: Data<'_>, level: f64) -> Result<()> {
        Intervals::check_level(level)?;
        self.require(0.5 * (1.0 - level), data)
    }

    /// Central intervals for a model that was fitted to `data`, such as at a `level` of 0.95. Each
    /// data set is fitted by [`Em::refine`] from the model, and has its states matched to the model's.
    pub fn intervals(
        &self,
        model: &impl Described,
        data: Data<'_>,
        em: &Em,
        level: f64,
    ) -> Result<Intervals> {
        self.intervals_of(&model.to_parameters(), data, em, level)
    }

    fn intervals_of(
        &self,
        origin: &Parameters,
        data: Data<'_>,
        em: &Em,
        level: f64,
    ) -> Result<Intervals> {
        self.check_intervals(data, level)?;
        let model = AnyModel::from_parameters(origin)?;
        require_room(
            "bootstrap",
            self.draws,
            origin.fields.iter().map(|field| field.values.len()).sum(),
        )?;
        let log_likelihood = model.log_likelihood(data)?;
        let errors =
            Dataset::from(data).standard_errors(&model, &|| em.is_stopped(log_likelihood))?;
        // Labels and fixed fields say which state is which.
        let has_fixed_labels = data.has_labels() || !origin.fixed().is_empty();
        let fits = self.each(0..self.draws, (&model, data), &|replica| {
            let fit = uninterrupted(model.clone().refine(replica.rows.data()?, em)?)?;
            Ok(if has_fixed_labels { fit.model } else { matched(fit.model, replica)? }
                .to_parameters())
        })?;
        require_most(&fits)?;
        let fits: Vec<Parameters> = fits.into_iter().flatten().collect();

        let [mut lower, mut upper, mut deviations] = [(); 3].map(|()| origin.clone());
        for (number, field) in origin.fields.iter().enumerate() {
            let is_same = |other: &&Field| {
                other.spec == field.spec
                    && other.columns == field.columns
                    && other.group == field.group
            };
            let drawn: Vec<_> = fits.iter().map(|fit| fit.fields.iter().find(is_same)).collect();
            for (index, &centre) in field.values.iter().enumerate() {
                let is_identified = match errors.entry(number, index) {
                    Ok(_) | Err(Withheld::Boundary) => true,
                    // Away from a maximum, the information matrix cannot tell whether an entry of a
                    // state-space model is identified.
                    Err(Withheld::NoMaximum) => model.family().is_some(),
                    Err(_) => false,
                };
                let is_angle = field.spec.domain == Domain::Real
                    && field.axes.last() == Some(&Axis::Column)
                    && model.column_type(field.columns[index % field.columns.len()])
                        == ColumnType::Angle;
                let near =
                    |x: f64| if is_angle { x - TAU * ((x - centre) / TAU).round() } else { x };
                // An optional field that a fit has dropped is 0.
                let values =
                    drawn.iter().map(|field| field.map_or(0.0, |field| near(field.values[index])));
                let found =
                    if is_identified { spread(values.collect(), level) } else { [f64::NAN; 3] };
                for (all, value) in [&mut lower, &mut upper, &mut deviations].into_iter().zip(found)
                {
                    all.fields[number].values[index] = value;
                }
            }
        }
        Ok(Intervals { level, draws: fits.len(), lower, upper, deviations })
    }
}

/// The two quantiles, where value i of n is at i / (n + 1), and the standard deviation.
fn spread(mut values: Vec<f64>, level: f64) -> [f64; 3] {
    values.sort_by(f64::total_cmp);
    let count = values.len() as f64;
    let quantile = |probability: f64| {
        let place = (probability * (count + 1.0)).clamp(1.0, count) - 1.0;
        let (below, above) = (values[place as usize], values[place.ceil() as usize]);
        below + place.fract() * (above - below)
    };
    let mean = values[0] + values.iter().map(|x| (x - values[0]) / count).sum::<f64>();
    let length = values.iter().fold(0.0, |sum: f64, x| sum.hypot(x - mean));
    [
        quantile(0.5 - 0.5 * level),
        quantile(0.5 + 0.5 * level),
        length / (count - 1.0).max(1.0).sqrt(),
    ]
}
