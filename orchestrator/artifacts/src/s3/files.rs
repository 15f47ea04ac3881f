//! `s3://` paths in pipelines.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use millrace_step::{Digest, Failure};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Client, S3Settings, S3Url, Stat, Watcher, wait};
use crate::{RemoteError, data_root::MAX_FILES, levels::Levels};

/// The most objects that are looked through for one glob.
const MAX_SCANNED: usize = 1_000_000;

const DOWNLOADS_AT_ONCE: usize = 6;

/// What in S3 a pipeline may read and write, and how to get there.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct S3Access {
    pub settings: S3Settings,
    /// `None` for whatever the credentials reach.
    pub allowed: Option<Vec<S3Url>>,
    /// The artifact store, which is never allowed.
    pub store: Option<S3Url>,
}

/// An [`S3Access`] in use. Its calls block.
pub struct S3Files<'a> {
    pub access: &'a S3Access,
    pub watcher: Option<Arc<dyn Watcher>>,
}

/// One version of an object.
#[derive(Clone, Debug)]
pub struct S3File(Stat);

impl S3File {
    pub fn name(&self) -> String {
        self.0.url.to_string()
    }

    /// Stands for the content in a cache key, so that a hit downloads nothing. An ETag says nothing about other
    /// objects, so the name is part of it; and without one, nothing is ever the same.
    pub fn digest(&self) -> Digest {
        let version = self.0.version.clone().unwrap_or_else(|| Uuid::new_v4().to_string());
        Digest::of(format!("{}\n{}\n{version}", self.0.url, self.0.bytes).as_bytes())
    }
}

impl S3Access {
    #[must_use]
    pub fn only(self, allowed: Vec<S3Url>) -> Self {
        Self { allowed: Some(allowed), ..self }
    }

    /// Refuses a path or glob that is malformed or not allowed. Makes no request.
    pub fn permit(&self, path: &str) -> Result<S3Url, Failure> {
        let url: S3Url = path.parse().map_err(Failure::bad_input)?;
        match self.refusal(&url) {
            Some(why) => Err(Failure::bad_input(format!("`{path}` {why}"))),
            None => Ok(url),
        }
    }

    fn refusal(&self, url: &S3Url) -> Option<&'static str> {
        if self.allowed.as_ref().is_some_and(|allowed| !allowed.iter().any(|prefix| prefix.contains(url))) {
            return Some("is not under a prefix that --allow-s3 permits");
        }
        self.store.as_ref().is_some_and(|store| store.contains(url)).then_some("is inside the artifact store")
    }
}

impl S3Files<'_> {
    /// The objects that `path` names, by the rules of [`DataRoot::files`](crate::DataRoot::files). In a folder or
    /// a glob, empty objects are passed over too, since tools make them to stand for folders.
    pub fn list(&self, path: &str) -> Result<Vec<S3File>, Failure> {
        let url = self.access.permit(path)?;
        let client = self.client(&url)?;
        let find = async {
            let may_be_object = !path.ends_with('/') && !url.key.as_ref().is_empty();
            // Under a policy that limits listing to a prefix, S3 says 403 of an object that is not there.
            let literal = if may_be_object { client.stat(&url).await } else { Ok(None) };
            match literal {
                Ok(Some(object)) => return Ok(vec![object]),
                Err(error) if error.transient => return Err(error),
                _ => {}
            }
            let mut found = self.matching(&client, &url, &Glob::default()).await?;
            if found.is_empty()
                && let Some((folder, glob)) = Glob::split(path)?
            {
                found = self.matching(&client, &folder, &glob).await?;
            }
            if found.is_empty() { literal.map(|_| found) } else { Ok(found) }
        };
        let mut found = wait(find)?;
        if found.is_empty() {
            return Err(Failure::bad_input(format!("no file matches `{path}`")));
        }
        found.sort_by(|a, b| a.url.key.cmp(&b.url.key));
        Ok(found.into_iter().map(S3File).collect())
    }

    async fn matching(&self, client: &Client, folder: &S3Url, glob: &Glob) -> Result<Vec<Stat>, RemoteError> {
        let (mut found, mut scanned) = (Vec::new(), 0);
        let visit = |object: Stat| {
            scanned += 1;
            if object.bytes > 0
                && glob.levels.matches(object.url.within(folder))
                && self.access.refusal(&object.url).is_none()
            {
                found.push(object);
            }
            if found.len() > MAX_FILES || scanned > MAX_SCANNED {
                return Err(Failure::bad_input(format!(
                    "`{folder}` is past the limit of {MAX_FILES} files, among {MAX_SCANNED} that start alike"
                )));
            }
            Ok(())
        };
        client.scan(folder, &glob.start, visit).await?;
        Ok(found)
    }

    /// Copies what one call of [`S3Files::list`] gave into `folder`. `copied` is called after each file.
    pub fn download(
        &self,
        files: &[&S3File],
        folder: &Path,
        copied: &dyn Fn(),
    ) -> Result<Vec<PathBuf>, Failure> {
        let Some(first) = files.first() else { return Ok(Vec::new()) };
        let client = &self.client(&first.0.url)?;
        let copies = stream::iter(files).enumerate().map(|(index, S3File(object))| async move {
            let path = folder.join(index.to_string());
            let file = File::create(&path)
                .map_err(|error| Failure::io(format_args!("save {}", object.url), &error))?;
            if !client.download(object, &file).await? {
                return Err(Failure::error(format!("`{}` changed while it was being read", object.url)));
            }
            copied();
            Ok(path)
        });
        wait(copies.buffered(DOWNLOADS_AT_ONCE).try_collect())
    }

    /// Has `make` produce a file, if `path` is allowed, and puts it there in one step.
    pub fn replace(
        &self,
        path: &str,
        make: impl FnOnce() -> Result<PathBuf, Failure>,
    ) -> Result<(), Failure> {
        let url = self.access.permit(path)?;
        if path.ends_with('/') || url.key.as_ref().is_empty() {
            return Err(Failure::bad_input(format!("`{path}` does not name a file")));
        }
        let client = self.client(&url)?;
        let file = File::open(make()?).map_err(|error| Failure::io(format_args!("send {url}"), &error))?;
        Ok(wait(client.upload(&file, &url))?)
    }

    fn client(&self, url: &S3Url) -> Result<Client, Failure> {
        Ok(Client { watcher: self.watcher.clone(), ..Client::new(&self.access.settings, url)? })
    }
}

