//! Builds [`Node`]s from the YAML parser's events. JSON is YAML too.
//!
//! Unlike serde, this keeps every value's line, column and spelling. So one pass can report all
//! problems in place, a repeated key is seen, and `1.10` can still become text. Aliases share their
//! anchor's value and are counted as they are read, so a bomb is refused before it expands.

use std::{collections::HashMap, rc::Rc};

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Span, Tag};

use super::{
    diagnostic::{Place, Report},
    limits::{MAX_DEPTH, MAX_EXPANDED_BYTES, MAX_SOURCE_BYTES, NODE_BYTES},
    node::{Content, Entry, Node},
    scalar,
};

const MERGE_KEY: &str = "<<";

/// `None` if the text cannot be read to its end. Lesser problems are reported beside a result.
pub(super) fn parse(source: &str, report: &mut Report) -> Option<Node> {
    if source.len() > MAX_SOURCE_BYTES {
        let limit = MAX_SOURCE_BYTES >> 20;
        let message = format!("the file is larger than the limit of {limit} MiB");
        report.error(Place::START, message);
        return None;
    }
    let source = source.trim_start_matches('\u{feff}');
    // The parser would take a NUL for the end of the file.
    if let Some((before, _)) = source.split_once('\0') {
        let place = Place {
            line: before.split('\n').count() as u32,
            column: before.chars().rev().take_while(|&c| c != '\n').count() as u32 + 1,
            length: 1,
        };
        let error = report.error(place, "the file holds a NUL character");
        error.help("save it as UTF-8");
        return None;
    }

    let mut builder = Builder {
        report,
        open: Vec::new(),
        anchors: HashMap::new(),
        weight: 0,
        root: None,
    };
    for event in Parser::new_from_str(source) {
        match event {
            Ok((event, span)) => builder.accept(event, place_of(span))?,
            Err(error) => {
                explain(&error, source, builder.report);
                return None;
            }
        }
    }
    let empty = Node::from_json(&serde_json::Value::Null, Place::START);
    Some(builder.root.unwrap_or(empty))
}

struct Builder<'a> {
    report: &'a mut Report,
    open: Vec<Collection>,
    anchors: HashMap<usize, Built>,
    /// Of all that has been read, with aliases expanded.
    weight: usize,
    root: Option<Node>,
}

/// A list or map that has not ended yet. A map's children are keys and values, alternating.
struct Collection {
    place: Place,
    anchor: usize,
    children: Vec<Node>,
    weight_before: usize,
    depth: usize,
}

#[derive(Clone)]
struct Built {
    node: Node,
    weight: usize,
    depth: usize,
}

