//! The likelihood-ratio test of K states against K + 1. The smaller model lies on the boundary of the
//! larger, where that is not identified, so the ratio is not χ² (McLachlan, 1987).

use std::fmt;

use super::{Bootstrap, require_most, uninterrupted};
use crate::text::aligned;
use crate::{Data, Em, Error, Kind, Result, Selection, Spec};

/// The significance level. If K is rejected at this level, K + 1 is tested next.
const SIGNIFICANCE: f64 = 0.05;
/// Once this many draws have reached the observed ratio, the p-value is known to within a third of
/// itself, and the rest are not needed (Besag and Clifford, 1991).
const ENOUGH_EXCEEDANCES: usize = 10;
/// The draws that are fitted in parallel before that count is checked again.
const BATCH: usize = 16;

/// The test of one K.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RatioTest {
    /// K
    pub states: usize,
    /// 2 (ℓ(K + 1) − ℓ(K)), where each log-likelihood leaves out what a state gains by collapsing
    /// onto tied values.
    pub statistic: f64,
    /// The data sets that it was compared with.
    pub draws: usize,
    /// The probability of so large a gain if K states are enough.
    pub p_value: f64,
}

/// Tests of ascending K. They display as a table.
#[derive(Clone, Debug, PartialEq)]
pub struct RatioTests(pub Vec<RatioTest>);

impl Bootstrap {
    /// Makes the checks of [`Self::test`] that need no model, so that they can come before a long
    /// fit.
    pub fn check_test(&self, data: Data<'_>) -> Result<()> {
        self.require(SIGNIFICANCE, data)
    }

    /// Tests `spec` against the same with one more state. The real data and each drawn set get the
    /// same two searches by `em`, so that an optimum is as likely to be missed in one as in the other.
    pub fn test(&self, spec: &Spec, data: Data<'_>, em: &Em) -> Result<RatioTest> {
        self.check_test(data)?;
        if spec.kind == Kind::Structural {
            return Err(Error::parameter("states", "a structural model has no K to test"));
        }
        let larger = Spec { states: spec.states + 1, ..spec.clone() };
        let compare = |data: Data<'_>| {
            let (null, other) =
                (uninterrupted(spec.fit(data, em)?)?, uninterrupted(larger.fit(data, em)?)?);
            let [before, after] = [&null, &other].map(|fit| fit.log_likelihood - fit.spike_credit);
            Result::<_>::Ok((2.0 * (after - before).max(0.0), null.model))
        };
        let (statistic, null) = compare(data)?;
        let (mut drawn, mut reached) = (Vec::new(), 0);
        while drawn.len() < self.draws && reached < ENOUGH_EXCEEDANCES {
            let batch = drawn.len()..self.draws.min(drawn.len() + BATCH);
            for ratio in self.each(batch, (&null, data), &|set| Ok(compare(set.rows.data()?)?.0))? {
                if reached < ENOUGH_EXCEEDANCES {
                    reached += usize::from(ratio.as_ref().is_ok_and(|&ratio| ratio >= statistic));
                    drawn.push(ratio);
                }
            }
        }
        require_most(&drawn)?;
        let (draws, itself) =
            (drawn.iter().flatten().count(), usize::from(reached < ENOUGH_EXCEEDANCES));
        let p_value = (reached + itself) as f64 / (draws + itself) as f64;
        Ok(RatioTest { states: spec.states, statistic, draws, p_value })
    }

    /// Tests each K of a selection that also has K + 1, in ascending order, until one has a p-value
    /// above 0.05. `on_start` is told before each.
    pub fn tests(
        &self,
        selection: &Selection,
        data: Data<'_>,
        em: &Em,
        on_start: &mut dyn FnMut(&Spec),
    ) -> Result<RatioTests> {
        let all = || selection.candidates().iter().map(|candidate| &candidate.spec);
        let mut specs: Vec<_> =
            all().filter(|spec| all().any(|next| next.states == spec.states + 1)).collect();
        specs.sort_by_key(|spec| spec.states);
        if specs.is_empty() {
            return Err(Error::parameter("bootstrap", "it tests K against K + 1, and needs both"));
        }
        let mut tests = Vec::<RatioTest>::new();
        for spec in specs {
            if tests.last().is_none_or(|last| last.p_value <= SIGNIFICANCE) {
                on_start(spec);
                tests.push(self.test(spec, data, em)?);
            }
        }
        Ok(RatioTests(tests))
    }
}

impl fmt::Display for RatioTests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |&RatioTest { states, statistic, draws, p_value }: &RatioTest| {
            let title = format!("{states} against {}", states + 1);
            vec![title, format!("{statistic:.2}"), draws.to_string(), format!("{p_value:.4}")]
        };
        let header =
            ["bootstrap test of K", "2 ln ratio", "draws", "p"].map(str::to_owned).to_vec();
        f.write_str(&aligned(
            &Vec::from_iter([header].into_iter().chain(self.0.iter().map(row))),
            1,
        ))
    }
}
