use millrace_contract::Options;

use super::{
    Compiled, Environment, compile_tree,
    diagnostic::{Diagnostic, Place, Report, StepProblem},
    limits::MAX_DIAGNOSTICS,
    node::{Entry, Node, find},
    yaml,
};

/// A file's text, parsed once for all that is then asked of it.
pub struct Document {
    root: Option<Node>,
    /// What is wrong with its YAML.
    report: Report,
}

impl Document {
    /// Whatever is wrong with the text is kept for [`Document::compile`] to report.
    pub fn parse(source: &str) -> Self {
        let mut report = Report::default();
        let root = yaml::parse(source, &mut report);
        Self { root, report }
    }

    /// Checks the pipeline and fills in its parameters. Time and memory grow in line with the file.
    pub fn compile(
        &self,
        params: &Options,
        env: &Environment<'_>,
    ) -> Result<Compiled, Vec<Diagnostic>> {
        let mut report = self.report.clone();
        let root = self.root.as_ref();
        match root.and_then(|root| compile_tree(root, params, env, &mut report)) {
            Some((plan, schedule)) if report.errors() == 0 => Ok(Compiled {
                plan,
                schedule,
                warnings: report.finish(),
            }),
            _ => Err(report.finish()),
        }
    }

    /// Errors, each at its step's name.
    pub fn diagnose(&self, problems: Vec<StepProblem<'_>>) -> Vec<Diagnostic> {
        let steps = self.section("steps");
        let mut report = Report::default();
        for problem in problems {
            // The place of an error that will not be shown is not worth a search.
            let is_shown = report.errors() < MAX_DIAGNOSTICS;
            let entry = is_shown.then(|| find(steps, problem.step)).flatten();
            let place = entry.map_or(Place::START, |entry| entry.place);
            report.error(place, problem.message).help(problem.help);
        }
        report.finish()
    }

    /// The entries under a key at the top of the file.
    pub(super) fn section(&self, key: &str) -> &[Entry] {
        let section = self.root.as_ref().and_then(|root| root.get(key));
        section.map_or(&[], Node::entries)
    }
}
