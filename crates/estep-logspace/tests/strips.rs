//! The kernels on strips against their formulas, at sizes that divide no tile.

use estep_logspace::simd::on_each_instruction_set;
use estep_logspace::strip::{
    BLOCK, Softmax, Strip, add_lower_products, add_products, gather, scatter, sum,
};

const STRIDE: usize = 13;

/// Each number of columns with each list of rows, which are out of order.
fn on_each_shape(test: impl Fn(&[f64], &mut [Strip], &[usize])) {
    let table: Vec<f64> =
        (0..BLOCK * STRIDE).map(|cell| (cell * cell % 101) as f64 - 50.0).collect();
    on_each_instruction_set(|| {
        for (columns, rows) in
            (1..=11).flat_map(|columns| [1, 3, 4, 37, BLOCK - 1, BLOCK].map(|rows| (columns, rows)))
        {
            let rows: Vec<usize> = (0..rows).map(|slot| (BLOCK - 1 + 7 * slot) % BLOCK).collect();
            let mut strips = vec![Strip::default(); columns];
            strips.iter_mut().for_each(|strip| strip.fill(f64::NAN));
            gather(&mut strips, &table, STRIDE, &rows);
            test(&table, &mut strips, &rows);
        }
    });
}

#[test]
fn gather_and_scatter_transpose() {
    on_each_shape(|table, strips, rows| {
        let (mut written, mut expected) = (vec![0.5; table.len()], vec![0.5; table.len()]);
        for (slot, &row) in rows.iter().enumerate() {
            expected[row * STRIDE..][..strips.len().next_multiple_of(4)].fill(0.0);
            for (j, strip) in strips.iter().enumerate() {
                assert_eq!(strip[slot], table[row * STRIDE + j]);
                expected[row * STRIDE + j] = strip[slot];
            }
        }
        scatter(strips, &mut written, STRIDE, rows);
        assert_eq!(written, expected);
    });
}

/// The cells are small integers, so the order of addition changes nothing.
#[test]
fn sums_and_products_are_exact() {
    on_each_shape(|table, strips, rows| {
        let column = |j: usize| rows.iter().map(move |row| table[row * STRIDE + j]);
        assert_eq!(sum(&strips[0], rows.len()), column(0).sum::<f64>());
        for width in [strips.len().div_ceil(2), strips.len()] {
            let [mut all, mut lower] = [(); 2].map(|()| vec![1.0; strips.len() * width]);
            add_products(strips, &strips[..width], rows.len(), &mut all);
            add_lower_products(strips, &strips[..width], rows.len(), &mut lower);
            for (at, (i, j)) in (0..all.len()).map(|at| (at, (at / width, at % width))) {
                assert_eq!(
                    all[at],
                    1.0 + column(i).zip(column(j)).map(|(a, b)| a * b).sum::<f64>()
                );
                assert!(j > i || lower[at] == all[at]);
            }
        }
    });
}

#[test]
fn the_softmax_follows_its_formula() {
    on_each_shape(|_, strips, rows| {
        // The first row is impossible.
        strips.iter_mut().for_each(|strip| strip[0] = f64::NEG_INFINITY);
        let offsets = Vec::from_iter((0..strips.len()).map(|k| 0.3 * k as f64));
        let softmax = Softmax { offsets: &offsets, temperature: 2.0, cutoff: -30.1 };
        let [mut terms, mut shares] = [(); 2].map(|()| strips.to_vec());
        let [mut tops, mut totals] = [(); 2].map(|()| Strip::default());
        softmax.terms(&mut terms, rows.len(), &mut tops);
        softmax.shares_and_totals(&mut shares, rows.len(), &mut totals);
        assert_eq!([tops[0], totals[0]], [f64::NEG_INFINITY; 2]);
        assert!(terms.iter().chain(&shares).all(|strip| strip[0] == 0.0));
        for slot in 1..rows.len() {
            let logs = || strips.iter().zip(&offsets).map(|(strip, offset)| strip[slot] + offset);
            let top = logs().fold(f64::MIN, f64::max);
            let term = |log: f64| if log < -30.1 { 0.0 } else { log.exp() };
            let expected = Vec::from_iter(logs().map(|log| term((log - top) / 2.0)));
            let total: f64 = expected.iter().sum();
            assert_eq!(tops[slot], top);
            assert!((totals[slot] - top - 2.0 * total.ln()).abs() < 1e-13);
            for (k, term) in expected.into_iter().enumerate() {
                assert!((terms[k][slot] - term).abs() <= 1e-15 * term);
                assert!((shares[k][slot] * total - term).abs() <= 1e-15 * term);
            }
        }
    });
}
