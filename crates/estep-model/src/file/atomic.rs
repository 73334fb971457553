//! Writing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// A file that replaces the one at its path only on [`Self::commit`].
///
/// The bytes go to a draft in the same folder, which is removed if this is dropped. A link stays a
/// link, and a replaced file keeps its permissions. Devices, pipes and open descriptors such as
/// `/dev/fd/3` cannot be replaced, and are written directly.
#[derive(Debug)]
pub struct AtomicFile {
    file: File,
    /// The draft, and the file that it will replace.
    paths: Option<(TempPath, PathBuf)>,
}

impl AtomicFile {
    /// Opens the draft. It fails now if the file could not be written later.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            found => Some(found?),
        };
        // Opening a folder or a read-only file gives the system's error for it.
        if existing.as_ref().is_some_and(|old| !old.is_file() || old.permissions().readonly()) {
            let file = File::options().write(true).open(path)?;
            if !file.metadata()?.is_file() {
                return Ok(Self { file, paths: None });
            }
        }
        let Some(target) = follow_links(path)? else {
            return Ok(Self { file: File::options().append(true).open(path)?, paths: None });
        };
        let (file, draft) = tempfile::Builder::new()
            .prefix(".estep-")
            .make_in(target.parent().unwrap_or(&target), |draft| File::create_new(draft))?
            .into_parts();
        if let Some(old) = existing {
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { file, paths: Some((draft, target)) })
    }

    /// Replaces the file at `path` with these contents.
    pub fn replace(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
        let mut file = Self::create(path)?;
        file.write_all(contents.as_ref())?;
        file.commit()
    }

    /// The draft and the file that it will replace, unless the path is written directly.
    pub fn paths(&self) -> Option<(&Path, &Path)> {
        self.paths.as_ref().map(|(draft, target)| (&**draft, target.as_path()))
    }

    /// Syncs the draft to the disk and renames it. After a crash the path therefore holds either
    /// the old contents or all of the new ones.
    pub fn commit(self) -> io::Result<()> {
        let Self { file, paths: Some((draft, target)) } = self else { return Ok(()) };
        file.sync_all()?;
        drop(file);
        Ok(draft.persist(target)?)
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// The file that a path leads to through any links, whether or not it exists. `None` for a
/// descriptor that the shell has opened.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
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
        Ok(next) => follow_links(&folder.join(next)),
        Err(_) => Ok(Some(folder.join(name))),
    }
}
