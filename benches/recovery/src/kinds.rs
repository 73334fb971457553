//! The kinds of problem. In each, every state has the rows to be estimated.

use std::f64::consts::TAU;

use estep_model::estep_lgssm::{Lgssm, Noise, System};
use estep_model::estep_mixture::Rows;
use estep_model::faer::{Mat, mat};
use estep_model::{Covariance, Random, Spec};
use estep_numeric::linalg::{cholesky, outer_square};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::{Exp1, Gamma, Poisson};

use crate::draw::{Problem, Truth, centres, normal, pick, sized, spells, table};
use crate::regressions::{choices, concomitant, echoes, lines, rates, triggers};

pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(crate) draw: fn(&mut Random) -> Problem,
}

macro_rules! kinds {
    ($($name:ident),*) => { [$(Kind { name: stringify!($name), draw: $name }),*] };
}

pub(crate) const KINDS: [Kind; 35] = kinds![
    easy,
    overlapping,
    rounded,
    narrow,
    tight,
    crossing,
    layers,
    forms,
    gaps,
    rare,
    many,
    crowd,
    wide,
    binary,
    digits,
    answers,
    outliers,
    amounts,
    headings,
    documents,
    records,
    regimes,
    episode,
    needle,
    volatility,
    grammar,
    stages,
    lines,
    rates,
    choices,
    echoes,
    concomitant,
    triggers,
    cycle,
    system
];

const MIXTURE: &str = "gaussian-mixture";
const HMM: &str = "gaussian-hmm";

fn easy(random: &mut Random) -> Problem {
    let (count, columns) = (random.random_range(2..10), pick(&[2, 6, 16], random));
    let states = sized(&vec![pick(&[150, 3000], random); count]);
    Problem::blobs(MIXTURE, states, &centres(count, columns, 15.0, random), |_| 1.0, random)
}

/// Optima that only all the rows can rank.
fn overlapping(random: &mut Random) -> Problem {
    let count = random.random_range(6..10);
    let widths = table(1, count, || random.random_range(0.6..1.4)).concat();
    Problem::blobs(
        MIXTURE,
        sized(&vec![2500; count]),
        &centres(count, 2, 2.4, random),
        |k| widths[k],
        random,
    )
}

/// A state that is only a step or two wide, inside a broad one.
fn rounded(random: &mut Random) -> Problem {
    let widths = [random.random_range(0.7..2.5), random.random_range(10.0..50.0)];
    let states = spells(2, pick(&[250, 1500], random), 20, random);
    Problem::new(pick(&[MIXTURE, HMM], random), states, 1, |k, _| {
        (widths[k] * normal(random)).round() / 20.0
    })
}

/// Widths that differ by up to ten million times.
fn narrow(random: &mut Random) -> Problem {
    let widths = [
        1.0,
        0.1f64.powf(random.random_range(1.0..4.0)),
        0.1f64.powf(random.random_range(2.0..7.0)),
    ];
    let centres = table(3, random.random_range(1..5), || normal(random));
    Problem::blobs(MIXTURE, sized(&[250, 100, 50]), &centres, |k| widths[k], random)
}

/// A few rows for each column, deep inside another cluster.
fn tight(random: &mut Random) -> Problem {
    let columns = random.random_range(4..16);
    let centres = table(2, columns, || 0.7 * normal(random));
    Problem::blobs(MIXTURE, sized(&[500, 3 * columns + 6]), &centres, |k| [1.0, 0.1][k], random)
}

/// Long clusters that pass through each other, which k-means cuts across.
fn crossing(random: &mut Random) -> Problem {
    let (count, columns) = (random.random_range(3..7), random.random_range(2..6));
    let [centres, axes] = [(); 2].map(|()| table(count, columns, || 3.0 * normal(random)));
    let mut along = 0.0;
    Problem::new(MIXTURE, sized(&vec![200; count]), columns, |k, j| {
        along = if j == 0 { normal(random) } else { along };
        centres[k][j] + along * axes[k][j] + 0.3 * normal(random)
    })
}

/// Flat, parallel clusters, stacked along a direction that no column shows.
fn layers(random: &mut Random) -> Problem {
    let (count, columns) = (random.random_range(3..7), random.random_range(3..8));
    let (mixing, mut hidden) = (table(columns, columns, || normal(random)), Vec::new());
    Problem::new(MIXTURE, sized(&vec![250; count]), columns, |k, j| {
        if j == 0 {
            hidden = table(1, columns, || 15.0 * normal(random)).concat();
            hidden[0] = 6.0 * k as f64 + normal(random);
        }
        mixing[j].iter().zip(&hidden).map(|(weight, value)| weight * value).sum()
    })
}

