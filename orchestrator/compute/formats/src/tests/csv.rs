use std::io::Write;

use expect_test::{Expect, expect};

use super::{World, read_files, read_text, show, with_threads};
use crate::{Ragged, ReadOptions};
use millrace_table::{BLOCK_ROWS, DataType, DateOrder, limits};

const CLEAN: &str = "\
id,city,price,count,active,joined,zip
9007199254740993,Köln,1234.5,12000,true,2027-03-04,01234
2,\"Paris, TX\",,7,false,2027-11-23,75001
3,\"two\nlines\",-0.25,1500,,2026-01-15,00420
";

pub(super) fn check(text: impl AsRef<[u8]>, expected: Expect) {
    check_with(text, ReadOptions::default(), expected);
}

pub(super) fn check_with(text: impl AsRef<[u8]>, options: ReadOptions, expected: Expect) {
    let world = World::new();
    expected.assert_eq(&world.show(&[world.file("a.csv", text)], &options));
}

fn names(names: &str) -> Option<Vec<String>> {
    Some(names.split(' ').map(str::to_owned).collect())
}

#[test]
fn a_clean_file_needs_no_remark() {
    check(
        CLEAN,
        expect![[r#"
        id int: [9007199254740993,2,3]
        city string: ["Köln","Paris, TX","two\nlines"]
        price float: [1234.5,null,-0.25]
        count int: [12000,7,1500]
        active bool: [true,false,null]
        joined timestamp: ["2027-03-04T00:00:00Z","2027-11-23T00:00:00Z","2026-01-15T00:00:00Z"]
        zip string: ["01234","75001","00420"]
    "#]],
    );
}

#[test]
fn however_it_was_saved_the_table_is_the_same() {
    let rows = [
        ["id", "city", "price", "count", "active", "joined", "zip"],
        [
            "9007199254740993",
            "Köln",
            "1234.5",
            "12000",
            "true",
            "2027-03-04",
            "01234",
        ],
        [
            "2",
            "\"Paris, TX\"",
            "",
            "7",
            "false",
            "2027-11-23",
            "75001",
        ],
        [
            "3",
            "\"two\nlines\"",
            "-0.25",
            "1500",
            "",
            "2026-01-15",
            "00420",
        ],
    ];
    let joined = |delimiter: &str, end: &str| rows.map(|row| row.join(delimiter) + end).concat();
    let replaced = |text: &str, pairs: &[(&str, &str)]| {
        pairs
            .iter()
            .fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
    };
    let utf16 = |bytes: fn(u16) -> [u8; 2], text: &str| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    let dates = |a, b, c| {
        replaced(
            CLEAN,
            &[("2027-03-04", a), ("2027-11-23", b), ("2026-01-15", c)],
        )
    };
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(CLEAN.as_bytes()).unwrap();

    let texts = [
        joined(";", "\r\n"),
        joined("\t", "\r"),
        joined("|", "\n\n"),
        joined(" , ", " \n"),
        joined(",", ",,\n") + ",,,,,,,,\n   \n\x1a",
        rows.map(|row| {
            row.map(|cell| format!("\"{}\"", cell.trim_matches('"')))
                .join(",")
                + "\n"
        })
        .concat(),
        CLEAN.trim_end().to_owned(),
        format!("```csv\n{CLEAN}```\n"),
        CLEAN.replace('ö', "o\u{308}").replace(", TX", ",\u{a0}TX"),
        format!("\u{feff}{CLEAN}"),
        format!("sep=;\n{}", joined(";", "\n")),
        format!("Sales, by city\n\n{CLEAN}"),
        format!("Report,,,,,,\nExported:,2027-01-01,,,,,\n,,,,,,\n{CLEAN}"),
        format!("# made by a script, v2, with no warranty, at all\n{CLEAN}"),
        replaced(
            &joined(";", "\n"),
            &[
                ("1234.5", "1.234,5"),
                ("12000", "12.000"),
                ("1500", "1.500"),
                ("-0.25", "-0,25"),
            ],
        ),
        replaced(
            &joined(";", "\n"),
            &[
                ("1234.5", "1\u{a0}234,5"),
                ("12000", "12 000"),
                ("-0.25", "\u{2212}0,25"),
            ],
        ),
        replaced(CLEAN, &[("1234.5", "\"1,234.5\""), ("12000", "\"12,000\"")]),
        replaced(
            CLEAN,
            &[
                (",,7", ",N/A,7"),
                ("1500,,", "1500,NULL,"),
                ("true", "Yes"),
                ("false", "NO"),
            ],
        ),
        dates("04/03/2027", "23/11/2027", "15/01/2026"),
        dates("3/4/2027", "11/23/2027", "1/15/2026"),
        dates("4.3.2027", "23 Nov 2027", "2026-01-15 00:00:00"),
    ];
    let binaries = [
        utf16(
            u16::to_le_bytes,
            &format!("\u{feff}{}", joined("\t", "\r\n")),
        ),
        utf16(u16::to_be_bytes, &format!("\u{feff}{CLEAN}")),
        gzip.finish().unwrap(),
        zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(),
    ];
    let world = World::new();
    let table = |bytes: &[u8]| {
        world
            .read(&[world.file("a.data", bytes)], &ReadOptions::default())
            .map(|reading| show(&reading.table))
    };
    for variant in texts.map(String::into_bytes).iter().chain(&binaries) {
        assert_eq!(
            table(variant),
            table(CLEAN.as_bytes()),
            "{}",
            String::from_utf8_lossy(variant)
        );
    }
}

#[test]
fn guesses_are_stated() {
    check(
        "Prices\n\nitem;price;sold;land\ncafé;1,5;31/01/2027;NA\n;;;\ntea;1.002,25;01/02/2027;Peru\n",
        expect![[r#"
            item string: ["café","tea"]
            price float: [1.5,1002.25]
            sold timestamp: ["2027-01-31T00:00:00Z","2027-02-01T00:00:00Z"]
            land string: [null,"Peru"]
            note: a.csv: the delimiter is `;`
            note: a.csv, line 3: the table starts here, and what is above was passed over; set `skip_lines` if that is wrong
            note: numbers have a decimal comma
            note: dates start with the day
            note: a.csv, line 6: in column `price`, `1.002,25` has a thousands separator; set `decimal` if not
            note: `NA` is null in text column `land`; set `usual_nulls: false` to keep it
            note: passed over blank rows: 1
        "#]],
    );
}

#[test]
fn what_is_ambiguous_is_refused_with_the_option_that_settles_it() {
    check(
        "a,when\n1,01/01/2027\n2,03/04/2027\n",
        expect![[r#"
        error: a.csv, line 3: in column `when`, `03/04/2027` could start with the day or the month; set `dates: day_first` or `dates: month_first`
    "#]],
    );
    check_with(
        "a,when\n2,03/04/2027\n",
        ReadOptions {
            date_order: Some(DateOrder::Day),
            ..Default::default()
        },
        expect![[r#"
        a int: [2]
        when timestamp: ["2027-04-03T00:00:00Z"]
    "#]],
    );
    check(
        "a;b\nx;7\ny;1.234\n",
        expect![[r#"
        error: a.csv, line 3: in column `b`, `1.234` could have decimals or thousands; set `decimal: "."` or `decimal: ","`
    "#]],
    );
    check_with(
        "a;b\ny;1.234\n",
        ReadOptions {
            decimal_comma: Some(true),
            ..Default::default()
        },
        expect![[r#"
        a string: ["y"]
        b int: [1234]
        note: a.csv: the delimiter is `;`
        note: a.csv, line 2: in column `b`, `1.234` has a thousands separator; set `decimal` if not
    "#]],
    );
    check(
        "a,b,a\n1,2,3\n",
        expect![[r#"
        error: a.csv, line 1: two columns are named `a`; rename one, or give `names` with `skip_lines` (without it if the file has no header)
    "#]],
    );
    let renamed = ReadOptions {
        names: names("a b c"),
        skip_lines: Some(1),
        ..Default::default()
    };
    check_with(
        "a,b,a\n1,2,3\n",
        renamed,
        expect![[r#"
        a int: [1]
        b int: [2]
        c int: [3]
    "#]],
    );
}

#[test]
fn a_ragged_row_is_never_dropped_in_silence() {
    let text = "a,b,c\n1,\"x\ny\",3\n4,z\n5,w,6\n";
    check(
        text,
        expect![[r#"
        error: a.csv, line 4: the row has only 2 of the 3 cells of the header; the file may be cut short, or set `ragged: pad` or `ragged: skip`
    "#]],
    );
    check_with(
        text,
        ReadOptions {
            ragged: Ragged::Pad,
            ..Default::default()
        },
        expect![[r#"
        a int: [1,4,5]
        b string: ["x\ny","z","w"]
        c int: [3,null,6]
    "#]],
    );
    check_with(
        text,
        ReadOptions {
            ragged: Ragged::Skip,
            ..Default::default()
        },
        expect![[r#"
        a int: [1,5]
        b string: ["x\ny","w"]
        c int: [3,6]
        warning: a.csv, line 4: skipped a ragged row (1 in all)
    "#]],
    );
    check(
        "a,b\n1,2\n3,4,5\n6,7\n",
        expect![[r#"
        error: a.csv, line 3: the row has 3 cells, but the header has 2; quote the cells that hold `,`, or set `delimiter` or `ragged: skip`
    "#]],
    );
}

#[test]
fn quotes() {
    check(
        "a,b\n5\" pipe,\"say \"\"hi\"\"\"\n\"Weird Al\" Y,\" kept \"\n",
        expect![[r#"
        a string: ["5\" pipe","\"Weird Al\" Y"]
        b string: ["say \"hi\""," kept "]
    "#]],
    );
    check(
        "a,b\n1,2\n3,\"cut sho",
        expect![[r#"
        error: a.csv, line 3: a quote is never closed; the file may be cut short, or set `quotes: false` if they are plain text
    "#]],
    );
    check(
        "a,b\n1,\"x,\"y\",z\"\n",
        expect![[r#"
        error: a.csv, line 2: a quoted cell goes on after its closing quote; double the quotes inside it, or set `quotes: false`
    "#]],
    );
    check_with(
        "a\tb\n1\t\"x\n2\ty\n",
        ReadOptions {
            quotes: Some(false),
            ..Default::default()
        },
        expect![[r#"
        a int: [1,2]
        b string: ["\"x","y"]
        note: a.csv: the delimiter is `\t`
    "#]],
    );
}

#[test]
fn names_stand_for_a_header() {
    let options = ReadOptions {
        names: names("age job pay"),
        nulls: vec!["?".to_owned()],
        ..Default::default()
    };
    check_with(
        "|1x3 Cross validator\n39, State-gov, <=50K\n50, ?, >50K\n\n",
        options.clone(),
        expect![[r#"
        age int: [39,50]
        job string: ["State-gov",null]
        pay string: ["<=50K",">50K"]
        note: a.csv, line 2: the table starts here, and what is above was passed over; set `skip_lines` if that is wrong
        note: passed over blank rows: 1
    "#]],
    );
    check_with(
        "Age,Job,Pay\n39,a,b\n",
        options.clone(),
        expect![[r#"
        age int: [39]
        job string: ["a"]
        pay string: ["b"]
        note: a.csv, line 1: passed over a header that repeats `names`
    "#]],
    );
    check_with(
        "39,a\n",
        options,
        expect![[r#"
        error: a.csv, line 1: the row has only 2 of the 3 cells of `names`; the file may be cut short, or set `ragged: pad` or `ragged: skip`
    "#]],
    );
}

#[test]
fn options_name_columns_loosely_but_must_name_one() {
    let types = vec![
        ("*".to_owned(), DataType::Text),
        ("n".to_owned(), DataType::Int),
    ];
    let options = ReadOptions {
        label: Some("is paid".to_owned()),
        drop: vec!["tmp*".to_owned()],
        types,
        ..Default::default()
    };
    check_with(
        "Is_Paid,tmp1,n,code\nyes,1,007,1.50\n",
        options.clone(),
        expect![[r#"
        Is_Paid string: ["yes"]
        n int: [7]
        code string: ["1.50"]
    "#]],
    );
    check_with(
        "Is_Paid,tmp1,n\nyes,1,2\nno,1,2.5\n",
        options.clone(),
        expect![[r#"
        error: a.csv, line 3: in column `n`, `2.5` is not a whole number; add it to `nulls` if it means missing
    "#]],
    );
    check_with(
        "is paid?,tmp1,n\nyes,1,2\n",
        options,
        expect![[r#"
        error: a.csv: there is no column `is paid`; did you mean `is paid?`?
    "#]],
    );
    check_with(
        "a,y\nyes,no\n",
        ReadOptions {
            label: Some("y".to_owned()),
            ..Default::default()
        },
        expect![[r#"
        a bool: [true]
        y string: ["no"]
    "#]],
    );
}

#[test]
fn parts_may_differ_in_dialect_and_order_and_give_the_same_bytes_as_one_file() {
    let rows = |range: std::ops::Range<usize>, row: fn(usize) -> String| {
        range.map(row).collect::<String>()
    };
    let world = World::new();
    let whole = world.file(
        "all.csv",
        "n,t\n".to_owned() + &rows(0..2 * BLOCK_ROWS + 3, |n| format!("{n},t{}\n", n % 7)),
    );
    let parts = [
        world.file(
            "1.csv",
            "n,t\n".to_owned() + &rows(0..100, |n| format!("{n},t{}\n", n % 7)),
        ),
        world.file("2.csv", ""),
        world.file("_SUCCESS", "{}"),
        world.file(
            "3.csv",
            "T;n\n".to_owned() + &rows(100..2 * BLOCK_ROWS + 3, |n| format!("t{};{n}\r\n", n % 7)),
        ),
    ];
    let digest = |threads, files: &[_]| {
        with_threads(threads, || {
            world
                .read(files, &ReadOptions::default())
                .unwrap()
                .table
                .artifact()
        })
    };
    assert_eq!(digest(3, &parts), digest(1, &[whole]));
    expect![[r#"
        error: 4.csv: it has a column `u` that the first file lacks; add that to `drop` to go without it
    "#]]
    .assert_eq(
        &world.show(&[parts[0].clone(), world.file("4.csv", "n,t,u\n1,a,b\n")], &ReadOptions::default()),
    );
}

#[test]
fn what_is_not_a_table_is_called_by_its_name() {
    check(
        "",
        expect![[r#"
        error: a.csv: it is empty
    "#]],
    );
    check(
        "a,b\n",
        expect![[r#"
        a float: []
        b float: []
        warning: a.csv has no rows
    "#]],
    );
    check(
        (0..=255).collect::<Vec<u8>>(),
        expect![[r#"
            error: a.csv: it is not text, Parquet or Arrow; if it is UTF-16, set `encoding`
        "#]],
    );
    let packed = zstd::encode_all(CLEAN.as_bytes(), 1).unwrap();
    check(
        &packed[..packed.len() - 9],
        expect![[r#"
        error: a.csv: it is cut short; copy or download it again
    "#]],
    );
}

#[test]
fn a_long_packed_file_that_is_cut_short_says_so_on_any_number_of_threads() {
    let rows: String = (0..3 * BLOCK_ROWS)
        .map(|row| format!("{row},{}\n", "x".repeat(200)))
        .collect();
    let packed = zstd::encode_all(format!("n,t\n{rows}").as_bytes(), 1).unwrap();
    let world = World::new();
    let files = [world.file("a.csv", &packed[..packed.len() * 3 / 4])];
    for threads in [1, 4] {
        let shown = with_threads(threads, || world.show(&files, &ReadOptions::default()));
        assert_eq!(
            shown,
            "error: a.csv: it is cut short; copy or download it again\n"
        );
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    check(
        format!("a,b\n1,{}\n", "x".repeat(limits::ROW_BYTES)),
        expect![[r#"
        error: a.csv, line 2: the row is longer than 16 MiB, which is the limit
    "#]],
    );
    check(
        "c,".repeat(limits::COLUMNS + 1),
        expect![[r#"
        error: a.csv: it has more than 20000 columns, which is the limit
    "#]],
    );
}

#[test]
fn a_compression_bomb_is_refused() {
    let frame = zstd::encode_all(&vec![b' '; 8 << 20][..], 1).unwrap();
    let world = World::new();
    let bomb = world.file(
        "a.parquet.zst",
        [
            zstd::encode_all(&b"PAR1\x15"[..], 1).unwrap(),
            frame.repeat(1000),
        ]
        .concat(),
    );
    expect![[r#"
        error: a.parquet.zst: it unpacks to over 500 times its size; if that is right, unpack it first
    "#]]
    .assert_eq(&world.show(&[bomb], &ReadOptions::default()));
}

#[test]
fn drop_may_name_a_column_of_any_part() {
    let world = World::new();
    let parts = [
        world.file("1.csv", "n\n1\n"),
        world.file("2.csv", "n,Extra\n2,x\n"),
    ];
    let without = |name: &str| {
        world.show(
            &parts,
            &ReadOptions {
                drop: vec![name.to_owned()],
                ..Default::default()
            },
        )
    };
    assert_eq!(without("extra"), "n int: [1,2]\n");
    assert!(without("other").contains("there is no column `other`"));
}

#[test]
fn a_wide_row_is_not_the_header() {
    check(
        "text,label\nhello,spam\nbye,ham\nhi, there,ham\nok,spam\nfine,ham\n",
        expect![[r#"
        error: a.csv, line 4: the row has 3 cells, but the header has 2; quote the cells that hold `,`, or set `delimiter` or `ragged: skip`
    "#]],
    );
    let world = World::new();
    let show = |text: &str| world.show(&[world.file("a.csv", text)], &ReadOptions::default());
    let noted = show("name,city,,,\nAnn,Paris,,,\nBob,Rome,call,back,soon\nCy,Oslo,,,\n");
    assert!(
        noted.starts_with(r#"name string: ["Ann","Bob","Cy"]"#),
        "{noted}"
    );
    for titles in ["Staff,,,\n", "Staff,all\n", "Staff,all,,\n,,,\n"] {
        let sparse = show(&format!("{titles}name,city,job,note\nAnn,,,\nBob,Rome,,\n"));
        assert!(
            sparse.starts_with(r#"name string: ["Ann","Bob"]"#),
            "{sparse}"
        );
    }
}

#[test]
fn text_is_as_its_mark_says_else_as_encoding_does_else_utf8() {
    let text = "n,city\n1,Oslo\n2,Москва\n";
    let cyrillic = encoding_rs::WINDOWS_1251.encode(text).0;
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let read = |bytes: &[u8], encoding: Option<&str>| {
        let options = ReadOptions {
            encoding: encoding.map(str::to_owned),
            ..Default::default()
        };
        read_files(&[("a.csv", bytes)], &options)
    };
    assert_eq!(read(&cyrillic, Some("windows-1251")), read_text(text));
    assert_eq!(read(&utf16, Some("utf-16le")), read_text(text));
    assert_eq!(
        read(format!("\u{feff}{text}").as_bytes(), Some("windows-1251")),
        read_text(text)
    );
    let refusals = [
        read(&cyrillic, None),
        read(&cyrillic, Some("utf-8")),
        read(b"caf\xe9,n\na,1\n", None),
        read(b"n,t\n1,a\n2,\x81\n", Some("shift_jis")),
        read(&utf16, None),
        read_files(
            &[("a.jsonl", b"{\"t\": \"a\"}\n{\"t\": \"\xe9\"}\n")],
            &ReadOptions::default(),
        ),
    ];
    expect![[r#"
        error: a.csv, line 3: this is not valid UTF-8; set `encoding` to the file's, such as windows-1252, windows-1251, shift_jis or utf-16le
        error: a.csv, line 3: this is not valid utf-8; set `encoding` to the file's, such as windows-1252, windows-1251, shift_jis or utf-16le
        error: a.csv, line 1: this is not valid UTF-8; set `encoding` to the file's, such as windows-1252, windows-1251, shift_jis or utf-16le
        error: a.csv, line 3: this is not valid shift_jis; set `encoding` to the file's, such as windows-1252, windows-1251, shift_jis or utf-16le
        error: a.csv: it is not text, Parquet or Arrow; if it is UTF-16, set `encoding`
        error: a.jsonl, line 2: this is not valid UTF-8; set `encoding` to the file's, such as windows-1252, windows-1251, shift_jis or utf-16le
    "#]].assert_eq(&refusals.concat());
}
