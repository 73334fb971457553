//! Tests through the public interface.

mod awkward;
mod cases;
mod collapse;
mod counting;
mod cycles;
mod diffuse;
mod finish;
mod inference;
mod learning;
mod oracle;
mod prediction;
mod refusals;
mod starts;
mod ties;
mod wide;
