//! Follows tables and models through the graph, to find what no single step shows: a model where a table
//! is needed, a misspelt column, a leak.

use millrace_contract::{Flow, Options, Problem, Shape, StepPreview};

use super::{
    Environment,
    diagnostic::{Place, Report},
    draft::Draft,
    kinds::{Kind, Runner},
    node::{Node, find},
    sweep::DraftValues,
};

/// A preview may open files, so only the start of a long sweep gets one.
const PREVIEWED_TRIALS: usize = 32;

/// What is known of a step's output.
#[derive(Clone)]
struct Known {
    flow: Flow,
    shape: Option<Shape>,
    /// The first step that learnt from this table's rows.
    fitted_by: Option<usize>,
}

const UNKNOWN: Known = Known {
    flow: Flow::Any,
    shape: None,
    fitted_by: None,
};

pub(super) fn check(
    drafts: &[Draft],
    order: &[usize],
    environment: &Environment<'_>,
    report: &mut Report,
) {
    let mut known = vec![UNKNOWN; drafts.len()];
    for &index in order {
        let draft = &drafts[index];
        if let Some(kind) = &draft.kind {
            known[index] = Visit {
                index,
                draft,
                kind,
                drafts,
                known: &known,
                environment,
            }
            .output(report);
        }
    }
}

struct Visit<'a> {
    index: usize,
    draft: &'a Draft,
    kind: &'a Kind,
    drafts: &'a [Draft],
    known: &'a [Known],
    environment: &'a Environment<'a>,
}

impl Visit<'_> {
    fn output(&self, report: &mut Report) -> Known {
        let errors_before = report.errors();
        self.check_ports(report);
        let inputs = || {
            self.draft
                .inputs
                .iter()
                .map(|edge| &self.known[edge.from.step])
        };
        let mut fitted_by = inputs().find_map(|input| input.fitted_by);
        if self.kind.interface.powers.splits
            && let Some(fitter) = fitted_by.take()
        {
            let (fitter, split) = (&self.drafts[fitter], &self.draft.name);
            let message = format!(
                "step `{}` learns from its rows before `{split}` sets any aside, which would leak them into training",
                fitter.name
            );
            report
                .error(fitter.place, message)
                .help(format!("put `{}` after `{split}`", fitter.name));
        }
        let sound = self.draft.options_are_valid && report.errors() == errors_before;
        let shape = if sound { self.preview(report) } else { None };

        let interface = &self.kind.interface;
        match (&self.kind.runner, inputs().next()) {
            (Runner::Server(_), Some(passed_on)) => passed_on.clone(),
            _ => {
                let fitted_by = fitted_by.or(interface.fits.then_some(self.index));
                let keeps_rows =
                    interface.produces == Flow::Table || interface.produces == Flow::Any;
                Known {
                    flow: interface.produces,
                    shape,
                    fitted_by: fitted_by.filter(|_| keeps_rows),
                }
            }
        }
    }

    fn check_ports(&self, report: &mut Report) {
        for edge in &self.draft.inputs {
            let port = self
                .kind
                .interface
                .ports
                .iter()
                .find(|port| port.name == edge.port);
            let (takes, given) = (
                port.map_or(Flow::Any, |port| port.takes),
                self.known[edge.from.step].flow,
            );
            if matches!(takes, Flow::Table | Flow::Model) && given != Flow::Any && given != takes {
                let message = format!(
                    "port `{}` of step `{}` takes {}, but `{}` gives {}",
                    edge.port,
                    self.draft.name,
                    noun(takes),
                    self.drafts[edge.from.step].name,
                    noun(given)
                );
                report.error(edge.from.place, message);
            }
        }
    }

    /// Previews the first trial, then those that differ from it in one option. The shape is the first's.
    fn preview(&self, report: &mut Report) -> Option<Shape> {
        if self.draft.sweep.is_empty() {
            return self.preview_trial(&self.draft.options, None, report);
        }
        let mut lists = Vec::new();
        let mut first = self.draft.options.clone();
        for axis in &self.draft.sweep {
            let DraftValues::List(values) = &axis.values else {
                return None;
            };
            first.insert(axis.entry.key.to_string(), values.first()?.clone());
            lists.push((&*axis.entry.key, values));
        }
        let shape = self.preview_trial(&first, None, report);
        let others = lists.iter().flat_map(|(option, values)| {
            values
                .iter()
                .enumerate()
                .skip(1)
                .map(move |(position, value)| (*option, position, value))
        });
        for (option, position, value) in others.take(PREVIEWED_TRIALS) {
            let mut options = first.clone();
            options.insert(option.to_owned(), value.clone());
            self.preview_trial(&options, Some((option, position)), report);
        }
        shape
    }

    fn preview_trial(
        &self,
        options: &Options,
        varied: Option<(&str, usize)>,
        report: &mut Report,
    ) -> Option<Shape> {
        let (shape, problems) = match &self.kind.runner {
            Runner::Server(step) => (None, step.check(options)),
            Runner::Worker(implementation) => {
                let edges = self.draft.inputs.iter();
                let inputs = edges.filter_map(|edge| {
                    Some((&*edge.port, self.known[edge.from.step].shape.clone()?))
                });
                self.environment.catalog.preview(&StepPreview {
                    implementation,
                    kind: &self.kind.interface,
                    options,
                    inputs: inputs.collect(),
                    files: self.environment.files,
                })
            }
        };
        for Problem {
            option,
            message,
            help,
        } in problems
        {
            report
                .error(
                    self.locate(&option, varied).unwrap_or(self.draft.place),
                    message,
                )
                .maybe_help(help);
        }
        shape
    }

    /// As near to the option at `path` as the file goes.
    fn locate(&self, path: &[String], varied: Option<(&str, usize)>) -> Option<Place> {
        let (option, rest) = path.split_first()?;
        let swept = || {
            let axis = self
                .draft
                .sweep
                .iter()
                .find(|axis| *axis.entry.key == **option)?;
            let position = varied
                .filter(|(varied, _)| varied == option)
                .map_or(0, |(_, position)| position);
            axis.entry.value.items().get(position)
        };
        let mut node: &Node = find(&self.draft.with, option)
            .map(|entry| &entry.value)
            .or_else(swept)?;
        for segment in rest {
            let Some(child) = node.child(segment) else {
                break;
            };
            node = child;
        }
        Some(node.place)
    }
}

fn noun(flow: Flow) -> &'static str {
    match flow {
        Flow::Table => "a table",
        Flow::Model => "a model",
        Flow::Json | Flow::Any => "only JSON and metrics",
    }
}
