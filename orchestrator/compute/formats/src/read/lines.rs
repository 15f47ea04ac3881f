//! Cuts text files into blocks of records. This is the only serial part of reading them.

use std::sync::atomic::{AtomicU64, Ordering};

use millrace_contract::Failure;
use millrace_table::{BLOCK_ROWS, for_each_in_order, limits};

use super::{Record, Remarks, Request, Scanner};
use crate::parse::Place;

/// How many of a file's last rows its layout is shown.
const TAIL_ROWS: usize = 9;

/// How a text format's files are cut into records.
pub(crate) trait Layout: Sync {
    /// Positioned at the file's first row, or `None` for a file to pass over.
    fn open(&self, file: usize) -> Result<Option<Scanner<'_>>, Failure>;

    fn verdict(&self, file: usize, record: &Record<'_>) -> Result<Verdict, Failure>;

    /// Is given the last rows of each file that has been cut to its end.
    fn ended(&self, _file: usize, _tail: &[Vec<u8>]) {}
}

pub(crate) enum Verdict {
    Row,
    Blank,
    Ragged,
    /// A header again, or totals.
    NotData,
}

/// Up to [`BLOCK_ROWS`] records.
#[derive(Default)]
pub(crate) struct Records {
    /// All the records, each followed by a line feed.
    pub text: String,
    /// Where each ends in the text, and where it was in the files.
    ends: Vec<(usize, Place)>,
}

impl Records {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Place, &str)> {
        let mut start = 0;
        self.ends.iter().map(move |&(end, place)| {
            let record = &self.text[start..end];
            start = end + 1;
            (place, record)
        })
    }
}

/// The blocks of all the files. A block may span files.
pub(crate) struct Blocks<'a> {
    request: &'a Request<'a>,
    layout: &'a dyn Layout,
    file: usize,
    scanner: Option<Scanner<'a>>,
    /// The current file's latest rows.
    tail: Vec<Vec<u8>>,
    last_block_bytes: usize,
    tally: Tally,
}

/// What a pass over the files met.
#[derive(Default)]
pub(crate) struct Tally {
    pub rows: u64,
    blank: u64,
    ragged: u64,
    first_ragged: Option<Place>,
    not_data: u64,
    first_not_data: Option<Place>,
}

impl<'a> Blocks<'a> {
    pub(crate) fn new(request: &'a Request<'a>, layout: &'a dyn Layout) -> Self {
        Self {
            request,
            layout,
            file: 0,
            scanner: None,
            tail: Vec::new(),
            last_block_bytes: 0,
            tally: Tally::default(),
        }
    }

    /// Stops early once it has `enough_bytes`.
    pub(crate) fn cut(&mut self, enough_bytes: usize) -> Result<Option<Records>, Failure> {
        let files = self.request.files.len();
        let mut bytes = Vec::with_capacity(self.last_block_bytes + self.last_block_bytes / 8);
        let mut ends = Vec::with_capacity(BLOCK_ROWS);
        while ends.len() < BLOCK_ROWS && bytes.len() < enough_bytes && self.file < files {
            if self.scanner.is_none() {
                self.scanner = self.layout.open(self.file)?;
            }
            let record = self.scanner.as_mut().map(Scanner::next).transpose()?;
            let Some(record) = record.flatten() else {
                self.extend_tail(&bytes, &ends);
                self.layout.ended(self.file, &self.tail);
                self.tail.clear();
                self.file += 1;
                self.scanner = None;
                continue;
            };
            let place = Place {
                file: self.file,
                line: record.line,
            };
            match self.layout.verdict(self.file, &record)? {
                Verdict::Blank => self.tally.blank += 1,
                Verdict::Ragged => {
                    self.tally.ragged += 1;
                    self.tally.first_ragged.get_or_insert(place);
                }
                Verdict::NotData => {
                    self.tally.not_data += 1;
                    self.tally.first_not_data.get_or_insert(place);
                }
                Verdict::Row if bytes.len() + record.bytes.len() > limits::BLOCK_BYTES => {
                    let limit = limits::BLOCK_BYTES >> 20;
                    let problem = format!(
                        "{BLOCK_ROWS} rows in a row take over {limit} MiB, which is the limit"
                    );
                    return Err(self.request.refuse(place, problem));
                }
                Verdict::Row => {
                    bytes.extend_from_slice(record.bytes);
                    ends.push((bytes.len(), place));
                    bytes.push(b'\n');
                }
            }
        }
        self.extend_tail(&bytes, &ends);
        self.last_block_bytes = bytes.len();
        self.tally.rows += ends.len() as u64;
        if ends.is_empty() {
            return Ok(None);
        }
        self.records(bytes, ends).map(Some)
    }

