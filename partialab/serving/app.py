"""The routes: a batched ``/predict``, ``/health``, and Label Studio's ML backend protocol."""

import asyncio
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, Field

from partialab import __version__
from partialab.errors import UsageError
from partialab.formats.native.serialiser import predicted_json
from partialab.labels.predictions import Prediction
from partialab.labels.schema import Schema
from partialab.serving.guard import MAX_BYTES, Guard
from partialab.serving.label_config import LabelConfig
from partialab.serving.service import Answer, BusyError, Service

MAX_TEXTS = 1000
MAX_CHARACTERS = 200_000
_LIMITS = f"{MAX_TEXTS:,} texts, {MAX_CHARACTERS:,} characters of text and {MAX_BYTES:,} bytes"
_EXAMPLE = {"texts": ["The soup was great, but the staff were rude."], "threshold": 0.5}


class Task(BaseModel):
    data: dict[str, Any]


class Query(BaseModel):
    texts: list[str] | None = Field(None, description="Documents or sentences.")
    threshold: float | None = Field(None, ge=0, le=1, description="The lowest score to return.")
    tasks: list[Task] | None = Field(None, description="What Label Studio sends instead of texts.")
    label_config: str = Field("", description="The config of those tasks' project.")


class Span(BaseModel):
    start: int = Field(description="Offsets count Unicode code points, and the end is exclusive.")
    end: int
    text: str
    label: str | dict[str, str] | None
    score: float = Field(description="The probability that the span is exactly right.")


class Tagged(BaseModel):
    text: str
    spans: list[Span]
    predicted: bool = Field(description="Always true, so that `import` never takes it for a label.")


class Reply(BaseModel):
    predictions: list[Tagged]
    model_version: str


class Setup(BaseModel):
    config: str = Field(alias="schema")


def create_app(service: Service, key: str, threshold: float) -> FastAPI:
    """The application. ``threshold`` applies unless a request gives its own."""
    about = f"Finds and types spans in text. A request may have {_LIMITS}."
    app: FastAPI = FastAPIOffline(
        title="partialab",
        version=__version__,
        description=about,
        redoc_url=None,
    )
    app.add_middleware(Guard, key=key)
    # The guard checks the key. This only gives the API's page a field for it.
    keyed = [Security(HTTPBearer(auto_error=False))] if key else []

    async def tag(texts: Sequence[str]) -> Answer:
        if len(texts) > MAX_TEXTS or sum(map(len, texts)) > MAX_CHARACTERS:
            raise HTTPException(413, f"A request may have {_LIMITS}. Send less at a time.")
        try:
            "".join(texts).encode()
            return await asyncio.wrap_future(service.submit(texts))
        except UnicodeEncodeError:
            raise UsageError(
                "A text has half of a surrogate pair, which is no character."
            ) from None
        except BusyError:
            detail = "Too many requests are waiting. Try again."
            raise HTTPException(503, detail, {"Retry-After": "1"}) from None

    @app.post("/predict", response_model=Reply, dependencies=keyed)
    async def predict(query: Annotated[Query, Body(examples=[_EXAMPLE])]) -> JSONResponse:
        """Tag `texts`, in their order. For Label Studio's `tasks`, the reply is `results`."""
        least = threshold if query.threshold is None else query.threshold
        if query.tasks is not None:
            config = LabelConfig.of(query.label_config, service.current.tagger.schema)
            model, found = await tag([config.text_in(task.data) for task in query.tasks])
            results = [_suggestion(config, each.above(least), model.version) for each in found]
            return JSONResponse({"results": results})
        if query.texts is None:
            raise UsageError('The request has no "texts". Send {"texts": ["Some text."]}.')
        model, found = await tag(query.texts)
        tagged = [_tagged(each.above(least), model.tagger.schema) for each in found]
        return JSONResponse({"predictions": tagged, "model_version": model.version})

    @app.get("/health")
    async def health() -> dict[str, str]:
        """It needs no key. The version changes when a new model is picked up."""
        return {"status": "UP", "model_version": service.current.version}

    @app.post("/setup", dependencies=keyed, tags=["Label Studio"])
    async def setup(project: Setup) -> dict[str, str]:
        """Check that the model fits a project's label config."""
        LabelConfig.of(project.config, service.current.tagger.schema)
        return await health()

    @app.post("/webhook", tags=["Label Studio"])
    async def webhook() -> dict[str, str]:
        """Label Studio reports each answer here. It is ignored: the server does not train."""
        return {"status": "ignored"}

    @app.exception_handler(UsageError)
    async def refuse(request: Request, error: UsageError) -> JSONResponse:
        if request.url.path == "/setup":  # Label Studio shows only the status
            service.progress.warn(f"A Label Studio project cannot be served. {error}")
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    async def explain(request: Request, error: RequestValidationError) -> JSONResponse:
        """The usual reply repeats the input, which may be large or hold what JSON cannot."""
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        advice = 'Send JSON such as {"texts": ["Some text."]}, as application/json.'
        return JSONResponse({"detail": f"{place}: {first['msg']}. {advice}"}, 422)

    return app


def _tagged(prediction: Prediction, schema: Schema) -> dict[str, Any]:
    spans = [predicted_json(span, prediction.text, schema) for span in prediction.spans]
    return {"text": prediction.text, "spans": spans, "predicted": True}


def _suggestion(config: LabelConfig, prediction: Prediction, version: str) -> dict[str, Any]:
    """Label Studio can show the tasks with the lowest ``score`` first."""
    score = fmean([span.score or 0 for span in prediction.spans] or [1])
    return {"result": config.result(prediction), "score": score, "model_version": version}
