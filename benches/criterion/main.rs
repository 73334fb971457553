//! `cargo bench -p estep-benches`. `RAYON_NUM_THREADS=1` gives the cost
//! on one thread, and `ESTEP_LANES=4` that of AVX2 on a CPU with AVX-512.

mod kernels;
mod models;
mod state_space;
mod updates;

use std::time::Duration;

use criterion::Criterion;

fn main() {
    let quick = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300));
    let mut criterion = quick.measurement_time(Duration::from_secs(1)).configure_from_args();
    kernels::elementary(&mut criterion);
    kernels::families(&mut criterion);
    kernels::inference(&mut criterion);
    state_space::inference(&mut criterion);
    updates::workloads(&mut criterion);
    updates::variations(&mut criterion);
    criterion.final_summary();
}
