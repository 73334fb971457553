//! Memory use, counted by the allocator. The count is global, so this binary has a single test.

use std::alloc::System as SystemAllocator;

use estep_lgssm::faer::Mat;
use estep_lgssm::{Covariance, Data, Em, Lgssm, Noise, System, seeded};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<SystemAllocator> = &INSTRUMENTED_SYSTEM;

fn model(columns: usize, noise: Noise) -> Lgssm {
    let loadings = Mat::from_fn(columns, 3, |i, j| ((1 + i * (j + 2)) as f64).sin());
    Lgssm::new(System::new(Mat::<f64>::identity(3, 3) * 0.9, Mat::identity(3, 3), loadings, noise))
        .unwrap()
}

fn with_gaps(model: &Lgssm, rows: usize) -> Vec<f64> {
    let mut values = model.sample(rows, &mut seeded(0)).unwrap().values;
    values
        .iter_mut()
        .enumerate()
        .filter(|(cell, _)| cell * cell % 11 < 2)
        .for_each(|(_, value)| *value = f64::NAN);
    values
}

#[test]
fn diagonal_noise_takes_memory_linear_in_the_columns() {
    let [narrow, wide] = [500, 2000].map(|columns| {
        let values = with_gaps(&model(columns, Noise::Spherical(1.0)), 30);
        let region = Region::new(ALLOCATOR);
        let data = Data::from_rows(&values, columns).unwrap();
        let fit =
            Lgssm::fit(Lgssm::start(3, Covariance::Diagonal), data, &Em::textbook(2).prior(true))
                .unwrap();
        fit.model.forecast(data, 2).unwrap();
        region.change().bytes_allocated
    });
    assert!(wide < 9 * narrow / 2, "{narrow} bytes, then {wide}");
}
