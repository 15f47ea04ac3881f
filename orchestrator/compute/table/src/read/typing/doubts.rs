//! What to tell the user about a column that reads in two ways.

use millrace_contract::Failure;

use crate::{
    InputFile,
    parse::{Doubt, Example},
};

const AS_TEXT: &str = "make the column `string` with `types`";

pub(super) fn refusal(files: &[InputFile], column: &str, doubt: &Doubt<'_>) -> Failure {
    let odd = |others| {
        format!(
            "is not {others} like the others; mend it, add it to `nulls` if it means missing, or {AS_TEXT}"
        )
    };
    let (example, problem) = match *doubt {
        Doubt::OddAmongNumbers(example) => (example, odd("a number")),
        Doubt::OddAmongDates(example) => (example, odd("a date")),
        Doubt::MixedNotations(example) => (
            example,
            format!(
                "is not written like the values before it; write them all in one way, or {AS_TEXT}"
            ),
        ),
        Doubt::MixedUnits(other, example) => (
            example,
            format!(
                "is not in the unit of `{}`; write them all in one unit, or {AS_TEXT}",
                other.value
            ),
        ),
        Doubt::LeadingZero(example) => (
            example,
            "could be a code or a number; make the column `string` or `float` with `types`"
                .to_owned(),
        ),
        Doubt::Decimal(example) => (
            example,
            r#"could have decimals or thousands; set `decimal: "."` or `decimal: ","`"#.to_owned(),
        ),
        Doubt::DayOrMonth(example) => (
            example,
            "could start with the day or the month; set `dates: day_first` or `dates: month_first`"
                .to_owned(),
        ),
        Doubt::YearFirst(example) => {
            let fix = "set `dates` to `year_first`, `day_first` or `month_first`";
            (
                example,
                format!("could start with the year or end with it; {fix}"),
            )
        }
        Doubt::Century(example) => (
            example,
            format!(
                "could be in this century or the last; write years with four digits, or {AS_TEXT}"
            ),
        ),
        Doubt::SerialDate(example) => {
            let fix = "make the column `timestamp` or `float` with `types`";
            (
                example,
                format!("could be a number or a spreadsheet's date; {fix}"),
            )
        }
    };
    refuse(files, column, example, &problem)
}

pub(super) fn class_or_null(files: &[InputFile], label: &str, example: &Example) -> Failure {
    let problem = "could be a class, or null as it is in other columns; set `usual_nulls: false` or add it to `nulls`";
    refuse(files, label, example, problem)
}

fn refuse(files: &[InputFile], column: &str, example: &Example, problem: &str) -> Failure {
    let Example {
        place: (file, line),
        value,
    } = example;
    files[*file].refuse_line(*line, format!("in column `{column}`, `{value}` {problem}"))
}
