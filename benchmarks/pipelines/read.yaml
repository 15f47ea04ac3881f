name: read
params: {data: table.csv}
steps:
  raw: {uses: read, with: {path: $data}}
