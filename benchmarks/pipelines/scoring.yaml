name: scoring
params: {data: table.parquet, model: model.millrace}
steps:
  rows: {uses: read, with: {path: $data}}
  model: {uses: read_model, with: {path: $model}}
  scores: {uses: predict, in: {model: model, data: rows}}
