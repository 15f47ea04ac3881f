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
        let rows = rows.into_iter();
        Self {
            heading,
            rows: rows.map(|row| row.map(|cell| text::line(&cell))).collect(),
            hidden: None,
        }
    }

    /// Leaves out the column with this heading if no row has anything in it.
    pub(crate) fn optional(mut self, heading: &str) -> Self {
        let column = self.heading.iter().position(|known| *known == heading);
        self.hidden = column.filter(|&column| self.rows.iter().all(|row| row[column].is_empty()));
        self
    }

    pub(crate) fn render(&self) -> String {
        let widths = std::array::from_fn(|column| {
            let cells = self.rows.iter().map(|row| measure_text_width(&row[column]));
            cells.fold(self.heading[column].len(), usize::max)
        });
        let mut lines = vec![self.line(self.heading, widths, |_| Style::new().bold())];
        for row in &self.rows {
            let cells = row.each_ref().map(String::as_str);
            lines.push(self.line(cells, widths, |at| match self.heading[at] {
                "STATE" | "ACTION" => state_style(cells[at]),
                _ => Style::new(),
            }));
        }
        lines.join("\n")
    }

    /// Has no spaces at its end. `style` is given each column's index.
    fn line(&self, cells: [&str; N], widths: [usize; N], style: impl Fn(usize) -> Style) -> String {
        let last = cells.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
        let mut line = String::new();
        for column in (0..=last).filter(|&column| Some(column) != self.hidden) {
            line += &style(column).apply_to(cells[column]).to_string();
            if column < last {
                line += &" ".repeat(widths[column] - measure_text_width(cells[column]) + 2);
            }
        }
        line
    }
}