impl Builder<'_> {
    fn accept(&mut self, event: Event<'_>, place: Place) -> Option<()> {
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let built = Built {
                    node: Node::new(place, self.scalar(&value, style, tag.as_deref(), place)),
                    weight: NODE_BYTES + value.len(),
                    depth: 0,
                };
                self.weight += built.weight;
                self.add(built, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let Some(built) = self.anchors.get(&anchor_id).cloned() else {
                    return self.refuse(place, "this alias refers to a value that contains it");
                };
                self.weight += built.weight;
                self.add(built, 0)
            }
            Event::SequenceStart { anchor_id, tag, .. }
            | Event::MappingStart { anchor_id, tag, .. } => {
                self.check_tag(tag.as_deref(), place);
                if self.open.len() >= MAX_DEPTH {
                    return self.refuse(place, too_deep());
                }
                self.open.push(Collection {
                    place: Place { length: 1, ..place },
                    anchor: anchor_id,
                    children: Vec::new(),
                    weight_before: self.weight,
                    depth: 1,
                });
                self.weight += NODE_BYTES;
                Some(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let ended = self.open.pop()?;
                let content = match event {
                    Event::SequenceEnd { .. } => Content::List(ended.children.into()),
                    _ => Content::Map(self.entries(&ended.children).into()),
                };
                let built = Built {
                    node: Node::new(ended.place, content),
                    weight: self.weight - ended.weight_before,
                    depth: ended.depth,
                };
                self.add(built, ended.anchor)
            }
            _ => Some(()),
        }
    }

    fn add(&mut self, built: Built, anchor: usize) -> Option<()> {
        let place = built.node.place;
        if self.weight > MAX_EXPANDED_BYTES {
            let limit = MAX_EXPANDED_BYTES >> 20;
            let message =
                format!("with its aliases expanded, the file passes the limit of {limit} MiB");
            return self.refuse(place, message);
        }
        if self.open.len() + built.depth > MAX_DEPTH {
            return self.refuse(place, too_deep());
        }
        if anchor != 0 {
            self.anchors.insert(anchor, built.clone());
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.depth = parent.depth.max(built.depth + 1);
                parent.children.push(built.node);
            }
            None if built.node.is_null() => {}
            None if self.root.is_some() => {
                let message = "a second document starts here, but a file holds one pipeline";
                return self.refuse(place, message);
            }
            None => self.root = Some(built.node),
        }
        Some(())
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        place: Place,
    ) -> Content {
        if !self.check_tag(tag, place) {
            return Content::Invalid;
        }
        if text.contains('\0') {
            self.report.error(place, "text cannot hold a NUL character");
            return Content::Invalid;
        }
        let is_text = match tag {
            Some(tag) => tag.is_yaml_core_schema_tag("str"),
            None => !matches!(style, ScalarStyle::Plain { .. }),
        };
        if is_text {
            return Content::Text(text.into());
        }
        match scalar::literal(text) {
            Ok(Some(value)) => Content::Literal(value, text.into()),
            Ok(None) => Content::Text(text.into()),
            Err(problem) => {
                let error = self.report.error(place, problem);
                error.help("if it is meant as text, put it in quotes");
                Content::Invalid
            }
        }
    }

    fn check_tag(&mut self, tag: Option<&Tag>, place: Place) -> bool {
        let Some(tag) = tag.filter(|tag| tag.is_custom()) else {
            return true;
        };
        let tag = tag.original();
        let message = format!("`{tag}` reads as a YAML tag, and pipelines have none");
        let error = self.report.error(place, message);
        error.help("put text that starts with `!` in quotes");
        false
    }

    fn entries(&mut self, children: &[Node]) -> Vec<Entry> {
        let mut entries = Vec::with_capacity(children.len() / 2);
        let mut lines: HashMap<Rc<str>, u32> = HashMap::new();
        let mut merged = Vec::new();
        for [key, value] in children.as_chunks().0 {
            let (Content::Text(name) | Content::Literal(_, name)) = &key.content else {
                key.refuse::<()>("a key", "text", self.report);
                continue;
            };
            if &**name == MERGE_KEY {
                merged.extend(value.items());
            } else if let Some(first) = lines.get(name) {
                let message = format!("`{name}` appears twice");
                let help = format!("the first is on line {first}; rename or remove one of them");
                self.report.error(key.place, message).help(help);
            } else {
                lines.insert(name.clone(), key.place.line);
                let mut value = value.clone();
                // An absent value has no place of its own.
                if value.place.length == 0 || value.is_null() {
                    value.place = key.place;
                }
                entries.push(Entry {
                    key: name.clone(),
                    place: key.place,
                    value,
                });
            }
        }
        for map in merged {
            for entry in map.expect_map("what `<<` merges", self.report) {
                if lines.insert(entry.key.clone(), 0).is_none() {
                    entries.push(entry.clone());
                }
            }
        }
        entries
    }

    fn refuse(&mut self, place: Place, message: impl Into<String>) -> Option<()> {
        self.report.error(place, message);
        None
    }
}

fn too_deep() -> String {
    format!("values are nested deeper than the limit of {MAX_DEPTH} levels")
}

fn place_at(marker: &Marker) -> Place {
    Place {
        line: marker.line() as u32,
        column: marker.col() as u32 + 1,
        length: 1,
    }
}

fn place_of(span: Span) -> Place {
    let span = span.tag_span().unwrap_or(span);
    Place {
        length: span.len() as u32,
        ..place_at(&span.start)
    }
}

fn explain(error: &ScanError, source: &str, report: &mut Report) {
    let place = place_at(error.marker());
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        report.error(place, too_deep());
        return;
    }
    let message = format!("not valid YAML: {}", error.info());
    let help = likely_slip(source, error.marker().line());
    report.error(place, message).maybe_help(help);
}

/// Help for the common slips that would make the parser stumble on the line with that `number`.
fn likely_slip(source: &str, number: usize) -> Option<&'static str> {
    let line = source.lines().nth(number.saturating_sub(1)).unwrap_or("");
    let mut values = line.split([':', '[', ',']).skip(1);
    let starred = values.any(|value| value.trim_start().starts_with('*'));
    // Some slips make it stumble only on a later line.
    let so_far = || source.lines().take(number);
    let has_no_break_space = so_far()
        .any(|line| line.contains(":\u{a0}") || line.trim_start_matches(' ').starts_with('\u{a0}'));
    let help = if starred && line.contains("cron") {
        "YAML reads a leading `*` as an alias, so quote the line: `cron: \"*/5 * * * *\"`"
    } else if starred {
        "YAML reads a leading `*` as an alias, so put the value in quotes"
    } else if has_no_break_space {
        "this line or an earlier one has a no-break space, as pasted text often does; type a plain \
         space"
    } else if so_far().any(|line| line.trim_start().starts_with("//")) {
        "a comment starts with `#`, not `//`"
    } else if line.starts_with("```") {
        "remove the Markdown fence"
    } else if line.contains("${") {
        "inside `{...}` or `[...]`, put a value that holds `${name}` in quotes"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces"
    } else if line.contains('\\') && line.contains('"') {
        "a backslash is an escape between double quotes; use single quotes"
    } else if line.contains("if:") {
        "put the condition in quotes"
    } else {
        return None;
    };
    Some(help)
}
