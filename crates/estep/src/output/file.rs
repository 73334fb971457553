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
        let file = handle(path);
        if file.is_some() && file == Handle::stdout().ok() {
            return Ok(Self::stdout());
        }
        if file.is_some() && file == Handle::stderr().ok() {
            return Ok(Self::new(io::stderr(), "standard error".to_owned(), None));
        }
        Self::create(path, name.clone()).with_context(|| format!("cannot write {name}"))
    }

    fn create(path: &Path, name: String) -> io::Result<Self> {
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            found => Some(found?),
        };
        // A device or a pipe cannot be replaced. Opening a folder or a read-only file gives the error.
        if existing.as_ref().is_some_and(|old| !old.is_file() || old.permissions().readonly()) {
            let file = File::options().write(true).open(path)?;
            if !file.metadata()?.is_file() {
                return Ok(Self::new(file, name, None));
            }
        }
        let Some(target) = target(path)? else {
            return Ok(Self::new(File::options().append(true).open(path)?, name, None));
        };
        let folder = target.parent().unwrap_or(&target);
        let mut drafts = interrupt::drafts();
        let draft = tempfile::Builder::new()
            .prefix(".estep-")
            .make_in(folder, |path| File::create_new(path))?;
        let (file, draft) = draft.into_parts();
        drafts.push(draft.to_path_buf());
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

    pub(crate) fn put(&mut self, text: &[u8]) -> Result<()> {
        self.writer.write_all(text).with_context(|| format!("cannot write {}", self.name))
    }

    /// Puts the whole result.
    pub(crate) fn write(mut self, text: &str) -> Result<()> {
        self.put(text.as_bytes())?;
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

/// The file that a path leads to through any links, whether or not it exists. `None` for a
/// descriptor that the shell has opened, such as /dev/fd/3.
fn target(path: &Path) -> io::Result<Option<PathBuf>> {
    let path = std::path::absolute(path)?;
    let is_folder = path.to_string_lossy().ends_with(std::path::is_separator);
    let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), is_folder) else {
        return Err(io::ErrorKind::IsADirectory.into());
    };
    let folder = fs::canonicalize(folder)?;
    if fs::canonicalize("/dev/fd").is_ok_and(|descriptors| descriptors == folder) {
        return Ok(None);
    }
    match fs::read_link(&path) {
        Ok(next) => target(&folder.join(next)),
        Err(_) => Ok(Some(folder.join(name))),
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
