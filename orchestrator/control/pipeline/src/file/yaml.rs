//! Builds [`Node`]s from the YAML parser's events. JSON is YAML too.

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
        report.error(
            Place::START,
            format!(
                "the file is larger than the limit of {} MiB",
                MAX_SOURCE_BYTES >> 20
            ),
        );
        return None;
    }
    let source = source.trim_start_matches('\u{feff}');
    // The parser would take a NUL for the end of the file.
    if let Some((before, _)) = source.split_once('\0') {
        let line = before.split('\n').count() as u32;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() as u32 + 1;
        report
            .error(
                Place {
                    line,
                    column,
                    length: 1,
                },
                "the file holds a NUL character",
            )
            .help("save it as UTF-8");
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
    builder
        .root
        .or_else(|| Some(Node::from_json(&serde_json::Value::Null, Place::START)))
}

struct Builder<'a> {
    report: &'a mut Report,
    open: Vec<Collection>,
    anchors: HashMap<usize, Built>,
    /// Of all that has been read, with aliases expanded.
    weight: usize,
    root: Option<Node>,
}

/// A list or map that has not ended yet. A map's children are keys and values in turn.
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
                let node = Node::new(place, self.scalar(&value, style, tag.as_deref(), place));
                let weight = NODE_BYTES + value.len();
                self.weight += weight;
                self.add(
                    Built {
                        node,
                        weight,
                        depth: 0,
                    },
                    anchor_id,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let Some(built) = self.anchors.get(&anchor_id).cloned() else {
                    return self.refuse(
                        place,
                        "this alias refers to a value that contains it".to_owned(),
                    );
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
                let weight_before = self.weight;
                self.open.push(Collection {
                    place,
                    anchor: anchor_id,
                    children: Vec::new(),
                    weight_before,
                    depth: 1,
                });
                self.weight += NODE_BYTES;
                Some(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Collection {
                    place,
                    anchor,
                    children,
                    weight_before,
                    depth,
                } = self.open.pop()?;
                let content = match event {
                    Event::SequenceEnd { .. } => Content::List(children.into()),
                    _ => Content::Map(self.entries(&children).into()),
                };
                let node = Node::new(Place { length: 1, ..place }, content);
                self.add(
                    Built {
                        node,
                        weight: self.weight - weight_before,
                        depth,
                    },
                    anchor,
                )
            }
            _ => Some(()),
        }
    }

    fn add(&mut self, built: Built, anchor: usize) -> Option<()> {
        let place = built.node.place;
        if self.weight > MAX_EXPANDED_BYTES {
            let limit = MAX_EXPANDED_BYTES >> 20;
            return self.refuse(
                place,
                format!("with its aliases expanded, the file passes the limit of {limit} MiB"),
            );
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
                return self.refuse(
                    place,
                    "a second document starts here, but a file holds one pipeline".to_owned(),
                );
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
        let is_text = tag.map_or(!matches!(style, ScalarStyle::Plain { .. }), |tag| {
            tag.is_yaml_core_schema_tag("str")
        });
        match if is_text {
            Ok(None)
        } else {
            scalar::literal(text)
        } {
            Ok(Some(value)) => Content::Literal(value, text.into()),
            Ok(None) => Content::Text(text.into()),
            Err(problem) => {
                self.report
                    .error(place, problem)
                    .help("if it is meant as text, put it in quotes");
                Content::Invalid
            }
        }
    }

    fn check_tag(&mut self, tag: Option<&Tag>, place: Place) -> bool {
        let Some(tag) = tag.filter(|tag| tag.is_custom()) else {
            return true;
        };
        let message = format!(
            "`{}` reads as a YAML tag, and pipelines have none",
            tag.original()
        );
        self.report
            .error(place, message)
            .help("put text that starts with `!` in quotes");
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
                self.report
                    .error(key.place, format!("`{name}` appears twice"))
                    .help(format!(
                        "the first is on line {first}; rename or remove one of them"
                    ));
            } else {
                lines.insert(name.clone(), key.place.line);
                // An absent value has no place of its own.
                let place = if value.place.length == 0 || value.is_null() {
                    key.place
                } else {
                    value.place
                };
                entries.push(Entry {
                    key: name.clone(),
                    place: key.place,
                    value: Node {
                        place,
                        ..value.clone()
                    },
                });
            }
        }
        for map in merged {
            let inherited = map.expect_map("what `<<` merges", self.report).iter();
            entries.extend(
                inherited
                    .filter(|entry| lines.insert(entry.key.clone(), 0).is_none())
                    .cloned(),
            );
        }
        entries
    }

    fn refuse(&mut self, place: Place, message: String) -> Option<()> {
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
    let line = source
        .lines()
        .nth(error.marker().line().saturating_sub(1))
        .unwrap_or_default();
    let starred = line
        .split([':', '[', ','])
        .skip(1)
        .any(|value| value.trim_start().starts_with('*'));
    // Some slips make the parser stumble only on a later line.
    let so_far = || source.lines().take(error.marker().line());
    let help = if starred && line.contains("cron") {
        Some("YAML reads a leading `*` as an alias, so quote the line: `cron: \"*/5 * * * *\"`")
    } else if starred {
        Some("YAML reads a leading `*` as an alias, so put the value in quotes")
    } else if so_far()
        .any(|line| line.contains(":\u{a0}") || line.trim_start_matches(' ').starts_with('\u{a0}'))
    {
        Some(
            "this line or an earlier one has a no-break space, as pasted text often does; type a plain space",
        )
    } else if so_far().any(|line| line.trim_start().starts_with("//")) {
        Some("a comment starts with `#`, not `//`")
    } else if line.starts_with("```") {
        Some("remove the Markdown fence")
    } else if line.contains("${") {
        Some("inside `{...}` or `[...]`, put a value that holds `${name}` in quotes")
    } else if line.trim_start_matches(' ').starts_with('\t') {
        Some("indent with spaces")
    } else if line.contains('\\') && line.contains('"') {
        Some("a backslash is an escape between double quotes; use single quotes")
    } else if line.contains("if:") {
        Some("put the condition in quotes")
    } else {
        None
    };
    report
        .error(place, format!("not valid YAML: {}", error.info()))
        .maybe_help(help);
}
