//! Lines of a CSV file that are not rows of its table, and rows that seem not to be.

use expect_test::expect;

use super::{World, labelled, read_files, read_text, read_with};
use crate::ReadOptions;
use millrace_table::BLOCK_ROWS;

const HEADER: &str = "shop,kg,price\n";
const ROWS: &str = "north,12,1.5\nsouth,7,2.25\neast,30,4\nwest,11,0.75\nnorth,20,3.5\n";

fn clean() -> String {
    read_text(&format!("{HEADER}{ROWS}"))
}

#[test]
fn totals_are_passed_over() {
    for totals in [
        "Total,80,12\n",
        "TOTAL:,80,\n",
        "\nGrand Total,\"80\",12.00\n",
        "Total,9999,9999\n",
        "Total,80\n",
        "Summe,80,12\n",
        "Összesen,80,12\n",
        ",80,12\n",
        "Average,16,2.4\n",
        "Total,80,12\nAverage,16,2.4\nMax,30,4\n",
    ] {
        assert_eq!(
            read_text(&format!("{HEADER}{ROWS}{totals}")),
            clean(),
            "{totals}"
        );
    }
    assert_eq!(
        read_text("id,x\n1,5\n2,6\nTotal,11\n"),
        "id int: [1,2]\nx int: [5,6]\n"
    );
    assert_eq!(
        read_text("a,b\n1,5\n2,6\n3,5\n2,4\n8,20\n"),
        "a int: [1,2,3,2]\nb int: [5,6,5,4]\n"
    );
}

#[test]
fn totals_are_passed_over_in_every_part_and_between_groups() {
    let twice = read_text(&format!("{HEADER}{ROWS}{ROWS}"));
    let part = format!("{HEADER}{ROWS}Total,80,12\n");
    let parts = [("1.csv", part.as_bytes()), ("2.csv", part.as_bytes())];
    assert_eq!(read_files(&parts, &ReadOptions::default()), twice);
    assert_eq!(read_text(&part.repeat(2)), twice);
    assert_eq!(
        read_text(&format!("{HEADER}{ROWS}2026 Total,80,12\n{ROWS}")),
        twice
    );
}

#[test]
fn totals_are_found_wherever_a_block_ends() {
    let world = World::new();
    for rows in [BLOCK_ROWS - 1, BLOCK_ROWS, BLOCK_ROWS + 1] {
        let text = format!("a,b\n{}{},{}\n", "2,3\n".repeat(rows), 2 * rows, 3 * rows);
        let table = world
            .read(&[world.file("a.csv", text)], &ReadOptions::default())
            .unwrap()
            .table;
        assert_eq!(table.rows(), rows as u64);
    }
}

#[test]
fn a_row_that_is_only_named_like_totals_is_data() {
    for more in [
        "Total,9,2\n",
        "Total,9,2\nwest,1,1\nTotal,25,\n",
        "Max,,2\n",
        "east,900,700\n",
    ] {
        let shown = read_text(&format!("{HEADER}{ROWS}{more}"));
        let shops = shown.lines().next().unwrap().matches(',').count() + 1;
        assert_eq!(shops, 5 + more.lines().count(), "{shown}");
    }
    let kept = ReadOptions {
        keep_totals: true,
        ..Default::default()
    };
    assert!(read_with(&format!("{HEADER}{ROWS}Total,80,12\n"), &kept).contains("Total"));
}

#[test]
fn a_row_of_units_is_passed_over() {
    for units in [
        ",kg,$\n",
        "-,kg,EUR\n",
        ",-,-\n",
        ",kilos,per piece\n",
        "name,[kg],[$/kg]\n",
        ",,%\n",
    ] {
        assert_eq!(
            read_text(&format!("{HEADER}{units}{ROWS}")),
            clean(),
            "{units}"
        );
    }
    assert!(read_text(&format!("{HEADER}south,-,-\n{ROWS}")).contains("kg int: [null,12,"));
    assert!(
        read_text(&format!("{HEADER}south,tbd,tbd\n{ROWS}"))
            .contains("line 2: in column `kg`, `tbd`")
    );
}

