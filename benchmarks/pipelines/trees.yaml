name: trees
params: {data: table.parquet, objective: binary, rounds: 100}
steps:
  raw: {uses: read, with: {path: $data, label: label}}
  split: {uses: split, in: raw, with: {every: 5}}
  train: {uses: gbdt, in: split, with: {objective: $objective, num_iterations: $rounds}}
  scores: {uses: predict, in: {model: train, data: raw}}
