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

// What these tests share with those of estep-kalman.
#[path = "../../../estep-kalman/tests/kalman/oracle.rs"]
mod oracle;
#[path = "../../../estep-kalman/tests/kalman/table.rs"]
mod table;
#[path = "../../../estep-kalman/tests/kalman/wide.rs"]
mod wide;
