# A PyTorch network, trained by a gang. It needs torch and pyarrow; pick the interpreter with -p python=PATH.
name: flights-pytorch
params: {python: python3, epochs: 10}
steps:
  raw: {uses: read, with: {path: ../flights/flights.csv.gz, label: late}}
  split: {uses: split, in: raw, with: {fraction: 0.2, group: date}}
  imputed: {uses: impute, in: split, with: {columns: [temp, wind_speed, pressure], strategy: median}}
  encoded: {uses: target_encode, in: imputed, with: {columns: [carrier, origin, dest]}}

  # The script starts once for each rank, with the variables that torchrun would set.
  train:
    uses: exec
    in: encoded
    workers: 2
    min_workers: 1
    resources: {cpu: 1}
    retries: 2
    with: {command: ["${python}", train.py, "${epochs}"], inputs: [train.py]}
