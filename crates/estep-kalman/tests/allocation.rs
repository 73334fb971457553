//! Allocations, as the allocator counts them. The count is global, so this binary has a single test.

use std::alloc::System as SystemAllocator;

use estep_kalman::{Data, Field, Kalman, Matrix, Noise, System, Varying};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<SystemAllocator> = &INSTRUMENTED_SYSTEM;

fn allocations(work: impl FnOnce()) -> usize {
    let region = Region::new(ALLOCATOR);
    work();
    region.change().allocations + region.change().reallocations
}

#[test]
fn no_row_allocates() {
    const ROWS: usize = 3000;
    let value = |cell: usize| if cell * cell % 11 < 2 { f64::NAN } else { (cell as f64).sin() };
    let values: Vec<f64> = (0..6 * ROWS).map(value).collect();
    let inputs: Vec<f64> = (0..ROWS).map(|row| 0.8 + 0.1 * (row as f64).cos()).collect();
    let correlated = Matrix::from_fn(6, 6, |i, j| if i == j { 1.0 } else { 0.3 });
    let fields =
        [Field::Transition, Field::TransitionNoise, Field::Observation, Field::ObservationNoise];
    for noise in [Noise::Full(correlated), Noise::Diagonal(vec![1.0, 0.0, 2.0, 1.0, 1.0, 0.5])] {
        for each in [0, 1] {
            let loadings = Matrix::from_fn(6, 3, |i, j| ((1 + i * (j + 2)) as f64).sin());
            let system =
                System::new(Matrix::identity(3), Matrix::identity(3), loadings, noise.clone());
            let varying = fields.map(|field| Varying { field, position: [0, 0], input: 0 });
            let (varying, diffuse) = (varying[..4 * each].to_vec(), vec![0; each]);
            let model = Kalman::new(System { varying, diffuse, ..system }).unwrap();
            let data = Data::from_rows(&values, 6)
                .unwrap()
                .with_inputs(&inputs[..ROWS * each], each)
                .unwrap();

            let mut online = model.online();
            online.observe(data.row(0), data.input(0)).unwrap();
            let observe = |row| assert!(online.observe(data.row(row), data.input(row)).is_ok());
            assert_eq!(allocations(|| (1..ROWS).for_each(observe)), 0);
            let in_smoother = allocations(|| assert!(model.smooth(data).is_ok()));
            assert!(in_smoother < ROWS / 10, "{in_smoother}");
        }
    }
}
