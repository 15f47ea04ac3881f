//! A local run belongs to the command that started it. These locks tell other commands at once when
//! that command has died, where its lease would take many seconds to run out.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    error::{During, Error},
    layout::{Lock, create_private_folder},
};

/// The commands of one home that own runs in one database.
pub struct Owners {
    folder: PathBuf,
}

/// Dropping it without [`Owner::forget`] looks to other commands like a death.
pub struct Owner {
    id: String,
    lock: Lock,
}

impl Owners {
    /// `database` is its URL, or `None` for the private one.
    pub fn open(home: &Path, database: Option<&str>) -> Result<Self, Error> {
        let name = match database {
            Some(url) => blake3::hash(url.as_bytes()).to_hex()[..16].to_owned(),
            None => "private".to_owned(),
        };
        let folder = home.join("owners").join(name);
        create_private_folder(&folder)?;
        Ok(Self { folder })
    }

    pub fn register(&self, id: &str) -> Result<Owner, Error> {
        // It gets its name only once it is locked, so that nobody can find it free.
        let mut lock = Lock::open(self.folder.join(format!(".{id}")))?;
        lock.acquire()?;
        let path = self.folder.join(id);
        fs::rename(&lock.path, &path).during("create", &path)?;
        lock.path = path;
        let id = id.to_owned();
        Ok(Owner { id, lock })
    }

    /// The owners that have died. Each is handed to one caller at a time.
    pub fn dead(&self) -> Result<Vec<Owner>, Error> {
        let mut dead = Vec::new();
        let entries = fs::read_dir(&self.folder).during("read", &self.folder)?;
        for entry in entries.flatten() {
            let id = entry.file_name().to_string_lossy().into_owned();
            let path = entry.path();
            // Another command may have just forgotten it.
            let Ok(file) = fs::File::open(&path) else {
                continue;
            };
            let lock = Lock { file, path };
            if !id.starts_with('.') && lock.try_acquire()? {
                dead.push(Owner { id, lock });
            }
        }
        Ok(dead)
    }
}

impl Owner {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Call this once the database knows that the owner has left.
    pub fn forget(self) {
        // A file that stays only makes a later command tell the database again.
        let _ = fs::remove_file(&self.lock.path);
    }
}

#[cfg(test)]
mod tests {
    use super::Owners;

    #[test]
    fn only_an_owner_that_let_go_without_a_word_is_dead() {
        let home = tempfile::tempdir().unwrap();
        let owners = Owners::open(home.path(), None).unwrap();
        let _alive = owners.register("alive").unwrap();
        owners.register("finished").unwrap().forget();
        drop(owners.register("killed").unwrap());

        assert!(
            Owners::open(home.path(), Some("postgres://elsewhere"))
                .unwrap()
                .dead()
                .unwrap()
                .is_empty()
        );
        let mut dead = owners.dead().unwrap();
        assert_eq!(
            dead.iter().map(|owner| owner.id()).collect::<Vec<_>>(),
            ["killed"]
        );
        dead.remove(0).forget();
        assert!(owners.dead().unwrap().is_empty());
    }
}
