-- For wrk. Its arguments are a file with a body on each line, and the mean pause in milliseconds.

local requests, turn, pause = {}, 0, 0

function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body)
  end
  pause = tonumber(arguments[2])
  if pause == 0 then delay = nil end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function delay()
  return math.random(0, 2 * pause)
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('\n{"rate": %f, "median": %f, "p99": %f, "errors": %d}\n',
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e6, latency:percentile(99) / 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
