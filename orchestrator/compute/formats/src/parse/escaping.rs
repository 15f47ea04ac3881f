/// Which cells of a CSV file get an apostrophe in front, so that no spreadsheet runs them.
#[derive(Clone, Copy)]
pub(crate) enum Escaping {
    Formulas,
    /// Ids must come back unchanged, so the harmless are spared: `+49 (30) 1234`, `-x7_Q`.
    Ids,
}

impl Escaping {
    /// Text that only looks escaped is escaped again, so that reading gives it back.
    pub(crate) fn applies_to(self, text: &str) -> bool {
        let text = text.trim_start_matches('\'');
        let bare = text.trim_start();
        let looks_like_formula = bare.len() > 1 && bare.starts_with(['=', '+', '-', '@']);
        text.starts_with(['\t', '\r']) || looks_like_formula && !self.spares(bare)
    }

    pub(crate) fn unescape(self, cell: &str) -> &str {
        match cell.strip_prefix('\'') {
            Some(rest) if self.applies_to(rest) => rest,
            _ => cell,
        }
    }

    fn spares(self, text: &str) -> bool {
        let is_number = text.ends_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok();
        let in_phone = |c: char| c.is_ascii_digit() || "+-()./ ".contains(c);
        let in_key = |c: char| c.is_ascii_alphanumeric() || "+-_.".contains(c);
        let is_harmless_id = text.chars().all(in_phone) || text.chars().all(in_key);
        is_number || matches!(self, Self::Ids) && is_harmless_id
    }
}
