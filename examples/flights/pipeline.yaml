# Will a flight that is leaving New York arrive more than 15 minutes late?
name: flights
params: {data: flights.csv.gz, num_leaves: 31}
steps:
  raw: {uses: read, with: {path: $data, label: late}}

  # A day's flights share their weather, so whole days are held out: some to stop training, some to judge it.
  split: {uses: split, in: raw, with: {fraction: 0.15, test: 0.15, group: date}}

  # These four run as WebAssembly, and learn from training rows only.
  imputed: {uses: impute, in: split, with: {columns: [temp, wind_speed, pressure], strategy: median}}
  encoded: {uses: target_encode, in: imputed, with: {columns: [flight, tailnum]}}
  tagged: {uses: count_vectorize, in: encoded, with: {columns: [conditions]}}
  features: {uses: date_parts, in: tagged, with: {columns: [date], parts: [month, weekday]}}

  # carrier, origin and dest have few levels, so the trainer takes them as they are.
  train:
    uses: gbdt
    in: features
    with:
      objective: binary
      num_iterations: 500
      learning_rate: 0.05
      num_leaves: $num_leaves
      early_stopping_rounds: 20

  # The model holds its encoders, so it is given raw rows.
  report: {uses: evaluate, in: {model: train, data: split}}
