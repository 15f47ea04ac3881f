# Late flights, with one encoder written in Rust and one in Python. Build them first:
#   millrace plugin build examples/plugins/rust
#   millrace plugin build examples/plugins/python
name: flights-with-plugins
steps:
  raw: {uses: read, with: {path: ../flights/flights.csv.gz, label: late, drop: [conditions]}}
  split: {uses: split, in: raw, with: {fraction: 0.2, group: date}}
  counted: {uses: ./rust/frequency.wasm, in: split, with: {columns: [tailnum, flight], min_rows: 3}}
  weighed: {uses: ./python/evidence.wasm, in: counted, with: {columns: [carrier, dest]}}
  train: {uses: gbdt, in: weighed, with: {objective: binary}}
  report: {uses: evaluate, in: {model: train, data: split}}