/// Picks among the names under a folder. The default takes all of its parts.
#[derive(Default)]
struct Glob {
    /// What every match starts with.
    start: String,
    levels: Levels,
}

impl Glob {
    /// The folder where a glob begins, and the rest of it.
    fn split(path: &str) -> Result<Option<(S3Url, Self)>, Failure> {
        let Some((folder, start, levels)) = Levels::split(path)? else { return Ok(None) };
        let folder = folder.parse().map_err(Failure::bad_input)?;
        Ok(Some((folder, Self { start: start.to_owned(), levels })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_level_by_level_and_passes_over_markers() {
        let names = ["a.csv", "_SUCCESS", "day=1/b.csv", "day=1/.b.crc", "day=1/_tmp/c.csv", "old/x/d.tsv"];
        let matched =
            |glob: &Glob| names.into_iter().filter(|name| glob.levels.matches(name)).collect::<Vec<_>>();
        let of =
            |pattern: &str| matched(&Glob::split(&format!("s3://lake/in/{pattern}")).unwrap().unwrap().1);
        assert_eq!(matched(&Glob::default()), ["a.csv", "day=1/b.csv", "old/x/d.tsv"]);
        assert_eq!(of("*.csv"), ["a.csv"]);
        assert_eq!(of("day=*"), ["day=1/b.csv"]);
        assert_eq!(of("*/?.csv"), ["day=1/b.csv"]);
        assert_eq!(of("**/[ad].*"), ["a.csv", "old/x/d.tsv"]);
        assert_eq!(of("**/*.csv"), ["a.csv", "day=1/b.csv"]);
        assert_eq!(of("*/_tmp/*"), ["day=1/_tmp/c.csv"]);
    }

    #[test]
    fn only_allowed_prefixes_outside_the_store_are_permitted() {
        let url = |text: &str| text.parse::<S3Url>().unwrap();
        let anything = S3Access { store: Some(url("s3://lake/data/store")), ..S3Access::default() };
        let limited = anything.clone().only(vec![url("s3://lake/data")]);
        assert!(
            limited.permit("s3://lake/data/*.csv").is_ok() && anything.permit("s3://other/a.csv").is_ok()
        );
        for path in
            ["s3://lake/data-secret/a.csv", "s3://lake/data*/a.csv", "s3://lake/*", "s3://other/data/a.csv"]
        {
            assert!(limited.permit(path).unwrap_err().message.ends_with("--allow-s3 permits"), "{path}");
        }
        for access in [anything, limited] {
            let refusal = access.permit("s3://lake/data/store/objects").unwrap_err();
            assert!(refusal.message.ends_with("is inside the artifact store"));
        }
    }
}
