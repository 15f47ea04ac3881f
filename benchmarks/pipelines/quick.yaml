name: quick
params: {data: table.parquet, objective: binary}
steps:
  raw: {uses: read, with: {path: $data, label: label}}
  train: {uses: auto, in: raw, with: {effort: quick, objective: $objective}}
