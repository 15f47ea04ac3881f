# A Python script as a step. It needs pyarrow; pick the interpreter with -p python=PATH.
name: flights-python
params: {python: python3}
steps:
  raw: {uses: read, with: {path: ../flights/flights.csv.gz, label: late, drop: [flight, tailnum, conditions]}}

  # With `cache: true`, the script runs again only when it or its input changes.
  derived:
    uses: exec
    in: raw
    cache: true
    with: {command: ["${python}", timetable.py], inputs: [timetable.py]}

  # What a command makes counts as raw rows, so rows to be scored must go through the script too.
  split: {uses: split, in: derived, with: {fraction: 0.2, group: date}}
  train: {uses: gbdt, in: split, with: {objective: binary}}
  report: {uses: evaluate, in: {model: train, data: split}}
