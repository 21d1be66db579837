"""Which language model to ask, and how hard to press its server."""

import urllib.parse
from dataclasses import dataclass
from typing import Any

from stance_jax.runtime import arguments
from stance_jax.runtime.errors import StanceError


def require_limits(concurrency: int, timeout: int, retries: int, max_tokens: int) -> None:
    arguments.require_at_least(1, llm_concurrency=concurrency, llm_timeout=timeout)
    arguments.require_at_least(1, llm_max_tokens=max_tokens)
    arguments.require_at_least(0, llm_retries=retries)


@dataclass(frozen=True)
class Server:
    url: str
    model: str
    concurrency: int = 8
    timeout: int = 120  # Seconds, for the whole of each try.
    retries: int = 4
    max_tokens: int = 256
    key_variable: str = "OPENAI_API_KEY"
    cache: str = ""  # A folder; by default the user's cache.
    flag_start: str = "--llm_"  # Of these settings' flags, for advice that the user can follow.

    def __post_init__(self) -> None:
        try:
            parts = urllib.parse.urlsplit(self.url.strip())
            is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_address = False
        if not is_address or not self.model:
            raise StanceError(
                "An LLM needs both an address, such as http://127.0.0.1:11434/v1, and the name of "
                "a model on that server."
            )
        if parts.username or parts.password or parts.query:
            raise StanceError(
                f"The LLM's address must hold no key or query. Put the key in {self.key_variable}."
            )
        require_limits(self.concurrency, self.timeout, self.retries, self.max_tokens)

    @property
    def base_url(self) -> str:
        """People paste the bare host, or the whole endpoint."""
        url = self.url.strip().rstrip("/")
        if not urllib.parse.urlsplit(url).path:
            return f"{url}/v1"
        return url.removesuffix("/chat/completions")


# What a study that asks an LLM adds to its keys.
STUDY_KEYS: dict[str, Any] = {
    "llm_url": "",
    "llm_models": "",
    "llm_concurrency": Server.concurrency,
    "llm_timeout": Server.timeout,
    "llm_retries": Server.retries,
    "llm_max_tokens": Server.max_tokens,
    "llm_key_variable": Server.key_variable,
}
