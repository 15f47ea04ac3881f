"""Writes one table as CSV, and as workbooks by four different programs."""

import csv
from datetime import datetime, time, timedelta

import openpyxl
import pandas as pd
import xlsxwriter
import xlwt

HEADER = ["id", "city", "code", "price", "units", "paid", "day", "note"]
CITIES = ["Köln", "Oslo, NO", 'the "old" town', "two\nlines"]
ROWS = [
    [
        f"r{row}",
        CITIES[row % 4],
        f"0{row % 5}1",
        1.125 + row % 7 / 4,
        row % 9 + 1,
        row % 3 == 0,
        datetime(2027, 3, 4) + timedelta(days=row % 8, hours=row % 2 * 13),
        None if row % 6 else "late",
    ]
    for row in range(60)
]


def with_openpyxl(name, sheets, hidden=()):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(name)


def with_xlsxwriter(name, top=0, left=0, title=None, **options):
    with xlsxwriter.Workbook(name, {"default_date_format": "dd/mm/yy", **options}) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([HEADER, *ROWS], top):
            sheet.write_row(row, left, cells)
        if title:
            sheet.merge_range(0, left, 0, left + 3, title)
            total = sum(row[4] for row in ROWS)
            sheet.write(top + 61, left, "Total")
            sheet.write_formula(top + 61, left + 4, "=SUM(F4:F63)", None, total)


def with_xlwt(name):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sales")
    date = xlwt.easyxf(num_format_str="M/D/YY")
    for row, cells in enumerate([HEADER, *ROWS]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, *[date] * isinstance(cell, datetime))
    book.save(name)


with open("clean.csv", "w", newline="", encoding="utf-8") as file:
    csv.writer(file).writerows([HEADER, *ROWS])

with_openpyxl("openpyxl.xlsx", {"Sales": [HEADER, *ROWS], "Lists": [["x"]]}, hidden=["Lists"])
with_xlsxwriter("xlsxwriter.xlsx")
with_xlsxwriter("mac.xlsx", date_1904=True)
with_xlsxwriter("titled.xlsx", top=2, left=1, title="Sales in March")
with_xlwt("xlwt.xls")
pd.DataFrame(ROWS, columns=HEADER).to_excel("odfpy.ods", index=False)
with_openpyxl("part-1.xlsx", {"Sales": [HEADER, *ROWS[:25]]})
with_openpyxl("part-2.xlsx", {"Sales": [row[::-1] for row in [HEADER, *ROWS[25:]]]})
with_openpyxl("several.xlsx", {"Notes": [["read me"]], "Sales 2027": [HEADER, *ROWS]})

with_openpyxl("formula.xlsx", {"Sales": [["a", "b"], [1, 2], [3, "=A3*2"]]})
with_openpyxl("typo.xlsx", {"Sales": [[], ["a", "b"], *[[n, n] for n in range(40)], [1, "about 3"]]})
with_openpyxl(
    "cells.xlsx",
    {
        "Sales": [
            ["typed", "real", "broken", "at", "took"],
            ["1,5", 1.234, 2, time(1, 30), timedelta(hours=25)],
            ["2,25", 2.345, "#DIV/0!", time(0, 0, 5), timedelta(minutes=1)],
        ]
    },
)
grouped = pd.DataFrame({"shop": ["a", "a", "b", "b"], "year": [1, 2, 1, 2], "units": [5, 6, 7, 9]})
grouped.set_index(["shop", "year"]).to_excel("merged.xlsx", engine="openpyxl")
