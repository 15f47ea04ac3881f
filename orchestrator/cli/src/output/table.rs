use console::{Style, measure_text_width};

use super::{format::state_style, text};

/// Columns lined up with spaces, for standard output.
pub(crate) struct Table<const N: usize> {
    heading: [&'static str; N],
    rows: Vec<[String; N]>,
    hidden: Option<usize>,
}

impl<const N: usize> Table<N> {
    /// A column headed `STATE` or `ACTION` is coloured by its values.
    pub(crate) fn new(
        heading: [&'static str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let rows = rows
            .into_iter()
            .map(|row| row.map(|cell| text::line(&cell)))
            .collect();
        Self {
            heading,
            rows,
            hidden: None,
        }
    }

    /// Leaves out the column with this heading if no row has anything in it.
    pub(crate) fn optional(self, heading: &str) -> Self {
        let column = self.heading.iter().position(|known| *known == heading);
        Self {
            hidden: column.filter(|&column| self.rows.iter().all(|row| row[column].is_empty())),
            ..self
        }
    }

    pub(crate) fn render(&self) -> String {
        let widths: [usize; N] = std::array::from_fn(|column| {
            self.rows
                .iter()
                .map(|row| measure_text_width(&row[column]))
                .fold(self.heading[column].len(), usize::max)
        });
        let line = |cells: [&str; N], style: &dyn Fn(usize) -> Style| {
            let used = cells.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
            let cell = |column: usize| {
                let gap = if column < used {
                    widths[column] - measure_text_width(cells[column]) + 2
                } else {
                    0
                };
                format!(
                    "{}{}",
                    style(column).apply_to(cells[column]),
                    " ".repeat(gap)
                )
            };
            (0..=used)
                .filter(|&column| Some(column) != self.hidden)
                .map(cell)
                .collect::<String>()
        };
        let rows = self.rows.iter().map(|row| {
            line(
                row.each_ref().map(String::as_str),
                &|column| match self.heading[column] {
                    "STATE" | "ACTION" => state_style(&row[column]),
                    _ => Style::new(),
                },
            )
        });
        [line(self.heading, &|_| Style::new().bold())]
            .into_iter()
            .chain(rows)
            .collect::<Vec<_>>()
            .join("\n")
    }
}