/// Sequences that each pass through all the states in order. Several states have the same level.
fn stages(random: &mut Random) -> Problem {
    let (count, mut levels) = (random.random_range(6..11), vec![0]);
    (1..count).for_each(|k| levels.push((levels[k - 1] + random.random_range(1..3)) % 3));
    let sequence = |_| sized(&Vec::from_iter((0..count).map(|_| random.random_range(2..14))));
    let sequences: Vec<Vec<usize>> = (0..30).map(sequence).collect();
    let mut problem = Problem::new(HMM, sequences.concat(), 1, |k, _| {
        3.5 * f64::from(levels[k]) + normal(random)
    });
    problem.rows.lengths = sequences.iter().map(Vec::len).collect();
    problem
}

/// Clusters in a structure that shares some of their volume, shape and orientation.
fn forms(random: &mut Random) -> Problem {
    let covariance = pick(&Covariance::ALL[4..], random);
    let (count, columns) = (random.random_range(3..7), random.random_range(2..7));
    let centres = centres(count, columns, 5.0, random);
    let mut matrix = |_| {
        let root = Mat::from_fn(columns, columns + 1, |_, _| normal(random));
        let square = outer_square(root.as_ref()) * random.random_range(0.1..1.0);
        if covariance.is_diagonal() {
            square.diagonal().column_vector().as_mat().to_owned()
        } else {
            square
        }
    };
    let root = |matrix: Mat<f64>| match covariance.is_diagonal() {
        true => Mat::from_fn(columns, columns, |i, j| f64::from(i == j) * matrix[(i, 0)].sqrt()),
        false => cholesky(matrix.as_ref()).expect("a covariance"),
    };
    let matrices =
        estep_gaussian::parts::nearest(covariance, &Vec::from_iter((0..count).map(&mut matrix)));
    let (roots, mut noise) = (Vec::from_iter(matrices.into_iter().map(root)), vec![0.0; columns]);
    Problem::new(MIXTURE, sized(&vec![120; count]), columns, |k, j| {
        noise[j] = normal(random);
        centres[k][j] + (0..=j).map(|i| roots[k][(j, i)] * noise[i]).sum::<f64>()
    })
    .with_covariance(covariance)
}

/// Unequal clusters with a quarter of their cells missing.
fn gaps(random: &mut Random) -> Problem {
    let centres = centres(5, 4, 5.0, random);
    Problem::new(MIXTURE, sized(&[600, 300, 100, 60, 60]), 4, |k, j| {
        if random.random_bool(0.25) { f64::NAN } else { centres[k][j] + normal(random) }
    })
}

/// One or two clusters of a few dozen rows, among very many.
fn rare(random: &mut Random) -> Problem {
    let mut sizes = vec![pick(&[4000, 40_000], random); 3];
    sizes.extend((0..random.random_range(1..3)).map(|_| random.random_range(15..40)));
    let centres = centres(sizes.len(), random.random_range(1..4), 10.0, random);
    Problem::blobs(MIXTURE, sized(&sizes), &centres, |_| 1.0, random)
}

fn many(random: &mut Random) -> Problem {
    let (count, each) = pick(&[(30, 120), (60, 120), (80, 500)], random);
    Problem::blobs(
        MIXTURE,
        sized(&vec![each; count]),
        &centres(count, 2, 5.0, random),
        |_| 1.0,
        random,
    )
}

/// Clusters that differ a little in each of many columns.
fn wide(random: &mut Random) -> Problem {
    let centres = table(16, 150, || 0.7 * normal(random));
    Problem::blobs(MIXTURE, sized(&[200; 16]), &centres, |_| 1.0, random)
        .with_covariance(Covariance::Diagonal)
}

fn binary(random: &mut Random) -> Problem {
    let chances = table(16, 50, || random.random::<f64>().powi(2));
    let sizes: Vec<usize> = (0..16).map(|_| random.random_range(100..1000)).collect();
    Problem::new("bernoulli-mixture", sized(&sizes), 50, |k, j| {
        f64::from(random.random_bool(chances[k][j]))
    })
}

/// Real digits in a random order, always with the same tenth of their bits flipped. With ten rows for
/// each state, nearly any way to share them is an optimum.
fn digits(random: &mut Random) -> Problem {
    let cells = include_str!("../../../fixtures/binarydigits.txt").split_whitespace().enumerate();
    let bits =
        Vec::from_iter(cells.map(|(i, cell)| f64::from((cell == "1") ^ (i * i % 1009 < 100))));
    let mut rows = Vec::from_iter(bits.chunks(64));
    rows.shuffle(random);
    Problem {
        spec: Spec::new("bernoulli-mixture".parse().expect("a known model"), 10),
        rows: Rows::new(rows.concat(), 64),
        truth: Truth::BestKnown(-2484.4),
    }
}

