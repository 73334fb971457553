//! Where results go. A file is written whole or not at all.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use estep_model::AtomicFile;
use same_file::Handle;

use crate::interrupt;

const STDOUT: &str = "standard output";

/// A standard stream, or a file that is replaced only on [`Output::finish`].
pub(crate) struct Output {
    sink: Sink,
    name: String,
}

enum Sink {
    Stream(Box<dyn Write + Send>),
    File(BufWriter<AtomicFile>),
    Memory(Vec<u8>),
}

impl Output {
    pub(crate) fn stdout() -> Self {
        Self::stream(io::stdout(), STDOUT)
    }

    /// For the result of one group, which is joined to those of the others.
    pub(crate) fn memory() -> Self {
        Self { sink: Sink::Memory(Vec::new()), name: "memory".to_owned() }
    }

    /// What was put in [`Self::memory`].
    pub(super) fn into_bytes(self) -> Vec<u8> {
        if let Sink::Memory(bytes) = self.sink { bytes } else { Vec::new() }
    }

    fn stream(stream: impl Write + Send + 'static, name: &str) -> Self {
        let buffered = BufWriter::with_capacity(1 << 16, stream);
        Self { sink: Sink::Stream(Box::new(buffered)), name: name.to_owned() }
    }

    /// Opens `path`, or standard output if there is none. It must be none of the `inputs`.
    pub(crate) fn open<'a>(
        path: Option<&Path>,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Self> {
        let Some(path) = path.filter(|&path| path != "-") else { return Ok(Self::stdout()) };
        let name = path.display().to_string();
        if inputs.into_iter().any(|input| is_same_file(input, path)) {
            bail!(
                "{name} is an input of this command, and would be overwritten; name another output"
            );
        }
        // Such as /dev/stdout, which a shell may have pointed at the end of a log.
        let file = handle(path);
        if file.is_some() && file == Handle::stdout().ok() {
            return Ok(Self::stdout());
        }
        if file.is_some() && file == Handle::stderr().ok() {
            return Ok(Self::stream(io::stderr(), "standard error"));
        }
        // Signals wait until the draft is listed for removal. Opening a named pipe makes no draft
        // and may block, so they must not wait for that.
        let mut drafts = (path.is_file() || !path.exists()).then(interrupt::drafts);
        let file = AtomicFile::create(path).with_context(|| format!("cannot write {name}"))?;
        if let Some((drafts, (draft, _))) = drafts.as_mut().zip(file.paths()) {
            drafts.push(draft.to_owned());
        }
        Ok(Self { sink: Sink::File(BufWriter::with_capacity(1 << 16, file)), name })
    }

    pub(crate) fn is_stdout(&self) -> bool {
        self.name == STDOUT
    }

    /// Whether both would end up in one place.
    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        match self.target().zip(other.target()) {
            Some((a, b)) => a == b || is_same_file(a, b),
            None => self.name == other.name,
        }
    }

    fn target(&self) -> Option<&Path> {
        let Sink::File(file) = &self.sink else { return None };
        file.get_ref().paths().map(|(_, target)| target)
    }

    fn writer(&mut self) -> &mut dyn Write {
        match &mut self.sink {
            Sink::Stream(stream) => stream,
            Sink::File(file) => file,
            Sink::Memory(bytes) => bytes,
        }
    }

    pub(crate) fn put(&mut self, text: &[u8]) -> Result<()> {
        self.writer().write_all(text).with_context(|| format!("cannot write {}", self.name))
    }

    /// Writes the whole result.
    pub(crate) fn write(mut self, text: &str) -> Result<()> {
        self.put(text.as_bytes())?;
        self.finish()
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.writer().flush().with_context(|| format!("cannot write {}", self.name))
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.flush()?;
        let Sink::File(file) = self.sink else { return Ok(()) };
        file.into_parts().0.commit().with_context(|| format!("cannot write {}", self.name))
    }
}

/// Only plain files are compared, since opening a named pipe would block.
fn handle(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

fn is_same_file(input: &Path, output: &Path) -> bool {
    let input = if input == "-" { Handle::stdin().ok() } else { handle(input) };
    input.is_some() && input == handle(output)
}
