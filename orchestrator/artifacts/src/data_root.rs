use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use millrace_step::Failure;

/// The most files that one path may match.
pub(crate) const MAX_FILES: usize = 100_000;

/// The folder where a run's relative paths start, and whether they must stay inside it.
#[derive(Clone, Debug)]
pub struct DataRoot {
    base: PathBuf,
    confined: bool,
}

impl DataRoot {
    /// For a local run: any path on the machine will do.
    pub fn anywhere(base: impl Into<PathBuf>) -> Self {
        Self { base: base.into(), confined: false }
    }

    /// For a submitted run: every path must lead under `root` once links are resolved.
    pub fn confined(root: &Path) -> io::Result<Self> {
        Ok(Self { base: root.canonicalize()?, confined: true })
    }

    pub fn base(&self) -> &Path {
        &self.base
    }

    /// The files that `path` names: a file, a folder of parts, or a glob. They come sorted, each with its name
    /// spelt as `path` spells it. In a folder or a glob, names that start with `.` or `_` are passed over, since
    /// Spark and its kin keep their markers so.
    pub fn files(&self, path: &str) -> Result<Vec<(String, PathBuf)>, Failure> {
        let mut found = Vec::new();
        let literal = self.resolve(path)?;
        if literal.exists() {
            self.collect(Path::new(path), &mut found, 0)?;
        } else if let Some(magic) = path.find(['*', '?', '[']) {
            let (folder, pattern) = path.split_at(path[..magic].rfind('/').map_or(0, |slash| slash + 1));
            if self.confined && Path::new(pattern).components().any(|part| part == Component::ParentDir) {
                return Err(outside(path));
            }
            let start = self.resolve(folder)?;
            let pattern = format!("{}/{pattern}", glob::Pattern::escape(&start.to_string_lossy()));
            let matches = glob::glob(&pattern)
                .map_err(|error| Failure::bad_input(format!("`{path}`: {}", error.msg)))?;
            for matched in matches {
                let matched = matched.map_err(|error| unreadable(path, error.error()))?;
                let rest = matched.strip_prefix(&start).unwrap_or(&matched);
                if !is_marker(rest) {
                    self.collect(&Path::new(folder).join(rest), &mut found, 0)?;
                }
            }
        }
        if found.is_empty() {
            return Err(self.nothing_at(path, &literal));
        }
        found.sort();
        Ok(found)
    }

    /// `path` on this machine, with the links in its existing part resolved. It need not exist.
    pub fn resolve(&self, path: &str) -> Result<PathBuf, Failure> {
        if crate::is_s3(path) {
            return Err(Failure::bad_input(format!("`{path}` is in S3, not on this machine")));
        }
        let joined = self.base.join(path);
        let mut ancestors = joined.ancestors();
        let real = ancestors.find_map(|ancestor| Some((ancestor, ancestor.canonicalize().ok()?)));
        let Some((existing, mut resolved)) = real else { return Err(outside(path)) };
        let rest = joined.strip_prefix(existing).expect("an ancestor is a prefix");
        let climbs = rest.components().any(|part| part == Component::ParentDir);
        resolved.extend(rest);
        if self.confined && (climbs || !resolved.starts_with(&self.base)) {
            return Err(outside(path));
        }
        Ok(resolved)
    }

    fn collect(&self, name: &Path, found: &mut Vec<(String, PathBuf)>, depth: usize) -> Result<(), Failure> {
        const MAX_DEPTH: usize = 16;
        let shown = name.to_string_lossy().into_owned();
        let path = self.resolve(&shown)?;
        let metadata = fs::metadata(&path).map_err(|error| unreadable(&shown, &error))?;
        if found.len() >= MAX_FILES || depth > MAX_DEPTH {
            let message =
                format!("`{shown}` is past the limit of {MAX_FILES} files, {MAX_DEPTH} folders deep");
            return Err(Failure::bad_input(message));
        }
        if metadata.is_dir() {
            for entry in fs::read_dir(&path).map_err(|error| unreadable(&shown, &error))? {
                let child = name.join(entry.map_err(|error| unreadable(&shown, &error))?.file_name());
                if !is_marker(&child) {
                    self.collect(&child, found, depth + 1)?;
                }
            }
        } else if metadata.is_file() {
            found.push((shown, path));
        } else {
            return Err(Failure::bad_input(format!("`{shown}` is not a regular file")));
        }
        Ok(())
    }

