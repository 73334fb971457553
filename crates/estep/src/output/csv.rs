//! CSV that reads back exactly.
//!
//! Formatting the numbers takes longer than computing them, so other threads format them, a page of
//! rows at a time.

use std::{collections::VecDeque, sync::mpsc};

use anyhow::{Result, ensure};

use super::{Held, Output};

/// A page is full once its text is this long. A number adds one comma to that.
const PAGE_BYTES: usize = 1 << 13;
/// The most full pages that wait.
const PAGES: usize = 8;
/// Numbers are formatted in groups of this many and then copied, since reading digits straight
/// after writing them stalls the CPU.
const GROUP: usize = 16;

/// Some rows of text, with the numbers not yet formatted.
#[derive(Default)]
struct Page {
    text: String,
    /// Each with its place in the text.
    numbers: Vec<(usize, f64)>,
}

impl Page {
    /// With the shortest digits that give each number again, and no point after a whole one.
    fn printed(&self) -> Vec<u8> {
        let (text, mut done) = (self.text.as_bytes(), 0);
        let mut printed = Vec::with_capacity(text.len() + 24 * self.numbers.len());
        let mut buffers = [(); GROUP].map(|()| zmij::Buffer::new());
        for numbers in self.numbers.chunks(GROUP) {
            let mut all = [""; GROUP];
            for ((digits, buffer), &(_, value)) in all.iter_mut().zip(&mut buffers).zip(numbers) {
                *digits = buffer.format(value);
            }
            for (digits, &(place, _)) in all.iter().zip(numbers) {
                match &text[done..place] {
                    &[separator] => printed.push(separator),
                    cells => printed.extend_from_slice(cells),
                }
                printed.extend_from_slice(digits.strip_suffix(".0").unwrap_or(digits).as_bytes());
                done = place;
            }
        }
        printed.extend_from_slice(&text[done..]);
        printed
    }
}

pub(crate) struct Csv {
    output: Output,
    header: Vec<String>,
    /// The latest rows. The one that is not yet ended has a comma after each cell.
    page: Page,
    /// The earlier pages that are not yet put out, oldest first.
    printing: VecDeque<mpsc::Receiver<Vec<u8>>>,
    is_finite: bool,
}

impl Csv {
    pub(crate) fn new(output: Output, header: impl IntoIterator<Item = String>) -> Self {
        let (page, printing) = Default::default();
        let mut csv = Self { output, header: Vec::new(), page, printing, is_finite: true };
        let header = Vec::from_iter(header);
        header.iter().for_each(|name| csv.text(name));
        csv.end_line();
        Self { header, ..csv }
    }

    pub(crate) fn text(&mut self, text: &str) {
        self.escaped(&estep_io::escaped(text));
    }

    pub(crate) fn blanks(&mut self, count: usize) {
        (0..count).for_each(|_| self.escaped(""));
    }

    /// Text that is CSV already.
    pub(super) fn escaped(&mut self, cells: &str) {
        self.page.text += cells;
        self.page.text.push(',');
    }

    pub(crate) fn number(&mut self, value: f64) {
        self.is_finite &= value.is_finite();
        self.page.numbers.push((self.page.text.len(), value));
        self.page.text.push(',');
    }

    pub(crate) fn numbers(&mut self, values: impl IntoIterator<Item = f64>) {
        values.into_iter().for_each(|value| self.number(value));
    }

    /// A number for which `inf` is an answer and no overflow.
    pub(crate) fn unbounded(&mut self, value: f64) {
        if value == f64::INFINITY { self.page.text += "inf," } else { self.number(value) }
    }

    /// Numbers, with an empty cell for the infinite variance of what the rows do not determine.
    pub(crate) fn beliefs(&mut self, values: impl IntoIterator<Item = f64>) {
        for value in values {
            if value == f64::INFINITY { self.text("") } else { self.number(value) }
        }
    }

    pub(crate) fn end_row(&mut self) -> Result<()> {
        ensure!(self.is_finite, "a result left the range of floating-point numbers");
        self.end_line();
        if self.page.text.len() < PAGE_BYTES {
            return Ok(());
        }
        let (page, (sender, receiver)) = (std::mem::take(&mut self.page), mpsc::sync_channel(1));
        // After a failure, nobody waits for the page.
        rayon::spawn(move || drop(sender.send(page.printed())));
        self.printing.push_back(receiver);
        self.put_pages(PAGES)
    }

    fn end_line(&mut self) {
        self.page.text.pop();
        self.page.text.push('\n');
    }

    /// Puts out all but the `latest` full pages.
    fn put_pages(&mut self, latest: usize) -> Result<()> {
        for page in self.printing.drain(..self.printing.len().saturating_sub(latest)) {
            // This thread prints while it waits, since it may be the only one.
            let printed = loop {
                match page.try_recv() {
                    Ok(printed) => break printed,
                    Err(_) if rayon::yield_now() == Some(rayon::Yield::Executed) => {}
                    Err(_) => break page.recv()?,
                }
            };
            self.output.put(&printed)?;
        }
        Ok(())
    }

    /// Puts out every row so far.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.put_pages(0)?;
        self.output.put(&std::mem::take(&mut self.page).printed())?;
        self.output.flush()
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.output.finish()
    }

    /// The rows that went to [`Output::memory`].
    pub(crate) fn into_held(mut self) -> Result<Held> {
        self.flush()?;
        Ok(Held::new(self.header, String::from_utf8(self.output.into_bytes())?))
    }
}

/// `prefix_0`, `prefix_1`, ..
pub(crate) fn numbered(prefix: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |index| format!("{prefix}_{index}"))
}
