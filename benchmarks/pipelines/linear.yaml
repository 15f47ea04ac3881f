name: linear
params: {data: table.libsvm}
steps:
  raw: {uses: read, with: {path: $data}}
  split: {uses: split, in: raw, with: {every: 5}}
  train: {uses: linear, in: split, with: {objective: binary, l2: 10.0}}
