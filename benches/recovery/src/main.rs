//! The benchmark of the search: the nats that the default fit misses, and the work that it spends.
//!
//! Each problem is drawn from known states. Its target is the optimum that EM reaches from them.
//! A fit that finds a better one misses by a negative number of nats.

mod draw;
mod kinds;
mod regressions;

use std::ops::ControlFlow;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use clap::Parser;
use draw::Truth;
use estep_model::{Em, Result, Search, seeded};
use kinds::{KINDS, Kind};

/// A fit that ends this many nats below the target has missed it.
const MISS: f64 = 5.0;

/// Fits problems whose answer is known, and fails if too many are missed.
#[derive(Parser)]
struct Args {
    /// The kinds of problem; by default, all
    kinds: Vec<String>,
    /// The problems of each kind
    #[arg(long, default_value_t = 10)]
    draws: u64,
    /// The seed of the first
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Use the thorough search, which kinds of real data always get
    #[arg(long)]
    thorough: bool,
    /// The misses that are allowed
    #[arg(long, default_value_t = 0)]
    allow: usize,
}

struct Outcome {
    nats_missed: f64,
    updates: usize,
    seconds: f64,
    /// Whether the fit has a diagnostic, for which no problem here gives cause.
    alarm: bool,
}

fn attempt(kind: &Kind, seed: u64, thorough: bool) -> Result<Outcome> {
    let problem = (kind.draw)(&mut seeded(seed));
    let data = problem.rows.data()?;
    let target = problem.target()?;

    let updates = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&updates);
    // The best known optimum of real data owes its last nats to chance, which the default leaves.
    let is_thorough = thorough || matches!(problem.truth, Truth::BestKnown(_));
    let search = if is_thorough { Search::Thorough } else { Search::Moves };
    let em = Em::default().search(search).on_update(move |_| {
        counter.fetch_add(1, Ordering::Relaxed);
        ControlFlow::Continue(())
    });
    let start = Instant::now();
    let fit = problem.spec.fit(data, &em)?;
    Ok(Outcome {
        nats_missed: target - fit.log_likelihood,
        updates: updates.load(Ordering::Relaxed),
        seconds: start.elapsed().as_secs_f64(),
        alarm: !fit.diagnostics.is_empty(),
    })
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    if let Some(name) = args.kinds.iter().find(|name| KINDS.iter().all(|kind| kind.name != *name)) {
        let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        eprintln!("there is no kind {name}, only {}", names.join(", "));
        return Ok(ExitCode::from(2));
    }
    let chosen =
        |kind: &&Kind| args.kinds.is_empty() || args.kinds.iter().any(|name| name == kind.name);
    let (seeds, mut misses, mut count) = (args.first..args.first + args.draws, 0, 0);
    println!(
        "kind         missed  worst, nats  mean, nats  alarms  updates  seconds  seeds missed"
    );
    for kind in KINDS.iter().filter(chosen) {
        let outcomes = seeds
            .clone()
            .map(|seed| attempt(kind, seed, args.thorough))
            .collect::<Result<Vec<_>>>()?;
        let missed = seeds.clone().zip(&outcomes).filter(|(_, outcome)| outcome.nats_missed > MISS);
        let missed: Vec<String> = missed.map(|(seed, _)| seed.to_string()).collect();
        println!(
            "{:12} {:6} {:12.1} {:11.2} {:7} {:8} {:8.3}  {}",
            kind.name,
            missed.len(),
            outcomes.iter().map(|outcome| outcome.nats_missed).fold(0.0, f64::max),
            outcomes.iter().map(|outcome| outcome.nats_missed).sum::<f64>() / args.draws as f64,
            outcomes.iter().filter(|outcome| outcome.alarm).count(),
            median(outcomes.iter().map(|outcome| outcome.updates as f64)),
            median(outcomes.iter().map(|outcome| outcome.seconds)),
            missed.join(" "),
        );
        (misses, count) = (misses + missed.len(), count + outcomes.len());
    }
    println!("{misses} of {count} missed; updates and seconds are medians");
    Ok(ExitCode::from(u8::from(misses > args.allow)))
}
