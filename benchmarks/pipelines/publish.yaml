name: publish
params: {model: model.millrace, name: model}
steps:
  model: {uses: read_model, with: {path: $model}}
  publish: {uses: register, in: model, with: {name: $name, alias: production}}
