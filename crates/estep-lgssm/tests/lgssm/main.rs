//! Tests through the public interface.

mod awkward;
mod cases;
mod collapse;
mod counting;
mod cycles;
mod diffuse;
mod finish;
mod learning;
mod prediction;
mod refusals;
mod starts;
mod ties;

// The oracle of estep-kalman, of which these tests use a part.
#[path = "../../../estep-kalman/tests/kalman/oracle.rs"]
mod oracle;
#[path = "../../../estep-kalman/tests/kalman/wide.rs"]
mod wide;
