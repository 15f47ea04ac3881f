-- A script for wrk. It posts each line of a file in turn, or with no file only gets the URL, and prints one JSON line.
-- Arguments: [BODIES]

local requests = {}
local sent = 0

function init(args)
  if not args[1] then
    requests[1] = wrk.format()
    return
  end
  wrk.headers["Content-Type"] = "application/json"
  for body in io.lines(args[1]) do
    table.insert(requests, wrk.format("POST", nil, nil, body))
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"seconds": %f, "answered": %d, "refused": %d, "broken": %d, "median_us": %d, "p99_us": %d}',
    summary.duration / 1e6, summary.requests, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout,
    latency:percentile(50), latency:percentile(99)))
end
