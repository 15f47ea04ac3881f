//! What to tell the user about a column that reads in two ways.

use millrace_contract::Failure;

use crate::{
    parse::{Doubt, Example},
    read::Request,
};

const AS_TEXT: &str = "make the column `string` with `types`";

pub(super) fn refusal(request: &Request<'_>, column: &str, doubt: &Doubt<'_>) -> Failure {
    let (Doubt::OddAmongNumbers(example)
    | Doubt::OddAmongDates(example)
    | Doubt::MixedNotations(example)
    | Doubt::MixedUnits(_, example)
    | Doubt::LeadingZero(example)
    | Doubt::Decimal(example)
    | Doubt::DayOrMonth(example)
    | Doubt::YearFirst(example)
    | Doubt::Century(example)
    | Doubt::SerialDate(example)
    | Doubt::ClassOrNull(example)) = doubt;
    let problem: &str = match doubt {
        Doubt::OddAmongNumbers(_) => &odd_among("a number"),
        Doubt::OddAmongDates(_) => &odd_among("a date"),
        Doubt::MixedNotations(_) => &format!(
            "is not written like the values before it; write them all in one way, or {AS_TEXT}"
        ),
        Doubt::MixedUnits(Example { value, .. }, _) => {
            &format!("is not in the unit of `{value}`; write them all in one unit, or {AS_TEXT}")
        }
        Doubt::LeadingZero(_) => {
            "could be a code or a number; make the column `string` or `float` with `types`"
        }
        Doubt::Decimal(_) => {
            r#"could have decimals or thousands; set `decimal: "."` or `decimal: ","`"#
        }
        Doubt::DayOrMonth(_) => {
            "could start with the day or the month; set `dates: day_first` or `dates: month_first`"
        }
        Doubt::YearFirst(_) => {
            "could start with the year or end with it; \
             set `dates` to `year_first`, `day_first` or `month_first`"
        }
        Doubt::Century(_) => &format!(
            "could be in this century or the last; write years with four digits, or {AS_TEXT}"
        ),
        Doubt::SerialDate(_) => {
            "could be a number or a spreadsheet's date; \
             make the column `timestamp` or `float` with `types`"
        }
        Doubt::ClassOrNull(_) => {
            "could be a class, or null as it is in other columns; \
             set `usual_nulls: false` or add it to `nulls`"
        }
    };
    Failure::bad_input(about(request, column, example, problem))
}

pub(super) fn about(request: &Request<'_>, column: &str, cell: &Example, remark: &str) -> String {
    let Example { place, value } = cell;
    request.at(*place, format!("in column `{column}`, `{value}` {remark}"))
}

fn odd_among(others: &str) -> String {
    format!(
        "is not {others} like the others; \
         mend it, add it to `nulls` if it means missing, or {AS_TEXT}"
    )
}