#[test]
fn a_header_that_comes_again_is_passed_over() {
    let twice = read_text(&format!("{HEADER}{ROWS}{ROWS}"));
    for again in [
        HEADER,
        "\u{feff}shop,kg,price\r\n",
        "Shop,KG,Price\n",
        "\"shop\",\"kg\",\"price\"\n",
    ] {
        assert_eq!(
            read_text(&format!("{HEADER}{ROWS}{again}{ROWS}")),
            twice,
            "{again}"
        );
    }
    assert_eq!(
        read_text(&format!("{HEADER},kg,$\n{ROWS}").repeat(2)),
        twice
    );
    assert_eq!(
        read_text("a,b\nx,y\na,b\nz,w\n"),
        "a string: [\"x\",\"z\"]\nb string: [\"y\",\"w\"]\n"
    );
    expect![[r#"
        error: a.csv, line 3: this is the header again, in another order; read the parts as files of their own
    "#]]
    .assert_eq(&read_text("a,b\nx,y\nb,a\nw,z\n"));
}

#[test]
fn one_column_stays_one_whatever_its_values_hold() {
    expect![[r#"
        tags string: ["red","blue","red;big","blue;big","red;small"]
    "#]]
    .assert_eq(&read_text(
        "tags\nred\nblue\nred;big\nblue;big\nred;small\n",
    ));
    for values in [
        "red|big\nblue|big\nred|small\n",
        "a;b\nc;d;e\nf;g\n",
        "tags\nred\n",
    ] {
        let shown = read_text(&format!("tags\n{values}"));
        assert_eq!(
            shown,
            format!(
                "tags string: {}\n",
                serde_json::Value::from_iter(values.lines())
            )
        );
    }
    assert_eq!(read_text(&format!("Sales\n{HEADER}{ROWS}")), clean());
    assert_eq!(read_text("# by Bob\nx\n1\n2\n"), "x int: [1,2]\n");
}

#[test]
fn a_first_line_that_could_be_the_header_or_not_is_refused() {
    let doubts = [
        "Staff\nname;city\nAnn;Oslo\n",
        "# exported today, by Bob\ncity,kind\nOslo,a\n",
        "name,job,,,\nAnn,cook,Oslo,new,tall\nBob,vet,Rome,old,short\n",
        "1.5,2.5\n3.5,4.5\n",
        "Ann,31\nBob,45\n",
        "tags\nred\nred,big\nblue,big\n",
    ];
    expect![[r#"
        error: a.csv, line 1: this could be a title, or the header of one column; set `skip_lines` to 1 for a title, or to 0 for a header
        error: a.csv, line 1: this could be the header, or a comment; set `skip_lines` to 0 if it is the header, or else to 1
        error: a.csv, line 1: this could be the header, or a title; set `skip_lines` to 0 if it is the header, or else to 1
        error: a.csv, line 1: this holds numbers, so it may not be a header; give `names` if it is a row, or set `skip_lines: 0` if it is the header
        error: a.csv, line 1: this holds numbers, so it may not be a header; give `names` if it is a row, or set `skip_lines: 0` if it is the header
        error: a.csv, line 3: the row has 2 cells, but the header has 1; quote the cells that hold `,`, or set `delimiter` or `ragged: skip`
    "#]].assert_eq(&doubts.map(read_text).concat());

    let skipping = |lines| ReadOptions {
        skip_lines: Some(lines),
        ..Default::default()
    };
    assert_eq!(
        read_with(doubts[0], &skipping(0)),
        "Staff string: [\"name;city\",\"Ann;Oslo\"]\n"
    );
    assert_eq!(
        read_with(doubts[0], &skipping(1)),
        "name string: [\"Ann\"]\ncity string: [\"Oslo\"]\n"
    );
    assert_eq!(
        read_with(doubts[1], &labelled("kind")),
        "city string: [\"Oslo\"]\nkind string: [\"a\"]\n"
    );
    assert_eq!(
        read_with(doubts[3], &skipping(0)),
        "1.5 float: [3.5]\n2.5 float: [4.5]\n"
    );
    assert_eq!(
        read_text(&format!("# made today, by Bob, for Ann\n{HEADER}{ROWS}")),
        clean()
    );
    assert_eq!(
        read_text("400,410,y\n1,2,3\n"),
        "400 int: [1]\n410 int: [2]\ny int: [3]\n"
    );
}

#[test]
fn stray_quotes_do_not_swallow_rows() {
    let tabs = "n\tsize\ty\n1\t\"big\ta\n2\tsmall\tb\n3\t12\"\tc\n4\tsmall\td\n";
    let commas = tabs.replace('\t', ",");
    expect![[r#"
        error: a.csv, line 2: a quote here is closed on line 4, but each line is a whole row; set `quotes: false` if they are plain text, or `quotes: true` if this is one cell
    "#]].assert_eq(&read_text(tabs));
    assert_eq!(read_text(&commas), read_text(tabs));

    let quotes = |quotes| ReadOptions {
        quotes: Some(quotes),
        ..Default::default()
    };
    assert!(read_with(tabs, &quotes(false)).starts_with("n int: [1,2,3,4]"));
    assert!(read_with(tabs, &quotes(true)).starts_with("n int: [1,4]"));
    assert!(read_text("n,note\n1,\"Dear Ann\nthanks, Bob\"\n2,x\n").starts_with("n int: [1,2]"));
}
