//! The step that the gaps between the rows show.
//!
//! On a grid, most gaps are one step and the others a whole number of steps. So the commonest gap is
//! the median one, which jitter and rounding leave in place too.

use std::collections::HashSet;

use super::Step;
use super::moment::{DAY, DECIMALS, Moment};

/// Times are uneven if fewer than one in this many steps would have a row.
const SPARSEST: i128 = 10;
/// The periods that make sense only in calendar days: a week, two, a month, a quarter and a year.
const CALENDAR_SEASONS: [[f64; 2]; 5] =
    [[7.0, 7.0], [14.0, 14.0], [28.0, 31.0], [90.0, 92.0], [364.0, 366.0]];

/// The step, given each pair of neighbours in a sequence, the earlier first. There is none without
/// pairs. `seasons` has the periods, in rows, of the model's seasons.
pub(crate) fn infer_step(
    pairs: impl Iterator<Item = [Moment; 2]> + Clone,
    are_dates: bool,
    seasons: &[f64],
) -> Option<Step> {
    let gaps = pairs.clone().map(|[from, to]| to.instant() - from.instant());
    let gap = median(gaps.clone())?;
    if !are_dates {
        return Some(on_grid(pairs, Step::Number(unrounded(gaps, gap))));
    }
    if gap >= 27 * DAY
        && let Some(months) = months(pairs.clone(), gap)
    {
        return Some(on_grid(pairs, months));
    }
    let times = pairs.clone().flatten();
    let skips_weekends = || {
        times.clone().all(|time| time.weekday().is_some())
            && pairs.clone().any(|[from, to]| from.week().0 != to.week().0)
    };
    let is_in_calendar_days =
        |period: &f64| CALENDAR_SEASONS.iter().any(|[low, high]| (low..=high).contains(&period));
    Some(match gap {
        DAY if seasons.is_empty() && skips_weekends() => Step::Workday,
        DAY if !seasons.iter().any(is_in_calendar_days) && skips_weekends() => {
            on_grid(pairs, Step::Weekday)
        }
        ..DAY if seasons.is_empty() && skips_weekends() => Step::Uneven,
        ..DAY if closes_daily(pairs.clone(), gap) => Step::Uneven,
        _ if counts_open_steps(times, gap, seasons) => Step::Uneven,
        _ => on_grid(pairs, Step::Duration(gap)),
    })
}

/// The lower median. Equal neighbours are counted together, so even data take no memory.
fn median(values: impl Iterator<Item = i128>) -> Option<i128> {
    let mut runs: Vec<(i128, usize)> = Vec::new();
    values.for_each(|value| match runs.last_mut() {
        Some((last, count)) if *last == value => *count += 1,
        _ => runs.push((value, 1)),
    });
    runs.sort_unstable();
    let (total, mut below) = (runs.iter().map(|run| run.1).sum::<usize>(), 0);
    runs.into_iter().find_map(|(value, count)| {
        below += count;
        (2 * below >= total).then_some(value)
    })
}

/// The step itself if every gap is a whole number of steps, and enough of the steps have rows.
fn on_grid(mut pairs: impl Iterator<Item = [Moment; 2]>, step: Step) -> Step {
    let totals = pairs.try_fold((0, 0), |(rows, steps), [from, to]| {
        Some((rows + 1, steps + step.count(from, to).filter(|&count| count > 0)?))
    });
    if totals.is_some_and(|(rows, steps)| steps <= SPARSEST * rows) { step } else { Step::Uneven }
}

/// The mean step between times that were rounded, to nine digits. For example, decimal years that
/// differ by 0.08 or 0.09 give 1/12. A step that is a whole number is returned as it is.
fn unrounded(gaps: impl Iterator<Item = i128> + Clone, median: i128) -> i128 {
    if median % 10i128.pow(DECIMALS) == 0 {
        return median;
    }
    // Estimate the step from the gaps of about one step, and then use that estimate to count the
    // steps in all the gaps.
    let mean = |gaps: &mut dyn Iterator<Item = i128>, step: f64| {
        let (length, steps) = gaps.fold((0.0, 0.0), |(length, steps), gap| {
            (length + gap as f64, steps + (gap as f64 / step).round())
        });
        length / steps
    };
    let single =
        mean(&mut gaps.clone().filter(|gap| (gap - median).abs() <= median / 4), median as f64);
    let step = (mean(&mut gaps.into_iter(), single) as i128).max(1);
    let unit = 10i128.pow(step.ilog10().saturating_sub(8));
    (step + unit / 2) / unit * unit
}

/// A step of whole months, if the rows keep to one day of the month, or come near to it (as the
/// last working days do) without being a fixed number of days apart.
fn months(pairs: impl Iterator<Item = [Moment; 2]> + Clone, gap: i128) -> Option<Step> {
    let months = median(pairs.clone().filter_map(|[from, to]| Some(to.month()? - from.month()?)))?;
    // The range of days of the month that a row may stand for: the last day of a short month also
    // stands for any later day.
    let days = |time: Moment| {
        let date = time.civil()?;
        Some([date.day(), if date.day() == date.days_in_month() { 31 } else { date.day() }])
    };
    let days_apart = |pair: [Moment; 2]| match pair.map(days) {
        [Some(a), Some(b)] => (a[0] - b[1]).max(b[0] - a[1]).max(0),
        _ => i8::MAX,
    };
    let furthest = pairs.clone().map(days_apart).max()?;
    let is_fixed = || pairs.clone().all(|[from, to]| (to.local - from.local) % gap == 0);
    let is_monthly = months > 0 && (furthest == 0 || furthest < 7 && !is_fixed());
    is_monthly.then_some(Step::Months(i32::try_from(months).ok()?))
}

/// Whether a season counts only the steps of a day or a week that ever have a row, as 6 does for a
/// shop that closes on Sundays. Missing rows for the others would shift it.
fn counts_open_steps(
    times: impl Iterator<Item = Moment> + Clone,
    gap: i128,
    seasons: &[f64],
) -> bool {
    let may_be_open = |cycle: &i128| {
        cycle % gap == 0 && seasons.iter().any(|&period| period < (cycle / gap) as f64)
    };
    [DAY, 7 * DAY].into_iter().filter(may_be_open).any(|cycle| {
        let open: HashSet<i128> =
            times.clone().map(|time| time.local.rem_euclid(cycle) / gap).collect();
        // The series must go round the cycle several times, or steps could lack rows only because
        // it is short.
        let comes_round = times.clone().count() > 4 * open.len();
        comes_round && (open.len() as i128) < cycle / gap && seasons.contains(&(open.len() as f64))
    })
}

/// Whether the series has opening hours: it spans several days, but a quarter of the day or more
/// never has a row.
fn closes_daily(pairs: impl Iterator<Item = [Moment; 2]> + Clone, gap: i128) -> bool {
    let gaps = pairs.clone().map(|[from, to]| to.instant() - from.instant());
    if gaps.clone().all(|length| length < DAY / 4) || gaps.sum::<i128>() <= DAY {
        return false;
    }
    let parts = (DAY / gap).min(24);
    let mut has_rows = vec![false; parts as usize];
    for time in pairs.flatten() {
        has_rows[(time.local.rem_euclid(DAY) * parts / DAY) as usize] = true;
    }
    4 * has_rows.iter().filter(|&&has| !has).count() >= has_rows.len()
}
