//! Follows tables and models through the graph, to find what no single step shows: a model where a
//! table is needed, a misspelt column, a leak.

use millrace_contract::{Flow, Options, Problem, Shape, StepPreview};

use super::{
    diagnostic::Report,
    draft::{Draft, DraftValues},
    kinds::{Environment, Kind, Runner},
    node::{Node, find},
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
            let visit = Visit {
                index,
                draft,
                kind,
                drafts,
                known: &known,
                environment,
            };
            known[index] = visit.output(report);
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
        let interface = &self.kind.interface;
        let edges = &self.draft.inputs;
        let mut fitted_by = edges
            .iter()
            .find_map(|it| self.known[it.from.step].fitted_by);
        if interface.powers.splits
            && let Some(fitter) = fitted_by.take()
        {
            let Draft { name, place, .. } = &self.drafts[fitter];
            let split = &self.draft.name;
            let message = format!(
                "step `{name}` learns from its rows before `{split}` sets any aside, which would \
                 leak them into training"
            );
            let help = format!("put `{name}` after `{split}`");
            report.error(*place, message).help(help);
        }
        let sound = self.draft.options_are_valid && report.errors() == errors_before;
        let shape = if sound { self.preview(report) } else { None };

        if let (Runner::Server(_), Some(passed_on)) = (&self.kind.runner, edges.first()) {
            return self.known[passed_on.from.step].clone();
        }
        let flow = interface.produces;
        let fitted_by = match flow {
            Flow::Table | Flow::Any => fitted_by.or(interface.fits.then_some(self.index)),
            Flow::Model | Flow::Json => None,
        };
        Known {
            flow,
            shape,
            fitted_by,
        }
    }

    fn check_ports(&self, report: &mut Report) {
        let ports = &self.kind.interface.ports;
        for edge in &self.draft.inputs {
            let port = ports.iter().find(|port| port.name == edge.port);
            // Only a step that takes tables under any names has ports that it does not list.
            let takes = port.map_or(Flow::Table, |port| port.takes);
            let given = self.known[edge.from.step].flow;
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

    /// Previews the first trial, then those that differ from it in one option. The shape is the
    /// first's.
    fn preview(&self, report: &mut Report) -> Option<Shape> {
        if self.draft.sweep.is_empty() {
            return self.preview_trial(&self.draft.options, None, report);
        }
        let mut lists = Vec::new();
        let mut first = self.draft.options.clone();
        for axis in &self.draft.sweep {
            let values = match &axis.values {
                DraftValues::List(values) | DraftValues::Interval { ends: values, .. } => values,
                DraftValues::From(_) => return None,
            };
            first.insert(axis.entry.key.to_string(), values.first()?.clone());
            lists.push((&*axis.entry.key, values));
        }
        let shape = self.preview_trial(&first, None, report);
        let others = lists.iter().flat_map(|&(option, values)| {
            (1..values.len()).map(move |position| (option, position, &values[position]))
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
                let inputs = edges.clone().filter_map(|edge| {
                    Some((&*edge.port, self.known[edge.from.step].shape.clone()?))
                });
                self.environment.catalog.preview(&StepPreview {
                    implementation,
                    kind: &self.kind.interface,
                    options,
                    ports: edges.map(|edge| &*edge.port).collect(),
                    inputs: inputs.collect(),
                    files: self.environment.files,
                })
            }
        };
        for problem in problems {
            self.show(problem, varied, report);
        }
        shape
    }

    fn show(&self, problem: Problem, varied: Option<(&str, usize)>, report: &mut Report) {
        let Some(node) = self.locate(&problem.option, varied) else {
            return report.problem(self.draft.place, None, problem);
        };
        let query_files = self.kind.interface.powers.query_files;
        let is_in_a_file = query_files.contains(&problem.option[0].as_str());
        let text = node.as_text().filter(|_| !is_in_a_file);
        report.problem(node.place, text, problem);
    }

    /// As near to the option at `path` as the file goes.
    fn locate(&self, path: &[String], varied: Option<(&str, usize)>) -> Option<&Node> {
        let (option, rest) = path.split_first()?;
        let mut node = if let Some(entry) = find(&self.draft.with, option) {
            &entry.value
        } else {
            let mut axes = self.draft.sweep.iter();
            let axis = axes.find(|axis| *axis.entry.key == **option)?;
            let position = match varied {
                Some((varied, position)) if varied == option => position,
                _ => 0,
            };
            axis.entry.value.items().get(position)?
        };
        for segment in rest {
            let Some(child) = node.child(segment) else {
                break;
            };
            node = child;
        }
        Some(node)
    }
}

fn noun(flow: Flow) -> &'static str {
    match flow {
        Flow::Table => "a table",
        Flow::Model => "a model",
        Flow::Json | Flow::Any => "only JSON and metrics",
    }
}
