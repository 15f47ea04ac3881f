//! Queries over a set of stored tables.

use std::{collections::BTreeMap, sync::Arc};

use datafusion::sql::sqlparser::ast;
use millrace_contract::{Failure, Problem, Query};
use millrace_table::{DataType, Field, Schema, Table};

use crate::{
    planning::{Origin, Planner, on_deep_stack, origins, parse_query},
    running::{Engine, Limits, Rows, StoredTable},
    spellings::{self, Source},
    types::table_field,
};

pub struct Session {
    tables: BTreeMap<String, Arc<Table>>,
    pub(crate) planner: Planner,
    engine: Engine,
}

impl Session {
    /// Each table comes with the name that queries know it by.
    pub fn new(tables: Vec<(String, Table)>, limits: Limits) -> Result<Self, Failure> {
        let shared = tables.into_iter().map(|(name, it)| (name, Arc::new(it)));
        let tables = BTreeMap::from_iter(shared);
        let mut providers = Vec::new();
        for (name, table) in &tables {
            providers.push((name.clone(), Arc::new(StoredTable::new(table.clone())) as _));
        }
        Ok(Self {
            tables,
            planner: Planner::new(providers),
            engine: Engine::new(limits)?,
        })
    }

    /// `report` is told how many more rows have been read, or 0 for any other sign of life.
    pub fn on_progress(&mut self, report: impl Fn(usize) + Send + Sync + 'static) {
        self.engine.on_progress = Arc::new(report);
    }

    pub fn tables(&self) -> impl Iterator<Item = (&str, &Table)> + Clone {
        self.tables.iter().map(|(name, table)| (&**name, &**table))
    }

    /// As [`Session::plan`], for a query that is as it was written.
    pub fn run(&self, query: &Query) -> Result<Rows, Failure> {
        let rows = self.plan(query);
        rows.map_err(|problem| problem.in_sql("the query", &query.text))
    }

    /// The query starts when its first rows are asked for.
    pub fn plan(&self, query: &Query) -> Result<Rows, Problem> {
        on_deep_stack(|| {
            let tree = parse_query(query).map_err(|mistake| mistake.into_problem(query))?;
            self.plan_tree(tree, query)
        })
    }

    /// The places in the `tree` are those of `query`.
    pub(crate) fn plan_tree(&self, mut tree: ast::Query, query: &Query) -> Result<Rows, Problem> {
        let [written, optimized] = (self.planner.prepare(&mut tree))
            .and_then(|()| self.planner.optimize(&tree))
            .map_err(|mistake| mistake.into_problem(query))?;
        let mut fields = Vec::new();
        let mut sources = Vec::new();
        for (field, origin) in optimized.schema().fields().iter().zip(origins(&written)) {
            let source = origin.and_then(|origin| self.source(&origin));
            fields.push(match source.map(|source| &source.field.data_type) {
                Some(vector @ DataType::Vector { .. }) => Field::new(field.name(), vector.clone()),
                _ => table_field(field.name(), field.data_type())?,
            });
            sources.push(source);
        }
        let spellings = spellings::inherited(&fields, &sources);
        let engine = self.engine.clone();
        Ok(Rows::new(engine, optimized, Schema::new(fields), spellings))
    }

    fn source(&self, origin: &Origin) -> Option<Source<'_>> {
        let table = self.tables.get(&origin.table)?;
        let schema = table.schema();
        Some(Source {
            field: &schema.fields[schema.position(&origin.column)?],
            spellings: table.spellings(),
        })
    }
}
