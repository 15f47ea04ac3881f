//! Puts parameters' values in place of `$name` and `${name}`. What is put in is never read again.

use std::collections::BTreeMap;

use super::{
    diagnostic::{Place, Report},
    limits::MAX_EXPANDED_BYTES,
    node::{Content, Node},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Full,
    /// Only `${name}` of a known parameter, so that a shell's variables are left alone.
    Code,
}

pub(super) struct Substitution {
    values: BTreeMap<String, Node>,
    /// How many more bytes parameters may add. `None` once that has been passed and reported.
    budget: Option<usize>,
}

enum Piece<'a> {
    Text(&'a str),
    Param(&'a str),
    Unclosed,
}

impl Substitution {
    pub(super) fn new(values: BTreeMap<String, Node>) -> Self {
        Self {
            values,
            budget: Some(MAX_EXPANDED_BYTES),
        }
    }

    pub(super) fn apply(&mut self, node: &Node, report: &mut Report) -> Node {
        self.apply_as(Syntax::Full, node, report)
    }

    pub(super) fn apply_as(&mut self, syntax: Syntax, node: &Node, report: &mut Report) -> Node {
        let place = node.place;
        let pieces = match (&node.content, syntax) {
            (Content::Text(text), Syntax::Full) if text.contains('$') => pieces(text),
            (Content::Text(text), Syntax::Code) if text.contains('$') => self.code_pieces(text),
            _ => {
                let content = node.map_children(|child| self.apply_as(syntax, child, report));
                return Node::new(place, content);
            }
        };
        let filled = match pieces[..] {
            // A parameter that stands alone keeps its type.
            [Piece::Param(name)] if syntax == Syntax::Full => self.value(name, place, report),
            _ => self.join(&pieces, place, report),
        };
        filled.unwrap_or_else(|| Node::new(place, Content::Invalid))
    }

    /// Goes on past a piece that is wrong, so that all are reported.
    fn join(&mut self, pieces: &[Piece<'_>], place: Place, report: &mut Report) -> Option<Node> {
        let mut texts = Vec::new();
        for piece in pieces {
            texts.push(self.text_of(piece, place, report));
        }
        let text: String = texts.into_iter().collect::<Option<_>>()?;
        Some(Node::new(place, Content::Text(text.into())))
    }

    fn text_of(&mut self, piece: &Piece<'_>, place: Place, report: &mut Report) -> Option<String> {
        match *piece {
            Piece::Text(text) => Some(text.to_owned()),
            Piece::Param(name) => {
                let value = self.value(name, place, report)?;
                let subject = format!("inside text, `${name}`");
                let text = value.as_text().map(str::to_owned);
                text.or_else(|| value.refuse(&subject, "a single value", report))
            }
            Piece::Unclosed => {
                let message = "`${` must be followed by a parameter's name and `}`";
                let error = report.error(place, message);
                error.help("write `$$` for a dollar sign");
                None
            }
        }
    }

    /// A parameter's value, as if it stood at `place`.
    fn value(&mut self, name: &str, place: Place, report: &mut Report) -> Option<Node> {
        let Some(value) = self.values.get(name) else {
            let message = format!("`${name}` names no parameter; write `$$` for a dollar sign");
            let names = self.values.keys().map(String::as_str);
            report.error(place, message).suggest(name, names);
            return None;
        };
        self.budget = self.budget?.checked_sub(value.weight());
        if self.budget.is_none() {
            let limit = MAX_EXPANDED_BYTES >> 20;
            let message =
                format!("with its parameters filled in, the file passes the limit of {limit} MiB");
            report.error(place, message);
            return None;
        }
        Some(Node {
            place,
            content: value.content.clone(),
            param: Some(name.into()),
        })
    }

    fn code_pieces<'a>(&self, text: &'a str) -> Vec<Piece<'a>> {
        let mut parts = text.split("${");
        let mut pieces = Vec::from_iter(parts.next().map(Piece::Text));
        for part in parts {
            if let Some((name, rest)) = part.split_once('}')
                && self.values.contains_key(name)
            {
                pieces.extend([Piece::Param(name), Piece::Text(rest)]);
            } else {
                pieces.extend([Piece::Text("${"), Piece::Text(part)]);
            }
        }
        pieces
    }
}

/// Whether `text` starts with the parameter `name`.
pub(super) fn starts_with_param(text: &str, name: &str) -> bool {
    matches!(pieces(text).first(), Some(Piece::Param(first)) if *first == name)
}

pub(super) fn is_name(text: &str) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes()
        .take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        .count()
}

fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once('$') {
        if !before.is_empty() {
            pieces.push(Piece::Text(before));
        }
        let (piece, rest) = if let Some(rest) = after.strip_prefix('$') {
            (Piece::Text("$"), rest)
        } else if let Some(braced) = after.strip_prefix('{') {
            let (name, rest) = braced.split_at(name_length(braced));
            match rest.strip_prefix('}') {
                Some(rest) if !name.is_empty() => (Piece::Param(name), rest),
                _ => (Piece::Unclosed, rest),
            }
        } else {
            match after.split_at(name_length(after)) {
                ("", rest) => (Piece::Text("$"), rest),
                (name, rest) => (Piece::Param(name), rest),
            }
        };
        pieces.push(piece);
        text = rest;
    }
    if !text.is_empty() {
        pieces.push(Piece::Text(text));
    }
    pieces
}
