//! The kernels on strips against their formulas, at sizes that divide no tile.

use estep_logspace::simd::on_each_instruction_set;
use estep_logspace::strip::{BLOCK, Strip, add_lower_products, add_products, gather, scatter, sum};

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
