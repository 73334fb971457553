//! Moves that split a state by what came before it.
//!
//! Two states may have the same emissions and differ only in their transitions, as in a grammar or a
//! sequence of stages. The moves that all models share look only at emissions, and cannot see that. The
//! moves here judge a split or a merge on the path of most probable states, by its Markov log-likelihood
//! Σᵢⱼ cᵢⱼ ln(cᵢⱼ / cᵢ), where cᵢⱼ counts the transitions from i to j and cᵢ = Σⱼ cᵢⱼ.

use std::collections::BTreeMap;

use estep_em::Data;
use estep_em::faer::MatRef;
use estep_em::tuning::BATCH;

/// A spell: consecutive rows in one state.
struct Spell {
    rows: std::ops::Range<usize>,
    state: usize,
    /// The states of the spells on either side, if its sequence has them.
    before: Option<usize>,
    after: Option<usize>,
}

/// The spells of `state` that follow one of state `before` become a new state, for this `gain` in
/// log-likelihood.
struct Split {
    gain: f64,
    state: usize,
    before: Option<usize>,
}

/// All the rows of `state` go to state `into`, for this `loss` in log-likelihood.
struct Merge {
    loss: f64,
    state: usize,
    into: usize,
}

/// A new state for each row, and the nats that it is expected to gain.
pub(crate) struct Relabelling {
    pub(crate) gain: f64,
    pub(crate) path: Vec<usize>,
}

/// Σ c ln(c / Σc): the maximised log-likelihood of a categorical distribution with the counts c.
fn log_likelihood(counts: impl Iterator<Item = f64>) -> f64 {
    let term = |count: f64| if count > 0.0 { count * count.ln() } else { 0.0 };
    let (sum, total) = counts.fold((0.0, 0.0), |(sum, total), c| (sum + term(c), total + c));
    sum - term(total)
}

/// The cheapest merge of each state, as (state, into), and a few ways to follow one with a
/// split. The most promising come first.
/// Entry (k, h) of `emissions` is the log-density that state h gives to all the rows of state k.
pub(crate) fn relabellings(
    data: Data<'_>,
    path: &[usize],
    emissions: MatRef<'_, f64>,
) -> (Vec<(usize, usize)>, Vec<Relabelling>) {
    let (states, spells) = (emissions.nrows(), spells(data, path));
    // The moves out of each state, by the state before its spell.
    let mut by_context = BTreeMap::<_, BTreeMap<usize, f64>>::new();
    let mut counts = vec![vec![0.0; states]; states];
    for spell in &spells {
        let moves = by_context.entry((spell.state, spell.before)).or_default();
        let stays = (spell.state, spell.rows.len() as f64 - 1.0);
        for (to, count) in spell.after.map(|to| (to, 1.0)).into_iter().chain([stays]) {
            *moves.entry(to).or_default() += count;
            counts[spell.state][to] += count;
        }
    }
    let split = |(&(state, before), moves): (&(usize, Option<usize>), &BTreeMap<usize, f64>)| {
        let all = || counts[state].iter().copied();
        let rest = all().enumerate().map(|(to, count)| count - moves.get(&to).unwrap_or(&0.0));
        let gain = log_likelihood(moves.values().copied()) + log_likelihood(rest);
        Split { gain: gain - log_likelihood(all()), state, before }
    };
    let mut splits: Vec<Split> = by_context.iter().map(split).filter(|s| s.gain > 0.0).collect();
    splits.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    let mut merges: Vec<Merge> =
        (0..states).filter_map(|k| cheapest_merge(k, &counts, emissions)).collect();
    merges.sort_by(|a, b| a.loss.total_cmp(&b.loss));
    // With two predecessors, either one gives the same split.
    splits.dedup_by_key(|split| split.state);
    merges.dedup_by(|a, b| (a.state, a.into) == (b.into, b.state));

    let mut pairs: Vec<(&Split, &Merge)> = (splits.iter().take(BATCH))
        .flat_map(|split| merges.iter().take(BATCH).map(move |merge| (split, merge)))
        .filter(|(split, merge)| split.state != merge.state)
        .collect();
    let gain = |(split, merge): &(&Split, &Merge)| split.gain - merge.loss;
    pairs.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    let relabel = |pair @ (split, merge): &(&Split, &Merge)| {
        let mut path = path.to_vec();
        for spell in &spells {
            if spell.state == merge.state {
                path[spell.rows.clone()].fill(merge.into);
            } else if (spell.state, spell.before) == (split.state, split.before) {
                path[spell.rows.clone()].fill(merge.state);
            }
        }
        Relabelling { gain: gain(pair), path }
    };
    let relabellings = pairs.iter().take(BATCH).map(relabel).collect();
    (merges.iter().map(|merge| (merge.state, merge.into)).collect(), relabellings)
}

fn spells(data: Data<'_>, path: &[usize]) -> Vec<Spell> {
    let mut spells = Vec::new();
    for sequence in data.sequences() {
        let (mut first, mut before) = (sequence.start, None);
        for run in path[sequence.clone()].chunk_by(|a, b| a == b) {
            let end = first + run.len();
            let after = sequence.contains(&end).then(|| path[end]);
            spells.push(Spell { rows: first..end, state: run[0], before, after });
            (first, before) = (end, Some(run[0]));
        }
    }
    spells
}

/// The merge of a state that loses least, in emissions and transitions together.
fn cheapest_merge(state: usize, counts: &[Vec<f64>], emissions: MatRef<'_, f64>) -> Option<Merge> {
    let states = 0..counts.len();
    let merge = |into: usize| {
        let others = || states.clone().filter(move |&other| other != state && other != into);
        // Moves from another state into either of the two become one move, which is more probable.
        let saved: f64 = others()
            .map(|from| -log_likelihood([counts[from][state], counts[from][into]].into_iter()))
            .sum();
        let both = |to: usize| counts[state][to] + counts[into][to];
        let merged = log_likelihood(others().map(both).chain([both(state) + both(into)]));
        let apart: f64 =
            [state, into].map(|k| log_likelihood(counts[k].iter().copied())).iter().sum();
        let of_emissions = emissions[(state, state)] - emissions[(state, into)];
        Merge { loss: of_emissions + apart - merged - saved, state, into }
    };
    let merges = states.clone().filter(|&into| into != state).map(merge);
    merges.filter(|merge| merge.loss.is_finite()).min_by(|a, b| a.loss.total_cmp(&b.loss))
}
