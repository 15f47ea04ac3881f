//! Cuts text files into blocks of records. This is the only serial part of reading them.

use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::WINDOWS_1252;
use millrace_step::Failure;

use super::{InputFile, Remarks, Request, scanner::Scanner};
use crate::{BLOCK_ROWS, for_each_in_order, limits, parse::Place};

/// Text that is not UTF-8 is taken to be Windows-1252, in which any bytes are valid.
pub(super) fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Into::into)
}

/// How a text format's files are cut into records.
pub(super) trait Layout: Sync {
    /// Positioned at the file's first row, or `None` for a file to pass over.
    fn open(&self, file: usize) -> Result<Option<Scanner<'_>>, Failure>;

    fn verdict(&self, place: Place, record: &[u8]) -> Verdict;
}

pub(super) enum Verdict {
    Row,
    Blank,
    Ragged,
}

/// Up to [`BLOCK_ROWS`] records.
#[derive(Default)]
pub(super) struct Records {
    text: String,
    /// Where each ends in the text, and where it was in the files.
    ends: Vec<(usize, Place)>,
}

impl Records {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// All the records, each followed by a line feed.
    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Place, &str)> {
        let mut start = 0;
        self.ends
            .iter()
            .map(move |&(end, place)| (place, &self.text[std::mem::replace(&mut start, end + 1)..end]))
    }
}

/// The blocks of all the files. A block may span files.
pub(super) struct Blocks<'a> {
    files: &'a [InputFile],
    layout: &'a dyn Layout,
    file: usize,
    scanner: Option<Scanner<'a>>,
    last_block_bytes: usize,
    pub tally: Tally,
}

/// What a pass over the files met.
#[derive(Default)]
pub(super) struct Tally {
    pub rows: u64,
    blank: u64,
    ragged: u64,
    first_ragged: Option<Place>,
    pub first_not_utf8: Option<Place>,
    pub last_row: Option<(Place, String)>,
}

impl<'a> Blocks<'a> {
    pub(super) fn new(files: &'a [InputFile], layout: &'a dyn Layout) -> Self {
        Self { files, layout, file: 0, scanner: None, last_block_bytes: 0, tally: Tally::default() }
    }

    /// Stops early once it has `enough_bytes`.
    pub(super) fn cut(&mut self, enough_bytes: usize) -> Result<Option<Records>, Failure> {
        let mut bytes = Vec::with_capacity(self.last_block_bytes + self.last_block_bytes / 8);
        let mut ends = Vec::with_capacity(BLOCK_ROWS);
        while ends.len() < BLOCK_ROWS && bytes.len() < enough_bytes && self.file < self.files.len() {
            if self.scanner.is_none() {
                self.scanner = self.layout.open(self.file)?;
            }
            let Some((line, record)) = self.scanner.as_mut().map(Scanner::next).transpose()?.flatten() else {
                (self.file, self.scanner) = (self.file + 1, None);
                continue;
            };
            match self.layout.verdict((self.file, line), record) {
                Verdict::Blank => self.tally.blank += 1,
                Verdict::Ragged => {
                    self.tally.ragged += 1;
                    self.tally.first_ragged.get_or_insert((self.file, line));
                }
                Verdict::Row if bytes.len() + record.len() > limits::BLOCK_BYTES => {
                    let limit = limits::BLOCK_BYTES >> 20;
                    let problem =
                        format!("{BLOCK_ROWS} rows in a row take over {limit} MiB, which is the limit");
                    return Err(self.files[self.file].refuse_line(line, problem));
                }
                Verdict::Row => {
                    bytes.extend_from_slice(record);
                    ends.push((bytes.len(), (self.file, line)));
                    bytes.push(b'\n');
                }
            }
        }
        self.last_block_bytes = bytes.len();
        self.tally.rows += ends.len() as u64;
        let records = match String::from_utf8(bytes) {
            Ok(text) => Records { text, ends },
            Err(error) => self.decode_each(error.as_bytes(), &ends),
        };
        let Some((place, last)) = records.iter().last() else { return Ok(None) };
        self.tally.last_row = Some((place, last[..last.floor_char_boundary(200)].to_owned()));
        Ok(Some(records))
    }

    /// Record by record, since a file that two programs have appended to may mix encodings.
    fn decode_each(&mut self, bytes: &[u8], ends: &[(usize, Place)]) -> Records {
        let (mut records, mut start) = (Records::default(), 0);
        for &(end, place) in ends {
            let text = decode(&bytes[std::mem::replace(&mut start, end + 1)..end]);
            if matches!(text, std::borrow::Cow::Owned(_)) {
                self.tally.first_not_utf8.get_or_insert(place);
            }
            records.text.push_str(&text);
            records.ends.push((records.text.len(), place));
            records.text.push('\n');
        }
        records
    }
}

/// One pass over the files, with `work` called for each block on the threads of the current pool.
pub(super) fn for_each_block<E: From<Failure> + Send>(
    request: &Request<'_>,
    layout: &dyn Layout,
    work: impl Fn(usize, Records) -> Result<(), E> + Sync,
) -> Result<Tally, E> {
    let mut blocks = Blocks::new(request.files, layout);
    let done = AtomicU64::new(0);
    // A thread that was waiting its turn must not read on from a stream that has failed.
    let mut has_failed = false;
    let cut = || {
        let records = if has_failed { None } else { blocks.cut(usize::MAX).transpose() };
        records.inspect(|records| has_failed = records.is_err())
    };
    for_each_in_order(std::iter::from_fn(cut), |block, records| {
        let records = records?;
        let rows = records.len() as u64;
        work(block, records)?;
        (request.progress)(done.fetch_add(rows, Ordering::Relaxed) + rows, None);
        Ok::<_, E>(())
    })?;
    Ok(blocks.tally)
}

impl Tally {
    pub(super) fn report(&self, files: &[InputFile], remarks: &mut Remarks) {
        if self.blank > 0 {
            remarks.note(format!("passed over blank rows: {}", self.blank));
        }
        if let Some((file, line)) = self.first_ragged {
            remarks.warn(files[file].at(line, format!("skipped a ragged row ({} in all)", self.ragged)));
        }
        if let Some((file, line)) = self.first_not_utf8 {
            remarks.warn(files[file].at(
                line,
                "this is not UTF-8, so it was read as Windows-1252; set `encoding` to say which it is",
            ));
        }
    }
}

/// One record on each line.
pub(super) struct PlainLines<'a> {
    pub request: &'a Request<'a>,
    pub comment: Option<u8>,
}

impl Layout for PlainLines<'_> {
    fn open(&self, file: usize) -> Result<Option<Scanner<'_>>, Failure> {
        let file = &self.request.files[file];
        Ok(Some(Scanner::new(file, file.text(self.request.options.encoding.as_deref())?.0, None)))
    }

    fn verdict(&self, _: Place, record: &[u8]) -> Verdict {
        match record.trim_ascii_start().first() {
            Some(&first) if Some(first) != self.comment => Verdict::Row,
            _ => Verdict::Blank,
        }
    }
}