/// Small clusters that overlap large ones, so that a subsample has only a few of their rows.
fn crowd(random: &mut Random) -> Problem {
    let centres = centres(12, 2, 3.0, random);
    let sizes = Vec::from_iter((0..12).map(|k| if k < 9 { 40_000 } else { 600 }));
    Problem::blobs(MIXTURE, sized(&sizes), &centres, |_| 1.0, random)
}

/// Latent classes, each with a favourite answer to each question.
fn answers(random: &mut Random) -> Problem {
    let favourites = table(6, 8, || f64::from(random.random_range(0..4)));
    Problem::new("categorical-mixture", sized(&[500, 400, 300, 200, 100, 80]), 8, |k, j| {
        if random.random() { favourites[k][j] } else { f64::from(random.random_range(0..4)) }
    })
}

/// Clusters with tails so heavy that rows lie far beyond the other clusters.
fn outliers(random: &mut Random) -> Problem {
    let (count, columns) = (random.random_range(2..7), random.random_range(1..6));
    let (centres, mut u) = (centres(count, columns, 6.0, random), 1.0f64);
    let halves = table(1, count, || pick(&[0.5, 1.0, 2.0, 15.0], random)).concat();
    Problem::new("student-mixture", sized(&vec![250; count]), columns, |k, j| {
        u = if j == 0 { gamma(1.0, halves[k], random) } else { u };
        centres[k][j] + normal(random) / u.sqrt()
    })
}

/// Means that are orders of magnitude apart, and some exact zeros.
fn amounts(random: &mut Random) -> Problem {
    let (count, columns) = (random.random_range(3..8), random.random_range(1..4));
    let logs = centres(count, columns, 2.0, random);
    let shapes = table(count, columns, || random.random_range(1.0..12.0));
    let model = pick(&["gamma-mixture", "gamma-hmm"], random);
    Problem::new(model, spells(count, 3000, 30, random), columns, |k, j| {
        let is_zero = random.random_bool(if k == 0 { 0.2 } else { 0.01 });
        if is_zero { 0.0 } else { gamma(logs[k][j].exp(), shapes[k][j], random) }
    })
}

/// Directions all round the circle, so that some clusters lie across ±π.
fn headings(random: &mut Random) -> Problem {
    let (count, columns) = (random.random_range(3..9), random.random_range(1..4));
    let centres = table(count, columns, || TAU * random.random::<f64>());
    let widths = table(count, columns, || random.random_range(0.1..0.7));
    let model = pick(&["von-mises-mixture", "von-mises-hmm"], random);
    Problem::new(model, spells(count, 3000, 30, random), columns, |k, j| {
        (centres[k][j] + widths[k][j] * normal(random)).rem_euclid(TAU) - TAU / 2.0
    })
}

/// Documents of very unequal length, on topics that share their common words.
fn documents(random: &mut Random) -> Problem {
    let (count, words, mut length) = (random.random_range(4..11), pick(&[30, 300], random), 1.0);
    let tastes = table(count, words, || (0.7 * normal(random)).exp());
    Problem::new("multinomial-mixture", sized(&vec![80; count]), words, |k, j| {
        length = if j == 0 { 5.0 * 100f64.powf(random.random()) } else { length };
        random.sample(Poisson::new(length * tastes[k][j] / (j + 1) as f64).expect("a rate"))
    })
}

/// Three measurements and four answers, with a tenth of the cells missing.
fn records(random: &mut Random) -> Problem {
    let count = random.random_range(3..9);
    let centres = centres(count, 3, 2.0, random);
    let favourites = table(count, 7, || f64::from(random.random_range(0..3)));
    let model = pick(&["mixed-mixture", "mixed-hmm"], random);
    let mut problem = Problem::new(model, spells(count, 3000, 10, random), 7, |k, j| match j {
        _ if random.random_bool(0.1) => f64::NAN,
        0..3 => centres[k][j] + normal(random),
        _ if random.random_bool(0.7) => favourites[k][j],
        _ => f64::from(random.random_range(0..3)),
    });
    problem.spec.symbols = vec![0, 0, 0, 3, 3, 3, 3];
    problem
}

fn gamma(mean: f64, shape: f64, random: &mut Random) -> f64 {
    random.sample(Gamma::new(shape, mean / shape).expect("a shape"))
}

