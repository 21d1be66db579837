"""Rows a second of the LLM client, against a mock on 127.0.0.1 that takes 100 ms a request.

python -m benchmarks.llm_concurrency
"""

import multiprocessing
import tempfile
import time

from stance_jax.llm.client import Client
from stance_jax.llm.server import Server
from stance_jax.open_target import prompts as open_target
from tests.mock_llm import MockServer


def rows_a_second(url: str, concurrency: int, rows: int) -> float:
    prompts = open_target.Prompts.of("joint", 4)
    with (
        tempfile.TemporaryDirectory() as cache,
        Client(Server(url, "mock", concurrency, cache=cache)) as client,
    ):
        start = time.perf_counter()
        texts = (f"Post number {i}" for i in range(rows))
        found = list(client.map(lambda text: open_target.find(client, prompts, text), texts))
        assert all(finding.label for finding in found)
        return rows / (time.perf_counter() - start)


def main() -> None:
    mock = MockServer()
    mock.answer = lambda request: time.sleep(0.1) or "Target: trams, Stance: FAVOR"
    multiprocessing.get_context("fork").Process(target=mock.serve_forever, daemon=True).start()
    alone, together = rows_a_second(mock.url, 1, 50), rows_a_second(mock.url, 32, 1600)
    print(f"1 at a time: {alone:.1f} rows/s. 32: {together:.1f}. Ratio: {together / alone:.1f}.")


if __name__ == "__main__":
    main()
