//! The HMM against oracles that share no code with it, and on hard input.

mod durations;
mod enumeration;
mod features;
mod fitting;
mod stages;
mod support;