/// Long spells in many states, which single rows hardly tell apart.
fn regimes(random: &mut Random) -> Problem {
    let (count, rows) = (random.random_range(6..13), pick(&[15_000, 60_000], random));
    let states = spells(count, rows, rows / count / 8, random);
    if random.random() {
        return Problem::blobs(HMM, states, &centres(count, 2, 2.0, random), |_| 1.0, random);
    }
    let rates = table(count, 3, || random.random_range(2.0..30.0));
    Problem::new("poisson-hmm", states, 3, |k, j| {
        random.sample(Poisson::new(rates[k][j]).expect("a rate"))
    })
}

/// A state that occurs once, and overlaps the others.
fn episode(random: &mut Random) -> Problem {
    let mut states = spells(3, pick(&[10_000, 80_000], random), 60, random);
    let first = random.random_range(0..states.len() - 80);
    states[first..first + 80].fill(3);
    Problem::new(HMM, states, 1, |k, _| [0.0, 6.0, 14.0, 10.0][k] + normal(random))
}

/// A short episode among states that share too many rows for a fit to be settled.
fn needle(random: &mut Random) -> Problem {
    let (count, columns) = (random.random_range(2..5), random.random_range(1..4));
    let mut centres = centres(count, columns, 2.0, random);
    centres.push(centres[0].iter().map(|x| x - random.random_range(3.0..9.0)).collect());
    let (mut states, length) = (spells(count, 50_000, 4, random), random.random_range(20..60));
    let first = random.random_range(0..states.len() - length);
    states[first..first + length].fill(count);
    let width = |k| if k == count { 0.3 } else { 1.0 };
    Problem::blobs(pick(&[MIXTURE, HMM], random), states, &centres, width, random)
}

/// States that differ only in their variance.
fn volatility(random: &mut Random) -> Problem {
    let states = spells(4, pick(&[2000, 30_000], random), 80, random);
    Problem::new(HMM, states, 1, |k, _| [1.0, 2.0, 4.0, 9.0][k] * normal(random))
}

/// More states than symbols, which differ in what follows them.
fn grammar(random: &mut Random) -> Problem {
    let (count, mut state) = (random.random_range(4..8), 0);
    let detours: Vec<usize> = (0..count).map(|_| random.random_range(0..count)).collect();
    let mut step = |_| {
        state =
            if random.sample::<f64, _>(Exp1) < 1.5 { (state + 1) % count } else { detours[state] };
        state
    };
    let states = (0..800).map(&mut step).collect();
    Problem::new("categorical-hmm", states, 1, |k, _| {
        (if random.random_bool(0.9) { k % 3 } else { random.random_range(0..3) }) as f64
    })
}

/// A slow cycle under noise.
fn cycle(random: &mut Random) -> Problem {
    let (step, rows) = (TAU / random.random_range(100.0..2000.0), pick(&[8000, 40_000], random));
    let values = (0..rows).map(|t| (step * f64::from(t)).cos() + normal(random)).collect();
    let (turn, still) =
        (mat![[step.cos(), -step.sin()], [step.sin(), step.cos()]], mat![[1e-7, 0.0], [0.0, 1e-7]]);
    let system = System {
        initial_mean: vec![1.0, 0.0],
        ..System::new(turn, still, mat![[1.0, 0.0]], Noise::Spherical(1.0))
    };
    Problem {
        spec: Spec::new("lgssm".parse().expect("a known model"), 2),
        rows: Rows::new(values, 1),
        truth: Truth::System(Box::new(Lgssm::new(system).expect("a valid system"))),
    }
}

/// Damped cycles of unequal strength in one short series.
fn system(random: &mut Random) -> Problem {
    let count = 4;
    let turns = table(count / 2, 1, || TAU / 2.0 * random.random::<f64>()).concat();
    let turn = Mat::from_fn(count, count, |i, j| {
        let (sin, cos) = turns[i / 2].sin_cos();
        0.95 * f64::from(i / 2 == j / 2) * [-sin, cos, sin][(1 + i % 2) - j % 2]
    });
    let loadings = Mat::from_fn(1, count, |_, _| 0.5 * normal(random));
    let system = System::new(turn, Mat::identity(count, count), loadings, Noise::Spherical(1.0));
    let truth = Lgssm::new(system).expect("a valid system");
    Problem {
        spec: Spec::new("lgssm".parse().expect("a known model"), count),
        rows: Rows::new(truth.sample(150, random).expect("a short series").values, 1),
        truth: Truth::System(Box::new(truth)),
    }
}
