# The reference job's model, published for the predict route.
name: churn-publish
params: {data: churn.parquet}
steps:
  raw: {uses: read, with: {path: $data, label: label}}
  split: {uses: split, in: raw, with: {valid: is_validation}}
  imputed: {uses: impute, in: split, with: {columns: ["num_*"], strategy: mean}}
  encoded: {uses: target_encode, in: imputed, with: {columns: ["cat_*"]}}
  features: {uses: count_vectorize, in: encoded, with: {columns: ["tags_*"], top: 100}}
  train: {uses: gbdt, in: features, with: {objective: binary, num_iterations: 100, num_leaves: 31}}
  publish: {uses: register, in: train, with: {name: churn, alias: production}}
  # It waits so that it has the machine to itself.
  scores: {uses: predict, in: {model: train, data: split}, after: [publish], cache: false}
