//! Writes a user's file in one step.

use std::{
    fs::{self, File, Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
};

use millrace_contract::Failure;

use crate::data_root::refuse_url;

/// Has `write` fill a temporary file beside `target`, then renames it, so readers see all of it or
/// none. The temporary file has the same extension. A link is followed, and a file keeps its
/// permissions.
pub fn replace_file(
    target: &Path,
    write: impl FnOnce(&Path) -> Result<(), Failure>,
) -> Result<(), Failure> {
    /// The target's name may itself be as long as a name can be.
    const KEPT_OF_NAME: usize = 100;
    refuse_url(&target.to_string_lossy())?;
    let shown = target.display();
    let failed = |error| Failure::io(format_args!("write {shown}"), &error);
    let (real, old) = follow(target)?;
    let (Some(folder), Some(name)) = (real.parent(), target.file_name()) else {
        return Err(Failure::bad_input(format!(
            "`{shown}` does not name a file"
        )));
    };
    let folder = if folder.as_os_str().is_empty() {
        Path::new(".")
    } else {
        folder
    };
    let name = name.to_string_lossy();
    let kept = name.ceil_char_boundary(name.len().saturating_sub(KEPT_OF_NAME));
    let mode = if old.is_some() { 0o600 } else { 0o666 };
    fs::create_dir_all(folder).map_err(failed)?;
    let temporary = tempfile::Builder::new()
        .prefix(".")
        .suffix(&format!("-{}", &name[kept..]))
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)
        .map_err(failed)?
        .into_temp_path();
    write(&temporary)?;
    let file = File::open(&temporary).map_err(failed)?;
    if let Some(old) = old {
        // Only root may give a file away, and some file systems keep neither owners nor modes.
        let _ = fchown(&file, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(&file, None, Some(old.gid())));
        let _ = file.set_permissions(Permissions::from_mode(old.mode() & 0o777));
    }
    file.sync_all().map_err(failed)?;
    temporary.persist(&real).map_err(|it| failed(it.error))?;
    let folder = File::open(folder).map_err(failed)?;
    folder.sync_all().map_err(failed)
}

/// Where `target` leads, and the file that is there now.
fn follow(target: &Path) -> Result<(PathBuf, Option<Metadata>), Failure> {
    let failed = |error: io::Error| Failure::io(format_args!("write {}", target.display()), &error);
    let refuse = |why| Err(Failure::bad_input(format!("`{}` {why}", target.display())));
    match fs::metadata(target) {
        Ok(old) if old.is_file() => Ok((target.canonicalize().map_err(failed)?, Some(old))),
        Ok(_) => refuse("is not a regular file"),
        // `DataRoot::resolve` cannot see where such a link leads, so following it could leave the
        // data root.
        Err(_) if target.is_symlink() => refuse("is a broken link"),
        Err(_) => Ok((target.to_owned(), None)),
    }
}

#[cfg(test)]
mod tests {
    use std::{os::unix::fs::symlink, process::Command};

    use super::*;

    fn save(target: &Path) -> Result<(), Failure> {
        replace_file(target, |temporary| {
            assert_eq!(temporary.extension().unwrap(), "csv");
            fs::write(temporary, "a").map_err(|error| Failure::io("write", &error))
        })
    }

    #[test]
    fn a_file_with_the_longest_name_can_be_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("é".repeat(125) + "x.csv");
        save(&target).unwrap();
        assert_eq!(fs::read(target).unwrap(), b"a");
    }

    #[test]
    fn a_link_is_followed_and_its_file_keeps_its_mode() {
        let folder = tempfile::tempdir().unwrap();
        let (link, file) = (folder.path().join("link.csv"), folder.path().join("file"));
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o440)).unwrap();
        symlink("file", &link).unwrap();
        save(&link).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"a");
        assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o440);
    }

    #[test]
    fn only_a_regular_file_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let (pipe, link) = (
            folder.path().join("pipe.csv"),
            folder.path().join("link.csv"),
        );
        assert!(
            Command::new("mkfifo")
                .arg(&pipe)
                .status()
                .unwrap()
                .success()
        );
        symlink("nothing", &link).unwrap();
        assert!(
            save(&pipe)
                .unwrap_err()
                .message
                .ends_with("is not a regular file")
        );
        assert!(
            save(&link)
                .unwrap_err()
                .message
                .ends_with("is a broken link")
        );
        assert!(
            save(Path::new("s3://lake/x.csv"))
                .unwrap_err()
                .message
                .ends_with("not on this machine")
        );
    }
}
