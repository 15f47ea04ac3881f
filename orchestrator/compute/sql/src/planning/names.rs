//! Lets a query write a name in any case, while its result keeps the names' own capitals.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    mem,
    ops::ControlFlow,
};

use datafusion::sql::sqlparser::ast::{
    self, Expr, Ident, ObjectName, Select, SelectItem, SetExpr, TableFactor, VisitMut, Visitor,
    VisitorMut,
};
use millrace_contract::{Failure, Query};

use super::{
    mistakes::Mistake,
    syntax::{on_deep_stack, parse_query},
};

pub fn table_names(query: &Query) -> Result<TableNames, Failure> {
    let found = on_deep_stack(|| {
        let mut names = TableNames::default();
        let _ = ast::Visit::visit(&parse_query(query)?, &mut names);
        Ok(names)
    });
    found.map_err(|it: Mistake| it.into_problem(query).in_sql("the query", &query.text))
}

/// The tables that a query mentions, as it writes them.
#[derive(Default)]
pub struct TableNames {
    /// In its `from` clauses.
    pub read: BTreeSet<String>,
    /// By `with`. One may take the name of a table that it reads.
    defined: HashSet<String>,
}

impl TableNames {
    pub fn defines(&self, name: &str) -> bool {
        self.defined.contains(&name.to_lowercase())
    }
}

impl Visitor for TableNames {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        for table in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.defined.insert(table.alias.name.value.to_lowercase());
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<()> {
        // With arguments it is a function.
        if let TableFactor::Table {
            name, args: None, ..
        } = table
        {
            self.read.insert(unquoted(name));
        }
        ControlFlow::Continue(())
    }
}

pub(super) fn unquoted(name: &ObjectName) -> String {
    let parts = name.0.iter().filter_map(|part| part.as_ident());
    Vec::from_iter(parts.map(|part| &*part.value)).join(".")
}

/// Spells each name as the table or column does that it differs from only in case, and any other
/// as it was first spelt.
pub(crate) fn respell<'a>(tree: &mut impl VisitMut, known: impl Iterator<Item = &'a str>) {
    let mut spellings = Spellings::default();
    for name in known {
        spellings.add(name);
    }
    let _ = tree.visit(&mut spellings);
}

#[derive(Default)]
struct Spellings {
    exact: HashSet<String>,
    /// `None` where several names differ only in case.
    by_lower_case: HashMap<String, Option<String>>,
    /// For each `select` that is being visited, the names that it gives its columns.
    aliases: Vec<Vec<String>>,
}

impl Spellings {
    fn add(&mut self, name: &str) {
        if self.exact.insert(name.to_owned()) {
            let entry = self.by_lower_case.entry(name.to_lowercase());
            entry
                .and_modify(|only| *only = None)
                .or_insert_with(|| Some(name.to_owned()));
        }
    }
}

impl VisitorMut for Spellings {
    type Break = ();

    fn pre_visit_ident(&mut self, name: &mut Ident) -> ControlFlow<()> {
        if !self.exact.contains(&name.value) {
            match self.by_lower_case.get(&name.value.to_lowercase()) {
                Some(Some(only)) => name.value.clone_from(only),
                Some(None) => {}
                None => self.add(&name.value),
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let written = aliases(select).map(|alias| alias.value.clone());
        self.aliases.push(written.collect());
        ControlFlow::Continue(())
    }

    /// In `lower(Name) as name`, the alias keeps its spelling, and what follows may mean it.
    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let written = self.aliases.pop().unwrap_or_default();
        for (alias, written) in aliases(select).zip(written) {
            if alias.value != written {
                self.exact.insert(written.clone());
                alias.value = written;
            }
        }
        ControlFlow::Continue(())
    }
}

fn aliases(select: &mut Select) -> impl Iterator<Item = &mut Ident> {
    select.projection.iter_mut().filter_map(|item| match item {
        SelectItem::ExprWithAlias { alias, .. } => Some(alias),
        _ => None,
    })
}

/// Names each computed column of the result that has no name by its SQL, such as `sum(price)`.
pub(super) fn name_columns(query: &mut ast::Query) {
    let mut body = &mut *query.body;
    while let SetExpr::SetOperation { left, .. } = body {
        body = left;
    }
    let SetExpr::Select(select) = body else {
        return;
    };
    for item in mem::take(&mut select.projection) {
        select.projection.push(match item {
            SelectItem::UnnamedExpr(expr) if !is_column(&expr) => SelectItem::ExprWithAlias {
                alias: Ident::with_quote('"', expr.to_string()),
                expr,
            },
            named => named,
        });
    }
}

fn is_column(expr: &Expr) -> bool {
    matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
}
