"""LightGBM behind FastAPI, for uvicorn. `MODEL` names its file. A request's `rows` are encoded, as lists of numbers."""

from __future__ import annotations

import os

import lightgbm
import numpy as np
import orjson
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

booster = lightgbm.Booster(model_file=os.environ["MODEL"])
app = FastAPI(openapi_url=None)


@app.post("/fastest")
async def fastest(request: Request) -> Response:
    """On the event loop, with no validation, and with orjson both ways."""
    rows = np.array(orjson.loads(await request.body())["rows"], dtype=np.float32)
    answer = {"predictions": booster.predict(rows, num_threads=1)}
    return Response(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


class Rows(BaseModel):
    rows: list[list[float | None]]


@app.post("/usual")
def usual(body: Rows) -> dict[str, object]:
    """As FastAPI's tutorial would have it."""
    rows = np.array(body.rows, dtype=np.float32)
    return {"predictions": np.asarray(booster.predict(rows, num_threads=1)).tolist()}
