//! Numbered lines of text from a stream of bytes.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use crate::error::{Error, Place, Result, quoted};

const CHUNK: usize = 1 << 16;

/// Refuses text in which bytes did not decode, since different words would then look the same.
#[inline]
pub(super) fn decoded(text: &str) -> std::result::Result<&str, String> {
    match text.is_ascii() || !text.contains(char::REPLACEMENT_CHARACTER) {
        true => Ok(text),
        false => Err(format!("{} is not valid UTF-8; save the file as UTF-8", quoted(text))),
    }
}

/// A file's name for messages, and its bytes. `-` is standard input.
pub(crate) fn open(path: &Path) -> Result<(String, Box<dyn Read>)> {
    if path == "-" {
        return Ok(("standard input".to_owned(), Box::new(std::io::stdin().lock())));
    }
    let file = path.display().to_string();
    match File::open(path) {
        Ok(input) => Ok((file, Box::new(input))),
        Err(cause) => Err(Error::Io { file, cause }),
    }
}

/// A cursor on one line, which never waits for input beyond that line's end.
pub(super) struct Lines<'a> {
    pub(super) file: String,
    input: Box<dyn Read + 'a>,
    decoder: encoding_rs::Decoder,
    bytes: Vec<u8>,
    /// Decoded text, with every line end turned into `\n`.
    text: String,
    /// The current line is `text[start..end]`, and the next begins at `next`.
    start: usize,
    end: usize,
    next: usize,
    /// The number of the last line taken.
    pub(super) number: usize,
    /// Whether all text is still kept, so that `rewind` works.
    holding: bool,
    after_return: bool,
    exhausted: bool,
}

impl<'a> Lines<'a> {
    pub(super) fn new(file: &str, input: impl Read + 'a) -> Self {
        Self {
            file: file.to_owned(),
            input: Box::new(input),
            decoder: encoding_rs::UTF_8.new_decoder(),
            bytes: vec![0; CHUNK],
            text: String::new(),
            start: 0,
            end: 0,
            next: 0,
            number: 0,
            holding: true,
            after_return: false,
            exhausted: false,
        }
    }

    #[inline]
    pub(super) fn current(&self) -> &str {
        &self.text[self.start..self.end]
    }

    /// Moves to the next line, if there is one.
    #[inline]
    pub(super) fn advance(&mut self) -> Result<bool> {
        self.start = self.next;
        // A short line ends within a few words, which are quicker to search here than by a call.
        let words = self.text.as_bytes()[self.next..].as_chunks::<8>().0;
        for (word, at) in words.iter().take(3).zip((self.next..).step_by(8)) {
            let differs = u64::from_le_bytes(*word) ^ u64::from_le_bytes([b'\n'; 8]);
            let zeros = differs.wrapping_sub(u64::from_le_bytes([1; 8]))
                & !differs
                & u64::from_le_bytes([0x80; 8]);
            if zeros != 0 {
                self.end_at(at + zeros.trailing_zeros() as usize / 8);
                return Ok(true);
            }
        }
        self.extend()
    }

    #[inline]
    fn end_at(&mut self, end: usize) {
        (self.end, self.next, self.number) = (end, end + 1, self.number + 1);
    }

    /// Joins the next line, if there is one, to the current one.
    pub(super) fn extend(&mut self) -> Result<bool> {
        let mut searched = 0;
        loop {
            let rest = &self.text.as_bytes()[self.next..];
            if let Some(offset) = memchr::memchr(b'\n', &rest[searched..]) {
                self.end_at(self.next + searched + offset);
                return Ok(true);
            }
            if self.exhausted {
                self.end = self.start;
                return Ok(false);
            }
            searched = rest.len();
            self.fill()?;
        }
    }

    /// Whether `advance` would return without waiting for input.
    pub(super) fn ready(&self) -> bool {
        self.exhausted || self.text[self.next..].contains('\n')
    }

    /// The text after the current line: all of it, or at least `bytes`.
    pub(super) fn ahead(&mut self, bytes: usize) -> Result<&str> {
        while !self.exhausted && self.text.len() - self.next < bytes {
            self.fill()?;
        }
        Ok(&self.text[self.next..])
    }

    /// The bytes taken since `rewind`.
    pub(super) fn taken(&self) -> usize {
        self.next
    }

    /// Goes back to before the first line.
    pub(super) fn rewind(&mut self) {
        assert!(self.holding);
        (self.start, self.end, self.next, self.number) = (0, 0, 0, 0);
    }

    /// Forgets lines from now on, once they are passed.
    pub(super) fn release(&mut self) {
        self.holding = false;
    }

    fn fill(&mut self) -> Result<()> {
        if !self.holding {
            self.text.drain(..self.start);
            (self.start, self.next) = (0, self.next - self.start);
        }
        let count = loop {
            match self.input.read(&mut self.bytes) {
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                read => {
                    break read.map_err(|cause| Error::Io { file: self.file.clone(), cause })?;
                }
            }
        };
        self.exhausted = count == 0;
        let room = self.decoder.max_utf8_buffer_length(count).expect("a chunk is small");
        let mut chunk = String::with_capacity(room);
        let _ = self.decoder.decode_to_string(&self.bytes[..count], &mut chunk, self.exhausted);
        if let Some(nul) = memchr::memchr(0, chunk.as_bytes()) {
            let line = self.number + 1 + chunk[..nul].matches('\n').count();
            let reason = "this is not plain text (it has a NUL byte); export it as CSV";
            return Err(Place::line(&self.file, line).error(reason));
        }
        if !chunk.is_empty() {
            let fresh = chunk.strip_prefix('\n').filter(|_| self.after_return).unwrap_or(&chunk);
            match memchr::memchr(b'\r', fresh.as_bytes()).is_some() {
                true => self.text += &fresh.replace("\r\n", "\n").replace('\r', "\n"),
                false => self.text += fresh,
            }
            self.after_return = chunk.ends_with('\r');
        }
        if self.exhausted && !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        Ok(())
    }
}