    fn nothing_at(&self, path: &str, literal: &Path) -> Failure {
        let siblings =
            literal.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
        let siblings: Vec<String> =
            siblings.take(10_000).map(|entry| entry.file_name().display().to_string()).collect();
        let wanted = literal.file_name().unwrap_or_default().to_string_lossy();
        let hint = match millrace_step::nearest(&wanted, siblings.iter().map(String::as_str)) {
            _ if literal.is_dir() => "; the folder has no files".to_owned(),
            Some(nearest) => format!("; did you mean `{nearest}`?"),
            None => String::new(),
        };
        let place = match (self.confined, Path::new(path).is_absolute()) {
            (true, _) => " under the data root".to_owned(),
            (false, true) => String::new(),
            (false, false) => format!(" in {}", self.base.display()),
        };
        Failure::bad_input(format!("no file matches `{path}`{place}{hint}"))
    }
}

/// Has `write` fill a temporary file beside `target`, then renames it, so readers see all of it or none.
/// The temporary file has the same extension.
pub fn replace_file(target: &Path, write: impl FnOnce(&Path) -> Result<(), Failure>) -> Result<(), Failure> {
    /// The target's name may itself be as long as a name can be.
    const KEPT_OF_NAME: usize = 100;
    let failed = |error| Failure::io(format_args!("write {}", target.display()), &error);
    let (Some(folder), Some(name)) = (target.parent(), target.file_name()) else {
        return Err(Failure::bad_input(format!("`{}` does not name a file", target.display())));
    };
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let name = name.to_string_lossy();
    fs::create_dir_all(folder).map_err(failed)?;
    let temporary = tempfile::Builder::new()
        .prefix(".")
        .suffix(&format!("-{}", &name[name.ceil_char_boundary(name.len().saturating_sub(KEPT_OF_NAME))..]))
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .map_err(failed)?
        .into_temp_path();
    write(&temporary)?;
    fs::File::open(&temporary).and_then(|file| file.sync_all()).map_err(failed)?;
    temporary.persist(target).map_err(|error| failed(error.error))?;
    fs::File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)
}

fn is_marker(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '_']))
}

fn outside(path: &str) -> Failure {
    Failure::bad_input(format!("`{path}` is outside the data root"))
}

fn unreadable(path: &str, error: &io::Error) -> Failure {
    Failure::bad_input(format!("could not read `{path}`: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree() -> (tempfile::TempDir, DataRoot) {
        let top = tempfile::tempdir().unwrap();
        for file in
            ["root/parts/b.csv", "root/parts/a.csv", "root/parts/_SUCCESS", "root/[x].csv", "private/key"]
        {
            replace_file(&top.path().join(file), |_| Ok(())).unwrap();
        }
        std::os::unix::fs::symlink(top.path().join("private"), top.path().join("root/link")).unwrap();
        let root = DataRoot::confined(&top.path().join("root")).unwrap();
        (top, root)
    }

    #[test]
    fn folders_and_globs_give_their_parts_in_order() {
        let (_top, root) = tree();
        let names = |path| root.files(path).unwrap().into_iter().map(|(name, _)| name).collect::<Vec<_>>();
        assert_eq!(names("parts"), ["parts/a.csv", "parts/b.csv"]);
        assert_eq!(names("parts/*"), ["parts/a.csv", "parts/b.csv"]);
        assert_eq!(names("[x].csv"), ["[x].csv"]);
        let missing = root.files("parts/a.cvs").unwrap_err().message;
        assert_eq!(missing, "no file matches `parts/a.cvs` under the data root; did you mean `a.csv`?");
    }

    #[test]
    fn a_file_with_the_longest_name_can_be_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("é".repeat(125) + "x.csv");
        replace_file(&target, |temporary| {
            assert_eq!(temporary.extension().unwrap(), "csv");
            fs::write(temporary, "a").map_err(|error| Failure::io("write", &error))
        })
        .unwrap();
        assert_eq!(fs::read(target).unwrap(), b"a");
    }

    #[test]
    fn no_path_leads_out_of_a_confined_root() {
        let (top, root) = tree();
        let absolute = top.path().join("private/key").display().to_string();
        for path in [
            "../private/key",
            "link/key",
            "link/*",
            "l*/key",
            "*/../../private/key",
            "no/../../private/key",
            &absolute,
        ] {
            assert!(root.files(path).unwrap_err().message.ends_with("is outside the data root"), "{path}");
        }
        assert!(root.resolve("link/new.csv").is_err());
        assert!(root.resolve("new/folder/out.csv").is_ok());
    }
}
