# Score each night's flights with whichever model is in production.
name: flights-nightly
params: {data: ../flights/flights.csv.gz, model: flights@production, out: scores}
schedule: {cron: "0 3 * * *", timezone: America/New_York, overlap: queue, catchup: latest}
defaults: {retries: {count: 2, delay: 1m}, timeout: 30m}
steps:
  model: {uses: load_model, with: {ref: $model}}

  # The rows are read with the types that the model was trained on. The label may be absent.
  rows: {uses: read, in: {schema: model}, with: {path: $data}}
  scores: {uses: predict, in: {model: model, data: rows}}
  out: {uses: write, in: scores, with: {path: "$out/$scheduled_for.parquet"}}
