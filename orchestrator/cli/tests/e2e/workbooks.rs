//! Workbooks as four different programs write them.

use expect_test::expect;
use serde_json::json;

use crate::support::World;

fn with_workbooks(world: World) -> World {
    world.write("workbooks.py", include_str!("workbooks.py"));
    world.python(&["workbooks.py"]);
    world
}

#[test]
fn a_workbook_gives_the_table_that_the_clean_csv_gives() {
    let world = with_workbooks(World::new());
    world.write("~$part-1.xlsx", "what Excel leaves beside an open file");
    let options = [
        json!({"path": "clean.csv"}),
        json!({"path": "openpyxl.xlsx"}),
        json!({"path": "xlsxwriter.xlsx"}),
        json!({"path": "mac.xlsx"}),
        json!({"path": "titled.xlsx"}),
        json!({"path": "titled.xlsx", "skip_lines": 2}),
        json!({"path": "xlwt.xls"}),
        json!({"path": "odfpy.ods"}),
        json!({"path": "macros.xlsm"}),
        json!({"path": "binary.xlsb"}),
        json!({"path": "broken_title.xlsx"}),
        json!({"path": "broken_title.xlsx", "skip_lines": 1}),
        json!({"path": "*part-*.xlsx"}),
        json!({"path": "several.xlsx", "sheet": "sales_2027"}),
    ];
    let tables = world.read_each(&options);
    assert_eq!(tables[0].lines().count(), 60);
    for (table, with) in tables.iter().zip(&options) {
        assert_eq!(*table, tables[0], "{with}");
    }
}

#[test]
fn cells_keep_their_meaning_and_what_is_unclear_is_refused() {
    let world = with_workbooks(World::new());
    let whole = std::fs::read(world.path("mac.xlsx")).unwrap();
    std::fs::write(world.path("cut.xlsx"), &whole[..whole.len() / 2]).unwrap();
    let options = [
        json!({"path": "cells.xlsx"}),
        json!({"path": "decimals.xlsx", "decimal": ","}),
        json!({"path": "merged.xlsx"}),
        json!({"path": "merged.ods"}),
        json!({"path": "merged.xlsb"}),
        json!({"path": "several.xlsx"}),
        json!({"path": "several.xlsx", "sheet": "Sales"}),
        json!({"path": "formula.xlsx"}),
        json!({"path": "formula.ods"}),
        json!({"path": "typo.xlsx"}),
        json!({"path": "stray.xlsx"}),
        json!({"path": "cut.xlsx"}),
        json!({"path": "clean.csv", "sheet": "Sales"}),
        json!({"path": "mac.xlsx", "delimiter": ";"}),
    ];
    expect![[r#"
        {"typed":1.5,"real":1.234,"broken":2,"at":5400,"took":90000}
        {"typed":2.25,"real":2.345,"broken":null,"at":5,"took":60}
        {"typed":1.234,"real":1.234}
        {"typed":2.345,"real":2.5}
        {"shop":"a","year":1,"units":5}
        {"shop":"a","year":2,"units":6}
        {"shop":"b","year":1,"units":7}
        {"shop":"b","year":2,"units":9}
        {"shop":"c","year":1,"units":3}
        {"shop":"c","year":2,"units":1}
        {"shop":"a","year":1,"units":5}
        {"shop":"a","year":2,"units":6}
        {"shop":"b","year":1,"units":7}
        {"shop":"b","year":2,"units":9}
        {"shop":"c","year":1,"units":3}
        {"shop":"c","year":2,"units":1}
        {"shop":"a","year":1,"units":5}
        {"shop":"a","year":2,"units":6}
        {"shop":"b","year":1,"units":7}
        {"shop":"b","year":2,"units":9}
        {"shop":"c","year":1,"units":3}
        {"shop":"c","year":2,"units":1}
        several.xlsx: it has several sheets (`Notes`, `Sales 2027`); choose one with `sheet`
        several.xlsx: it has no sheet `Sales`; its sheets are `Sheet`, `Notes`, `Sales 2027`
        formula.xlsx, row 3: the formula `=A3*2` has no saved result; open the workbook in a spreadsheet program, and save it
        formula.ods, row 3: the formula `=[.A3]*2` has no saved result; open the workbook in a spreadsheet program, and save it
        typo.xlsx, row 43: in column `b`, `about 3` is not a number like the others; mend it, add it to `nulls` if it means missing, or make the column `string` with `types`
        stray.xlsx: sheet `Sheet1` spreads over more than 100000000 cells, which is the limit; clear any stray cell far from the table, or save it as CSV
        cut.xlsx: it is damaged or cut short (invalid Zip archive: Could not find EOCD)
        option `sheet` is for workbooks, but the file is CSV
        option `delimiter` is for CSV and TSV, but the file is a workbook
    "#]].assert_eq(&world.read_each(&options).concat());
}

#[test]
fn a_model_trained_from_a_workbook_on_a_server_scores_it_as_it_does_the_csv() {
    let host = World::new();
    let server = host.server(&[]);
    let world = with_workbooks(World::client_of(&server));
    let pipeline = "
steps:
  raw: {uses: read, with: {path: several.xlsx, sheet: Sales 2027, label: units, id: id}}
  train: {uses: gbdt, in: raw, with: {num_iterations: 5, min_data_in_leaf: 2}}
";
    world.write("train.yaml", pipeline);
    world.millrace(&["submit", "train.yaml", "--wait"]).ok();
    let export = ["export", "last/train", "--to", "m.millrace"];
    world.millrace(&export).ok();
    let [of_csv, of_workbook] = ["clean.csv", "titled.xlsx"].map(|file| {
        let score = ["model", "score", "m.millrace", file, "--to", "scores.csv"];
        world.millrace(&score).ok();
        world.read("scores.csv")
    });
    assert_eq!(of_csv.lines().count(), 61);
    assert_eq!(of_workbook, of_csv);
}
