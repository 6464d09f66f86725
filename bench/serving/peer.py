"""An exported model under ONNX Runtime behind FastAPI, with hotrow's /predict.

It is as quick as that stack gets: uvloop, httptools and orjson, with no validation and no log.
"""

import socket
import sys
from typing import Any

import numpy as np
import onnxruntime
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response

# NumPy's type and the missing value, by ONNX's type.
TYPES: dict[str, tuple[type, object]] = {
    "tensor(double)": (np.float64, np.nan),
    "tensor(int64)": (np.int64, -(2**63)),
    "tensor(string)": (object, ""),
}


def main() -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(sys.argv[1], options)
    inputs = [(each.name, *TYPES[each.type]) for each in session.get_inputs()]
    label = session.get_outputs()[0].name

    async def predict(request: Request) -> Response:
        body = orjson.loads(await request.body())
        context, rows = body.get("context", {}), body["rows"]
        feed: dict[str, Any] = {}
        for name, kind, missing in inputs:
            if name in context:
                feed[name] = np.full(
                    len(rows), missing if context[name] is None else context[name], kind
                )
            else:
                feed[name] = np.array(
                    [missing if row[name] is None else row[name] for row in rows], kind
                )
        scores = {"scores": {label: session.run([label], feed)[0]}}
        text = orjson.dumps(scores, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(text, media_type="application/json")

    app = FastAPI()
    app.post("/predict")(predict)
    listener = socket.socket(proto=socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen(1024)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(app, loop="uvloop", http="httptools", log_level="warning")
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
