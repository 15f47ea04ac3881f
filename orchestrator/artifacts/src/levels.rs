//! Which names under a folder a glob takes. Disk and S3 share these rules.

use std::collections::BTreeSet;

use glob::Pattern;
use millrace_step::Failure;

/// A glob's patterns, one for each level. What they match may be a folder, whose parts then match as well, so
/// the default takes all of a folder.
#[derive(Default)]
pub(crate) struct Levels(Vec<Pattern>);

/// How far into the [`Levels`] a name has come. `**` allows several places at once.
pub(crate) struct Reach<'a> {
    levels: &'a [Pattern],
    places: BTreeSet<usize>,
}

impl Levels {
    /// The folder where a glob begins, what every match there starts with, and its levels. `None` if `path` has
    /// no wildcard.
    pub(crate) fn split(path: &str) -> Result<Option<(&str, &str, Self)>, Failure> {
        let Some(magic) = path.find(['*', '?', '[']) else { return Ok(None) };
        let cut = path[..magic].rfind('/').map_or(0, |slash| slash + 1);
        let mut levels: Vec<&str> = path[cut..].split('/').collect();
        // Both endings ask for what is inside a folder.
        if let Some(last @ (&mut "" | &mut "**")) = levels.last_mut() {
            *last = "*";
        }
        levels.retain(|level| !matches!(*level, "" | "."));
        let levels = levels.into_iter().map(Pattern::new).collect::<Result<_, _>>();
        let levels = levels.map_err(|error| Failure::bad_input(format!("`{path}`: {}", error.msg)))?;
        Ok(Some((&path[..cut], &path[cut..magic], Self(levels))))
    }

    pub(crate) fn climbs(&self) -> bool {
        self.0.iter().any(|level| level.as_str() == "..")
    }

    pub(crate) fn start(&self) -> Reach<'_> {
        Reach::new(&self.0, [0])
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        let reach = name.split('/').try_fold(self.start(), |reach, part| reach.enter(part));
        !name.is_empty() && reach.is_some_and(|reach| reach.is_match())
    }
}

impl<'a> Reach<'a> {
    fn new(levels: &'a [Pattern], places: impl IntoIterator<Item = usize>) -> Self {
        // `**` may stand for no folder at all.
        let onwards = |at: usize| at..=at + levels[at..].iter().take_while(|it| it.as_str() == "**").count();
        Self { levels, places: places.into_iter().flat_map(onwards).collect() }
    }

    /// `None` if neither `name` nor anything under it can match.
    pub(crate) fn enter(&self, name: &str) -> Option<Self> {
        let next = |&at: &usize| match self.levels.get(at).filter(|level| level.as_str() != "**") {
            Some(level) => {
                (level.matches(name) && (!is_marker(name) || is_marker(level.as_str()))).then_some(at + 1)
            }
            None => (!is_marker(name)).then_some(at),
        };
        let reach = Self::new(self.levels, self.places.iter().filter_map(next));
        (!reach.places.is_empty()).then_some(reach)
    }

    pub(crate) fn is_match(&self) -> bool {
        self.places.contains(&self.levels.len())
    }
}

fn is_marker(name: &str) -> bool {
    name.starts_with(['.', '_'])
}