    fn extend_tail(&mut self, bytes: &[u8], ends: &[(usize, Place)]) {
        for at in ends.len().saturating_sub(TAIL_ROWS)..ends.len() {
            let (end, place) = ends[at];
            if place.file == self.file {
                let start = at.checked_sub(1).map_or(0, |before| ends[before].0 + 1);
                self.tail.push(bytes[start..end].to_vec());
            }
        }
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_ROWS));
    }

    fn records(&self, bytes: Vec<u8>, ends: Vec<(usize, Place)>) -> Result<Records, Failure> {
        let options = self.request.options;
        let bad_byte = match String::from_utf8(bytes) {
            Ok(text) => match options.first_undecodable(&text) {
                None => return Ok(Records { text, ends }),
                Some(at) => at,
            },
            Err(error) => error.utf8_error().valid_up_to(),
        };
        let (_, Place { file, line }) = ends[ends.partition_point(|&(end, _)| end < bad_byte)];
        Err(self.request.files[file].undecodable(line, options))
    }
}

/// One pass over the files, with `work` called for each block on the threads of the current pool.
pub(crate) fn for_each_block<E: From<Failure> + Send>(
    request: &Request<'_>,
    layout: &dyn Layout,
    work: impl Fn(usize, Records) -> Result<(), E> + Sync,
) -> Result<Tally, E> {
    let mut blocks = Blocks::new(request, layout);
    let done = AtomicU64::new(0);
    // A thread that was waiting its turn must not read on from a stream that has failed.
    let mut has_failed = false;
    let cuts = std::iter::from_fn(|| {
        if has_failed {
            return None;
        }
        let records = blocks.cut(usize::MAX);
        has_failed = records.is_err();
        records.transpose()
    });
    for_each_in_order(cuts, |block, records| {
        let records = records?;
        let rows = records.len() as u64;
        work(block, records)?;
        (request.progress)(done.fetch_add(rows, Ordering::Relaxed) + rows, None);
        Ok::<_, E>(())
    })?;
    Ok(blocks.tally)
}

impl Tally {
    pub(crate) fn report(&self, request: &Request<'_>, remarks: &mut Remarks) {
        if self.blank > 0 {
            remarks.note(format!("passed over blank rows: {}", self.blank));
        }
        if let Some(place) = self.first_ragged {
            let remark = format!("skipped a ragged row ({} in all)", self.ragged);
            remarks.warn(request.at(place, remark));
        }
        if let Some(place) = self.first_not_data {
            let count = self.not_data;
            let remark = format!("passed over a row of totals, or a header again ({count} in all)");
            remarks.note(request.at(place, remark));
        }
    }
}

/// One record on each line.
pub(crate) struct PlainLines<'a> {
    request: &'a Request<'a>,
    comment: Option<u8>,
}

impl<'a> PlainLines<'a> {
    /// Lines that start with `comment` are passed over.
    pub(crate) fn new(request: &'a Request<'a>, comment: Option<u8>) -> Self {
        Self { request, comment }
    }
}

impl Layout for PlainLines<'_> {
    fn open(&self, file: usize) -> Result<Option<Scanner<'_>>, Failure> {
        let file = &self.request.files[file];
        let text = file.text(self.request.options)?;
        Ok(Some(Scanner::new(file, text, None)))
    }

    fn verdict(&self, _: usize, record: &Record<'_>) -> Result<Verdict, Failure> {
        Ok(match record.bytes.trim_ascii_start().first() {
            Some(&first) if Some(first) != self.comment => Verdict::Row,
            _ => Verdict::Blank,
        })
    }
}
