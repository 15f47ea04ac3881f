//! The file at a store's root. Its first line is the format, and its second the store's id.

use std::io;

use uuid::Uuid;

pub(crate) const FILE: &str = "store";
const FORMAT: &str = "millrace store 1";

pub(crate) fn render(id: Uuid) -> String {
    format!("{FORMAT}\n{id}\n")
}

pub(crate) fn parse(text: &str) -> io::Result<Uuid> {
    let id = text
        .strip_prefix(FORMAT)
        .and_then(|rest| rest.strip_prefix('\n')?.trim().parse().ok());
    id.ok_or_else(|| {
        io::Error::other("its `store` file is damaged, or was written by a newer millrace")
    })
}
