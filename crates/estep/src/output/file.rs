//! Where results go. A file is written whole or not at all.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use same_file::Handle;
use tempfile::TempPath;

use crate::interrupt;

const STDOUT: &str = "standard output";

/// Standard output, or a file that takes its place only on [`Output::finish`].
pub(crate) struct Output {
    writer: BufWriter<Box<dyn Write + Send>>,
    name: String,
    /// The file being written, and the one that it will replace.
    draft: Option<(TempPath, PathBuf)>,
}

impl Output {
    pub(crate) fn stdout() -> Self {
        Self::new(io::stdout(), STDOUT.to_owned(), None)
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
        if handle(path).is_some_and(|file| Handle::stdout().is_ok_and(|stdout| stdout == file)) {
            return Ok(Self::stdout());
        }
        Self::create(path, name.clone()).with_context(|| format!("cannot write {name}"))
    }

    fn create(path: &Path, name: String) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        // A device or a pipe cannot be replaced. Opening a folder or a read-only file gives the error.
        if existing.as_ref().is_some_and(|old| !old.is_file() || old.permissions().readonly()) {
            let file = File::options().write(true).open(path)?;
            if !file.metadata()?.is_file() {
                return Ok(Self::new(file, name, None));
            }
        }
        // A link stays, and the file that it points to is replaced.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        fs::metadata(folder)?;
        let draft = tempfile::Builder::new()
            .prefix(".estep-")
            .make_in(folder, |path| File::create_new(path))?;
        let (file, draft) = draft.into_parts();
        interrupt::remove_on_exit(&draft);
        if let Some(old) = existing {
            file.set_permissions(old.permissions())?;
        }
        Ok(Self::new(file, name, Some((draft, target))))
    }

    fn new(
        writer: impl Write + Send + 'static,
        name: String,
        draft: Option<(TempPath, PathBuf)>,
    ) -> Self {
        Self { writer: BufWriter::with_capacity(1 << 16, Box::new(writer)), name, draft }
    }

    pub(crate) fn is_stdout(&self) -> bool {
        self.name == STDOUT
    }

    /// Whether both would end up in one place.
    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        match (&self.draft, &other.draft) {
            (Some((_, a)), Some((_, b))) => a == b || is_same_file(a, b),
            _ => self.name == other.name,
        }
    }

    pub(crate) fn put(&mut self, text: &str) -> Result<()> {
        self.writer
            .write_all(text.as_bytes())
            .with_context(|| format!("cannot write {}", self.name))
    }

    /// Puts the whole result.
    pub(crate) fn write(mut self, text: &str) -> Result<()> {
        self.put(text)?;
        self.finish()
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.writer.flush().with_context(|| format!("cannot write {}", self.name))
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.flush()?;
        let Self { writer, name, draft } = self;
        drop(writer);
        let Some((draft, target)) = draft else { return Ok(()) };
        draft
            .persist(target)
            .map_err(|failure| failure.error)
            .with_context(|| format!("cannot write {name}"))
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
