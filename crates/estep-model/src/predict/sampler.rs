//! Drawing one row at a time.

use crate::{AnyFamily, AnyModel, Random, Result};

/// Draws one row after another, in constant memory.
#[derive(Clone, Debug)]
pub struct Sampler<'a>(Source<'a>);

#[derive(Clone, Debug)]
enum Source<'a> {
    Discrete(Box<estep_latent::Sampler<'a, AnyFamily>>),
    Lgssm(Box<estep_lgssm::Sampler<'a>>),
    Structural(Box<estep_structural::Sampler<'a>>),
}

impl AnyModel {
    /// A sampler at the start of a sequence.
    pub fn sampler(&self) -> Sampler<'_> {
        Sampler(match self {
            Self::Mixture(model) => Source::Discrete(Box::new(model.sampler())),
            Self::Hmm(model) => Source::Discrete(Box::new(model.sampler())),
            Self::Lgssm(model) => Source::Lgssm(Box::new(model.sampler())),
            Self::Structural(model) => Source::Structural(Box::new(model.sampler())),
        })
    }
}

impl Sampler<'_> {
    /// The same sampler with its own copy of the model.
    pub fn into_owned(self) -> Sampler<'static> {
        Sampler(match self.0 {
            Source::Discrete(sampler) => Source::Discrete(Box::new(sampler.into_owned())),
            Source::Lgssm(sampler) => Source::Lgssm(Box::new(sampler.into_owned())),
            Source::Structural(sampler) => Source::Structural(Box::new(sampler.into_owned())),
        })
    }

    /// The next row, given any inputs that the model takes.
    pub fn draw(&mut self, inputs: &[f64], random: &mut Random) -> Result<&[f64]> {
        match &mut self.0 {
            Source::Discrete(sampler) => sampler.draw_with_inputs(inputs, random),
            Source::Lgssm(sampler) => sampler.draw_with_inputs(inputs, random),
            Source::Structural(sampler) => sampler.draw_with_inputs(inputs, random),
        }
    }

    /// Draws a replicate of an `observed` row, keeping what the likelihood conditions on, such as a
    /// multinomial total. Also returns the hidden state that was drawn, if states are discrete.
    pub(crate) fn redraw(
        &mut self,
        observed: &[f64],
        inputs: &[f64],
        random: &mut Random,
    ) -> Result<(Vec<f64>, Option<usize>)> {
        let Source::Discrete(sampler) = &mut self.0 else {
            return Ok((self.draw(inputs, random)?.to_vec(), None));
        };
        Ok((sampler.redraw(observed, inputs, random)?.to_vec(), Some(sampler.state())))
    }

    /// The state behind the latest row: its number, or the K latent dimensions.
    pub fn state(&self) -> Vec<f64> {
        match &self.0 {
            Source::Discrete(sampler) => vec![sampler.state() as f64],
            Source::Lgssm(sampler) => sampler.state().to_vec(),
            Source::Structural(sampler) => sampler.state().to_vec(),
        }
    }
}
