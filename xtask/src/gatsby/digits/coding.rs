//! Parts (e) and (g): the images' length in bits under gzip, and under codes made from the model.

use std::f64::consts::LN_2;
use std::io::{Read, Write};

use anyhow::Result;
use estep_mixture::{Data, Model};
use estep_report::{Figure, Plot, Style};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::textbook::Parameters;
use super::{Digits, images, pixels, slack, to_model};
use crate::numeric::argmax;
use crate::results::Results;

/// Four bits for K, and four for the precision.
const HEADER: f64 = 8.0;

pub(super) fn measure(best: &[Digits], data: Data<'_>, results: &mut Results) -> Result<()> {
    let byte = |bits: &[f64]| (0..).zip(bits).map(|(i, &bit)| (bit as u8) << (7 - i)).sum();
    let packed: Vec<u8> = data.values().chunks(8).map(byte).collect();
    let line =
        |image: &&[f64]| image.iter().map(|pixel| format!(" {pixel}")).collect::<String>() + "\n";
    let text: String = images(data).iter().map(line).collect();

    let zipped = gzip(&packed)?;
    let mut unzipped = Vec::new();
    GzDecoder::new(&zipped[..]).read_to_end(&mut unzipped)?;
    let (naive, gzip_bits) = (data.values().len(), 8 * zipped.len());
    results
        .at("digits")
        .count("naive_bits", naive)
        // Versions of the compressor differ by a few bytes.
        .pin_within("gzip.packed_bytes", zipped.len() as f64, 8.0)
        .pin_within("gzip.text_bytes", gzip(text.as_bytes())?.len() as f64, 40.0)
        .note("gzip.bits", gzip_bits)
        .note("gzip.round_trip", unzipped == packed);

    let (mut for_model, mut for_data, mut adaptive) = (Vec::new(), Vec::new(), Vec::new());
    for model in best {
        let codes = (1..=8).map(|precision| TwoPart::new(model, precision, data));
        let codes = codes.collect::<Result<Vec<_>>>()?;
        let code = &codes[argmax(codes.iter().map(|code| -code.total()))];
        let (k, one_part) = (model.states(), adaptive_bits(model, data)?);
        // Optima of equal likelihood can still differ in how well they round.
        let slack = 10.0 * slack(k);
        results
            .at(format!("digits.k{k}.code"))
            .note("precision", code.precision)
            .note("model_bits", code.model)
            .note("data_bits", code.data)
            .pin_within("total_bits", code.total(), slack)
            .pin_within("adaptive_bits", one_part, slack);
        for_data.push([k as f64, 0.0, code.data]);
        for_model.push([k as f64, code.data, code.total()]);
        adaptive.push([k as f64, one_part]);
    }
    let plot = Plot::new("components, K", "length (bits)")
        .wide()
        .bars(for_data, 0.6, Style::series(5).named("images, given the model"))
        .bars(for_model, 0.6, Style::series(4).named("the model"))
        .scatter(adaptive, Style::ink().bold().named("adaptive code"))
        .level(naive as f64, Style::grey().named("one bit per pixel"))
        .level(gzip_bits as f64, Style::ink().dashed().named("gzip"));
    results.figure("code-lengths", Figure::new().with(plot));
    Ok(())
}

fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

/// The bits for a rounded model, and for the images under that same rounded model.
struct TwoPart {
    /// The bits for each pixel probability.
    precision: i32,
    model: f64,
    data: f64,
}

impl TwoPart {
    fn new(model: &Digits, precision: i32, data: Data<'_>) -> Result<Self> {
        let (components, rows) = (model.states(), data.rows() as f64);
        // The levels are evenly spaced in arcsin √p, so they crowd where an error costs most.
        let step = std::f64::consts::FRAC_PI_2 / 2f64.powi(precision);
        let round = |p: f64| {
            // The nudge sends exact ties, such as p = 1/2, the same way on every CPU.
            let cell = (p.sqrt().asin() / step - 1e-3).floor().max(0.0);
            ((cell + 0.5) * step).sin().powi(2)
        };
        let counts: Vec<_> =
            model.weights().iter().map(|pi| (pi * rows).round().max(1.0)).collect();
        let rounded = Parameters {
            pi: counts.iter().map(|count| count / counts.iter().sum::<f64>()).collect(),
            p: (0..components).map(|k| pixels(model, k).into_iter().map(round).collect()).collect(),
        };
        let per_component = rows.log2().ceil() + f64::from(precision) * data.columns() as f64;
        Ok(Self {
            precision,
            model: HEADER + components as f64 * per_component,
            data: -to_model(&rounded)?.log_likelihood(data)? / LN_2,
        })
    }

    fn total(&self) -> f64 {
        self.model + self.data
    }
}

/// Sends each image's component and then its pixels, predicting each from the counts so far plus
/// a half (the Krichevsky–Trofimov estimate). No parameter is sent.
fn adaptive_bits(model: &Digits, data: Data<'_>) -> Result<f64> {
    let components = model.states();
    let mut sizes = vec![0.0; components];
    let mut black = vec![vec![0.0; data.columns()]; components];
    let mut bits = HEADER / 2.0;
    for (n, k) in model.predict(data)?.into_iter().enumerate() {
        bits -= ((sizes[k] + 0.5) / (n as f64 + 0.5 * components as f64)).log2();
        for (count, &pixel) in black[k].iter_mut().zip(data.row(n)) {
            let alike: f64 = if pixel == 1.0 { *count } else { sizes[k] - *count };
            bits -= ((alike + 0.5) / (sizes[k] + 1.0)).log2();
            *count += pixel;
        }
        sizes[k] += 1.0;
    }
    Ok(bits)
}
