use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use millrace_step::Failure;

use crate::levels::{Levels, Reach};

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
    /// Spark and its kin keep their markers so, unless that part of the glob starts so too.
    pub fn files(&self, path: &str) -> Result<Vec<(String, PathBuf)>, Failure> {
        match self.files_if_any(path)? {
            Some(found) => Ok(found),
            None => Err(self.nothing_at(path, &self.resolve(path)?)),
        }
    }

    /// As [`DataRoot::files`], but `None` if there are no such files.
    pub fn files_if_any(&self, path: &str) -> Result<Option<Vec<(String, PathBuf)>>, Failure> {
        let mut found = Vec::new();
        let literal = self.resolve(path)?;
        if literal.symlink_metadata().is_ok() {
            self.collect(Path::new(path), &Levels::default().start(), &mut found, 0)?;
        } else if let Some((folder, _, levels)) = Levels::split(path)? {
            if levels.climbs() {
                let misplaced = Failure::bad_input(format!("`{path}` has `..` after a wildcard"));
                return Err(if self.confined { outside(path) } else { misplaced });
            }
            self.collect(Path::new(folder), &levels.start(), &mut found, 0)?;
        }
        found.sort();
        Ok((!found.is_empty()).then_some(found))
    }

    /// `path` on this machine, with the links in its existing part resolved. It need not exist.
    pub fn resolve(&self, path: &str) -> Result<PathBuf, Failure> {
        refuse_url(path)?;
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

    fn collect(
        &self,
        name: &Path,
        reach: &Reach<'_>,
        found: &mut Vec<(String, PathBuf)>,
        depth: usize,
    ) -> Result<(), Failure> {
        const MAX_DEPTH: usize = 16;
        if !reach.is_match() && !self.base.join(name).is_dir() {
            return Ok(());
        }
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
                let child = entry.map_err(|error| unreadable(&shown, &error))?.file_name();
                if let Some(reach) = reach.enter(&child.to_string_lossy()) {
                    self.collect(&name.join(child), &reach, found, depth + 1)?;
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

/// A file system would take `gs://lake/a.csv` for a path under a folder named `gs:`.
pub(crate) fn refuse_url(path: &str) -> Result<(), Failure> {
    match path.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
        None => Ok(()),
        Some(("s3", _)) => Err(Failure::bad_input(format!("`{path}` is in S3, not on this machine"))),
        Some(_) => {
            Err(Failure::bad_input(format!("`{path}` is a URL; use a file's path, or s3:// in a pipeline")))
        }
    }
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
    use crate::replace_file;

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
    fn a_glob_gives_each_file_once_and_enters_a_marker_only_by_name() {
        let (_top, root) = tree();
        let all = ["e/a/b/n.csv", "e/a/m.csv", "e/top.csv"];
        for file in all.into_iter().chain(["e/_temporary/0/p.csv", "e/a/.checkpoints/q.csv"]) {
            replace_file(&root.base().join(file), |_| Ok(())).unwrap();
        }
        let names = |path| root.files(path).unwrap().into_iter().map(|(name, _)| name).collect::<Vec<_>>();
        for glob in ["e/**", "e/**/*", "e/**/*.csv", "e/**/**/", "e/*", "[e]"] {
            assert_eq!(names(glob), all, "{glob}");
        }
        assert_eq!(names("e/*/"), all[..2]);
        assert_eq!(names("e/*/*/*.csv"), all[..1]);
        assert_eq!(names("e/**/_temporary/*/*.csv"), ["e/_temporary/0/p.csv"]);
    }

    #[test]
    fn a_folder_with_only_a_marker_has_no_files() {
        let (_top, root) = tree();
        replace_file(&root.base().join("empty/.gitkeep"), |_| Ok(())).unwrap();
        assert_eq!(root.files_if_any("empty").unwrap(), None);
        assert!(root.files("empty").unwrap_err().message.contains("the folder has no files"));
    }

    #[test]
    fn a_url_is_not_taken_for_a_path() {
        assert!(tree().1.resolve("gs://lake/x.csv").unwrap_err().message.contains("is a URL"));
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
