# Tune a model, and publish it only if it is good and no worse than the one in production.
name: flights-release
params: {data: ../flights/flights.csv.gz, min_auc: 0.85, rounds: 300}
steps:
  # An id is no feature: it is copied into the scores, to say whose they are.
  raw: {uses: read, with: {path: $data, label: late, id: [flight], drop: [conditions]}}
  split: {uses: split, in: raw, with: {fraction: 0.15, test: 0.15, group: date}}
  encoded: {uses: target_encode, in: split, with: {columns: [tailnum]}}
  features: {uses: date_parts, in: encoded, with: {columns: [date], parts: [month, weekday]}}

  # Four trials. They share the features above, which are computed once.
  train:
    uses: gbdt
    in: features
    with: {objective: binary, num_iterations: $rounds, early_stopping_rounds: 20}
    sweep: {learning_rate: [0.05, 0.1], num_leaves: [15, 63]}

  # The validation rows choose the trial, so only the test rows can judge it fairly.
  best: {uses: pick_best, in: train, with: {maximize: auc}}
  report: {uses: evaluate, in: {model: best, data: split}}

  gate: {uses: gate, in: report, with: {min: {auc: $min_auc}, baseline: flights@production, max_drop: 0.002}}
  publish: {uses: register, in: gate, with: {name: flights, alias: production}}
