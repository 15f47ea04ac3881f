//! What `auto` chose, as figures and in plain words.

use millrace_table::{DataType, Field};
use serde::Serialize;

use crate::{
    leaks::Leak,
    reading::{Reading, Rule},
};

/// A sentence names at most so many columns.
const MAX_NAMED: usize = 6;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Account {
    pub columns: Vec<Column>,
    /// The columns, alone or in pairs, whose groups of rows got statistics because they helped.
    pub interactions: Vec<Vec<String>>,
    pub leaks: Vec<LeakingColumn>,
    pub folds: usize,
    /// How many of the folds were held out in turn.
    pub turns: usize,
    /// In the order in which they were trained.
    pub members: Vec<MemberResult>,
    /// The blend's log loss or RMSE, out of fold.
    pub loss: f64,
    /// What calibration multiplied the blend's scores by.
    pub scale: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "as")]
    pub role: Use,
    /// Its share of what the blend's trees gained by their splits.
    pub importance: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Use {
    Number,
    Date,
    Category,
    Text,
    List,
    Vector,
    /// Text that differs in every row that has any.
    Presence,
    /// It is the same in every row, or text that differs in every row.
    Nothing,
    Leak,
}

#[derive(Clone, Debug, Serialize)]
pub struct LeakingColumn {
    pub column: String,
    /// How much of the label it tells by itself, up to 1.
    pub share: f64,
    pub left_out: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct MemberResult {
    pub name: &'static str,
    /// Its share of the blend.
    pub weight: f64,
    /// Its own log loss or RMSE, out of fold.
    pub loss: f64,
    /// 0 for a linear member.
    pub rounds: usize,
}

impl Use {
    /// By the `readings` of one column.
    pub(crate) fn of<'a>(field: &Field, readings: impl Iterator<Item = &'a Reading>) -> Self {
        let mut found = Self::Nothing;
        for reading in readings {
            found = match (&reading.rule, &field.data_type) {
                (_, DataType::Timestamp) => Self::Date,
                (_, DataType::List) => Self::List,
                (Rule::Number { .. } | Rule::DatePart(_), _) => Self::Number,
                (Rule::Levels(_), _) => Self::Category,
                (Rule::Terms(_), _) => Self::Text,
                (Rule::Slots { .. }, _) => Self::Vector,
                (Rule::Length, _) if found == Self::Nothing => Self::Presence,
                (Rule::Length, _) => found,
            };
        }
        found
    }
}

impl LeakingColumn {
    pub(crate) fn new(fields: &[Field], leak: Leak, left_out: bool) -> Self {
        Self {
            column: fields[leak.column].name.clone(),
            share: leak.share.min(1.0),
            left_out,
        }
    }
}

impl Account {
    /// One sentence for each choice.
    pub fn sentences(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for (role, what) in [
            (Use::Category, "Read as categories"),
            (
                Use::Date,
                "Read as dates, with their months, days, weekdays and hours",
            ),
            (
                Use::Text,
                "Read as free text, by their words and pairs of words",
            ),
            (Use::List, "Read as lists, by their items"),
            (
                Use::Presence,
                "Read only for their length, since their values do not repeat",
            ),
            (
                Use::Nothing,
                "Not used, since they never vary or never repeat",
            ),
            (Use::Leak, "Left out, since they give the label away"),
        ] {
            let columns = self.columns.iter().filter(|column| column.role == role);
            let names = Vec::from_iter(columns.map(|column| format!("`{}`", column.name)));
            if !names.is_empty() {
                sentences.push(format!("{what}: {}.", some_of(&names)));
            }
        }
        if !self.interactions.is_empty() {
            let describe = |names: &Vec<String>| format!("`{}`", names.join("` with `"));
            let groups = some_of(&Vec::from_iter(self.interactions.iter().map(describe)));
            sentences.push(format!("Rows are alike if they agree in: {groups}."));
        }
        sentences.push(self.about_the_blend());
        if self.scale > 0.0 {
            let scale = self.scale;
            sentences.push(format!("Calibration multiplies its scores by {scale:.2}."));
        }
        sentences
    }

    /// About the columns that tell the label by themselves.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |leak: &LeakingColumn| {
            let column = &leak.column;
            let percent = (leak.share * 100.0).floor();
            if leak.left_out {
                format!(
                    "column `{column}` gives the label away, so it was left out; if it will be \
                     known at the moment of prediction, name it in `keep`"
                )
            } else {
                format!(
                    "column `{column}` alone explains {percent}% of the label, and may give it \
                     away; `drop` it unless it will be known at the moment of prediction, and then \
                     name it in `keep`"
                )
            }
        };
        self.leaks.iter().map(warning).collect()
    }

    fn about_the_blend(&self) -> String {
        let mut blended = Vec::from_iter(self.members.iter().filter(|it| it.weight > 0.0));
        blended.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let shares = blended
            .iter()
            .map(|it| format!("{:.0}% {}", 100.0 * it.weight, it.name));
        let shares = Vec::from_iter(shares).join(", ");
        let tried = format!(
            "Tried {} kinds of model, holding out {} of {} folds in turn",
            self.members.len(),
            self.turns,
            self.folds
        );
        if blended.is_empty() {
            return format!("{tried}. None beat a constant, so that is what the model predicts.");
        }
        format!("{tried}. The blend is {shares}.")
    }
}

fn some_of(names: &[String]) -> String {
    match names.len().saturating_sub(MAX_NAMED) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..MAX_NAMED].join(", ")),
    }
}
