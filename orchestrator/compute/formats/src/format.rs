use std::fmt;

/// A file format, such as [`Format::CSV`]. Each is declared in its own file under `codecs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format(pub(crate) &'static str);

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}
