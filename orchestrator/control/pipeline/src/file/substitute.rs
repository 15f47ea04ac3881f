//! Puts parameters' values in place of `$name` and `${name}`. What is put in is never read again.

use std::collections::BTreeMap;

use super::{
    diagnostic::{Place, Report},
    limits::MAX_EXPANDED_BYTES,
    node::{Content, Entry, Node},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Full,
    /// Only `${name}` of a known parameter, so that a shell's variables are left alone.
    Command,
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

    pub(super) fn apply(&mut self, node: &Node, syntax: Syntax, report: &mut Report) -> Node {
        let content = match &node.content {
            Content::Text(text) if text.contains('$') => {
                let filled = self.fill(text, node.place, syntax, report);
                return filled.unwrap_or_else(|| Node::new(node.place, Content::Invalid));
            }
            Content::List(items) => Content::List(
                items
                    .iter()
                    .map(|item| self.apply(item, syntax, report))
                    .collect(),
            ),
            Content::Map(entries) => {
                let apply = |entry: &Entry| Entry {
                    value: self.apply(&entry.value, syntax, report),
                    ..entry.clone()
                };
                Content::Map(entries.iter().map(apply).collect())
            }
            other => other.clone(),
        };
        Node::new(node.place, content)
    }

    fn fill(
        &mut self,
        text: &str,
        place: Place,
        syntax: Syntax,
        report: &mut Report,
    ) -> Option<Node> {
        let pieces = match syntax {
            Syntax::Full => pieces(text),
            Syntax::Command => self.command_pieces(text),
        };
        if let ([Piece::Param(name)], Syntax::Full) = (&pieces[..], syntax) {
            return Some(Node {
                place,
                param: Some((*name).into()),
                ..self.value(name, place, report)?
            });
        }
        let mut filled = Some(String::new());
        for piece in pieces {
            let value = match piece {
                Piece::Text(text) => Some(text.to_owned()),
                Piece::Param(name) => self.value(name, place, report).and_then(|value| {
                    let value = Node {
                        place,
                        param: Some(name.into()),
                        ..value
                    };
                    let subject = format!("inside text, `${name}`");
                    let text = value
                        .as_text()
                        .or_else(|| value.refuse(&subject, "a single value", report));
                    text.map(str::to_owned)
                }),
                Piece::Unclosed => {
                    let error =
                        report.error(place, "`${` must be followed by a parameter's name and `}`");
                    error.help("write `$$` for a dollar sign");
                    None
                }
            };
            filled = filled.zip(value).map(|(filled, value)| filled + &value);
        }
        Some(Node::new(place, Content::Text(filled?.into())))
    }

    fn value(&mut self, name: &str, place: Place, report: &mut Report) -> Option<Node> {
        let Some(value) = self.values.get(name) else {
            let error = report.error(
                place,
                format!("`${name}` names no parameter; write `$$` for a dollar sign"),
            );
            error.suggest(name, self.values.keys().map(String::as_str));
            return None;
        };
        self.budget = self.budget?.checked_sub(value.weight());
        if self.budget.is_none() {
            let limit = MAX_EXPANDED_BYTES >> 20;
            report.error(
                place,
                format!("with its parameters filled in, the file passes the limit of {limit} MiB"),
            );
        }
        self.budget.map(|_| value.clone())
    }

    fn command_pieces<'a>(&self, text: &'a str) -> Vec<Piece<'a>> {
        let mut parts = text.split("${");
        let mut pieces = Vec::from_iter(parts.next().map(Piece::Text));
        for part in parts {
            pieces.extend(
                match part
                    .split_once('}')
                    .filter(|(name, _)| self.values.contains_key(*name))
                {
                    Some((name, rest)) => [Piece::Param(name), Piece::Text(rest)],
                    None => [Piece::Text("${"), Piece::Text(part)],
                },
            );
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
        pieces.extend((!before.is_empty()).then_some(Piece::Text(before)));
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
    pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
    pieces
}
