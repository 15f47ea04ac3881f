//! Finds the rows of the table `data` for which a condition is false.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, Expr, Value as Literal, visit_expressions, visit_expressions_mut,
};
use millrace_contract::{Failure, Problem, Query, quote_name};
use millrace_table::arrays;
use serde_json::Value;

use crate::{
    planning::{
        Heading, Mistake, Planner, on_deep_stack, parse_expression, parse_query, reportable,
    },
    running::Rows,
    session::Session,
};

const SAMPLE_ROWS: usize = 5;
const SAMPLE_COLUMNS: usize = 8;

/// The rows that break a condition.
#[derive(Debug, Default, PartialEq)]
pub struct Breaches {
    pub rows: u64,
    /// The ids, and the columns that the condition names.
    pub columns: Vec<String>,
    /// The first few. None, for a condition about the whole table, which all its rows break.
    pub sample: Vec<Vec<Value>>,
}

/// What a condition is about, which decides the clause that can hold it.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Row,
    /// A row among its neighbours.
    Window,
    /// Aggregates of all rows.
    Table,
}

impl Subject {
    const ALL: [Self; 3] = [Self::Row, Self::Window, Self::Table];

    /// A query for these columns of what breaks the condition.
    fn query(self, condition: &Expr, columns: &str) -> Result<ast::Query, Mistake> {
        let clause = match self {
            Self::Row => "where",
            Self::Window => "qualify",
            Self::Table => "having",
        };
        let text = format!("select {columns} from data {clause} not (?)");
        let mut tree = parse_query(&Query::new(text, Vec::new()))?;
        let _ = visit_expressions_mut(&mut tree, |expr| match expr {
            Expr::Value(node) if matches!(node.value, Literal::Placeholder(_)) => {
                *expr = condition.clone();
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        });
        Ok(tree)
    }

    /// The least that its query can select.
    fn stub(self) -> &'static str {
        match self {
            Self::Row | Self::Window => "1",
            Self::Table => "count(*)",
        }
    }

    /// The first that can be planned. Without one, the mistake is that for a row.
    fn of(condition: &Expr, planner: &Planner) -> Result<Self, Mistake> {
        let mut mistakes = Vec::new();
        for subject in Self::ALL {
            let mut tree = subject.query(condition, subject.stub())?;
            planner.prepare(&mut tree)?;
            match planner.plan(&tree) {
                Ok(_) => return Ok(subject),
                Err(mistake) => mistakes.push(mistake),
            }
        }
        let may_be_of_types = mistakes.iter().any(|mistake| mistake.may_be_of_types);
        let mut mistake = mistakes.swap_remove(0);
        mistake.may_be_of_types |= may_be_of_types && mistake.help.is_none();
        Err(mistake)
    }
}

/// Finds the mistakes in a condition that names alone can show.
pub fn check_condition(condition: &Query, tables: &[Heading]) -> Result<(), Problem> {
    let checked = on_deep_stack(|| {
        let tree = parse_expression(condition)?;
        let planner = Planner::over_headings(tables);
        planner.prepare(&mut Subject::Row.query(&tree, "1")?)?;
        reportable(Subject::of(&tree, &planner), tables).map(drop)
    });
    checked.map_err(|mistake| mistake.into_problem(condition))
}

impl Session {
    /// A row for which the condition is null does not break it. `source` and `written` are as for
    /// [`Problem::in_sql`].
    pub fn breaches(
        &self,
        condition: &Query,
        source: &str,
        written: &str,
    ) -> Result<Breaches, Failure> {
        let planned = on_deep_stack(|| self.plan_breaches(condition));
        let (subject, breaches) = planned.map_err(|it| it.in_sql(source, written))?;
        if subject == Subject::Table {
            let (broken, _) = breaches.count_and_sample()?;
            return Ok(Breaches {
                // An empty table can break it too.
                rows: broken * self.data().rows().max(1),
                ..Breaches::default()
            });
        }
        let columns = breaches.schema().names().map(str::to_owned).collect();
        let (rows, sample) = breaches.count_and_sample()?;
        Ok(Breaches {
            rows,
            columns,
            sample,
        })
    }

    fn plan_breaches(&self, condition: &Query) -> Result<(Subject, Rows), Problem> {
        let place = |mistake: Mistake| mistake.into_problem(condition);
        let tree = parse_expression(condition).map_err(place)?;
        let subject = Subject::of(&tree, &self.planner).map_err(place)?;
        let columns = match subject {
            Subject::Row | Subject::Window => self.columns_to_show(&tree),
            Subject::Table => subject.stub().to_owned(),
        };
        let query = subject.query(&tree, &columns).map_err(place)?;
        Ok((subject, self.plan_tree(query, condition)?))
    }

    fn columns_to_show(&self, condition: &Expr) -> String {
        let mut named = Vec::new();
        let _ = visit_expressions(condition, |expr| {
            match expr {
                Expr::Identifier(name) => named.push(name.value.to_lowercase()),
                Expr::CompoundIdentifier(parts) => {
                    named.extend(parts.last().map(|name| name.value.to_lowercase()));
                }
                _ => {}
            }
            ControlFlow::<()>::Continue(())
        });
        let schema = self.data().schema();
        let ids = &schema.roles.id;
        let mut shown = Vec::from_iter(ids.iter().map(String::as_str));
        for name in schema.names() {
            if named.contains(&name.to_lowercase()) && !shown.contains(&name) {
                shown.push(name);
            }
        }
        if shown.is_empty() {
            shown.extend(schema.names());
        }
        let shown = shown.into_iter().take(SAMPLE_COLUMNS);
        Vec::from_iter(shown.map(quote_name)).join(", ")
    }

    fn data(&self) -> &millrace_table::Table {
        let data = self.tables().find(|(name, _)| *name == "data");
        data.expect("a query of `data` has been planned").1
    }
}

impl Rows {
    /// How many there are, and the first few.
    pub fn count_and_sample(self) -> Result<(u64, Vec<Vec<Value>>), Failure> {
        let mut count = 0;
        let mut sample = Vec::new();
        for batch in self {
            let batch = batch?;
            count += batch.num_rows() as u64;
            for row in 0..batch.num_rows().min(SAMPLE_ROWS - sample.len()) {
                let cells = batch.columns().iter().map(|cells| arrays::json(cells, row));
                sample.push(cells.collect());
            }
        }
        Ok((count, sample))
    }
}
