"""The protocol of the peers: requests are lines of JSON, and arrays are raw files."""

import json
import sys
from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray


class Shared(TypedDict):
    """A row-major array that the benchmark wrote."""

    path: str
    shape: list[int]
    dtype: str


class SharedSparse(TypedDict):
    """A matrix in CSR or CSC that the benchmark wrote."""

    shape: list[int]
    by_column: bool
    indptr: Shared
    indices: Shared
    data: Shared


def read(shared: Shared) -> NDArray[Any]:
    return np.fromfile(shared["path"], shared["dtype"]).reshape(shared["shape"])


def serve(peer: object) -> None:
    """Serve each request by calling the peer's method of that name."""
    responses, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        request = json.loads(line)
        method: Callable[..., object] = getattr(peer, request["function"])
        print(json.dumps(method(**request["arguments"])), file=responses, flush=True)
