"""What MLflow calls to load a model from `millrace export --to NAME.mlflow`."""

from collections.abc import Mapping
from typing import Any

import millrace


class _Function:
    """A model with the interface of MLflow's `pyfunc`."""

    def __init__(self, path: str, allow_code: bool) -> None:
        self._model = millrace.load(path, allow_code=allow_code)

    def predict(self, model_input: Any) -> Any:
        """Scores a pandas frame of raw rows."""
        return self._model.predict(model_input)

    def get_raw_model(self) -> Any:
        """The model as `millrace.load` gives it."""
        return self._model


def _load_pyfunc(path: str, model_config: Mapping[str, object]) -> _Function:
    """Leave to run code comes from `load_model(..., model_config={"allow_code": True})`."""
    return _Function(path, allow_code=model_config.get("allow_code") is True)
