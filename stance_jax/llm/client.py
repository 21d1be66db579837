"""The one client, for any server of the chat-completions protocol."""

import collections
import json
import os
import re
import threading
import urllib.parse
import weakref
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import openai

from stance_jax.llm.server import Server
from stance_jax.runtime import cache, environment, files
from stance_jax.runtime.errors import StanceError, first_line
from stance_jax.runtime.log import log
from stance_jax.runtime.records import OK, well_formed

Message = dict[str, str]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

TOO_LONG = "too long for the model"
_EMPTY, _BROKEN, _FILTERED = "empty reply", "reply broken off", "filtered by the server"
_UNFINISHED = {"length": "reply cut off", "content_filter": _FILTERED, "error": _BROKEN}
_FAILURES_IN_A_ROW = 25  # Then the fault is the server's, and not the rows'.
_ROWS_AHEAD_PER_WORKER = 64  # So that a row which is being retried holds up no others.
_REASONING_TOKENS = 4096  # A reasoning model's limit also has to hold its thoughts.
_SAYS_TOO_LONG = re.compile(r"context.?(length|size|window)|too long|too many tokens", re.I)
_SAYS_NO_MODEL = re.compile(
    r"model_not_found|(invalid|unknown) model|model .{0,80}(not found|not exist)", re.I
)
_SAYS_FILTERED = re.compile(r"content.?(filter|policy)|flagged|moderation", re.I)
_SAYS_UNSUPPORTED = re.compile(r"unsupported|not support", re.I)
_BUSY = (408, 429, 502, 503, 504)  # Their "too long" or "too many tokens" is not about the row.
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::")


class Reply(NamedTuple):
    text: str
    status: str = OK


@dataclass
class Usage:
    requests: int = 0
    cached: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


def _stop_retrying_without_quota(response: Any) -> None:
    if response.status_code == 429 and b"insufficient_quota" in response.read():
        response.headers["x-should-retry"] = "false"


def _reply_in(completion: Any) -> Reply:
    choice = completion["choices"][0]
    message = choice["message"]
    if refusal := message.get("refusal"):
        return Reply(str(refusal), "refused")
    text = message.get("content") or ""
    if isinstance(text, list):  # Some servers answer in parts.
        text = "".join(part.get("text", "") for part in text)
    status = _UNFINISHED.get(choice.get("finish_reason"), OK if text.strip() else _EMPTY)
    return Reply(text, status)


class Client:
    """Every reply is on disk before it is returned, so nothing is ever paid for twice."""

    def __init__(self, server: Server):
        self._server, self.usage = server, Usage()
        self._key = os.environ.get(server.key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise StanceError(
                f"{server.key_variable} holds characters that no key has. Set it again."
            )
        is_local = urllib.parse.urlsplit(server.url).hostname in _THIS_MACHINE
        self._api = openai.OpenAI(
            base_url=server.base_url,
            api_key=self._key or "none",  # The package wants one, and a local server ignores it.
            timeout=server.timeout,
            max_retries=server.retries,
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=not is_local,  # A proxy must not see what stays on this machine.
                event_hooks={"response": [_stop_retrying_without_quota]},
            ),
        )
        folder = files.on_disk(server.cache) if server.cache else environment.cache_dir()
        self._replies = cache.Cache(folder / "replies.sqlite")
        self._options: dict[str, Any] = {"max_tokens": server.max_tokens, "temperature": 0}
        self._lock = threading.Lock()
        self._asking: weakref.WeakValueDictionary[bytes, Any] = weakref.WeakValueDictionary()
        self._failures = 0
        self._fatal: StanceError | None = None

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self._api.close()
        self._replies.close()
        usage = self.usage
        log.info(
            f"Replies: {usage.requests} from the server and {usage.cached} from the cache. Tokens "
            f"used: {usage.prompt_tokens} in prompts and {usage.completion_tokens} in replies."
        )

    def map(
        self, work: Callable[[_Item], _Result], items: Iterable[_Item]
    ) -> Generator[_Result, None, None]:
        """`work` for each item, in order, with a bounded number under way. It may call `ask`."""
        pool = ThreadPoolExecutor(self._server.concurrency)
        pending: collections.deque[Future[_Result]] = collections.deque()
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) >= _ROWS_AHEAD_PER_WORKER * self._server.concurrency:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def ask(self, messages: Sequence[Message], repeat: int = 0) -> Reply:
        """A failure of this row alone is a status. One that would fail every row is raised.

        Different `repeat`s of one prompt share no reply.
        """
        server = self._server
        messages = [message | {"content": well_formed(message["content"])} for message in messages]
        asked = [server.base_url, server.model, server.max_tokens, repeat, messages]
        key = bytes.fromhex(files.json_digest(asked))
        with self._lock:
            alone = self._asking.setdefault(key, threading.Lock())
        with alone:  # A copy of a row waits for the first one's reply.
            if stored := self._replies.find([key]):
                with self._lock:
                    self.usage.cached += 1
                    self._failures = 0
                return Reply(*json.loads(stored[key]))
            if self._fatal:
                raise self._fatal
            try:
                completion = self._post(messages)
                text, status = _reply_in(completion)
            except openai.APIError as error:
                return self._failed(error)
            except (AttributeError, LookupError, TypeError, ValueError):
                return self._counted(Reply("", "reply is no chat completion"))
            reply = Reply(self._redacted(well_formed(text)), status)
            self._count_tokens(completion.get("usage") or {})
            if status in (_EMPTY, _BROKEN):
                return self._counted(reply)
            self._failures = 0
            self._replies.add([(key, json.dumps(reply).encode())])
            return reply

    def _post(self, messages: Sequence[Message]) -> Any:
        """Ollama reads only `max_tokens`, which reasoning models refuse, as they do temperature."""
        while True:
            options = self._options
            body = {"model": self._server.model, "messages": messages, **options}
            try:
                return self._api.post("/chat/completions", body=body, cast_to=object)
            except openai.BadRequestError as error:
                refused = [name for name in ("max_tokens", "temperature") if name in error.message]
                if not (_SAYS_UNSUPPORTED.search(error.message) and options.keys() & refused):
                    raise
                with self._lock:
                    kept = {name: v for name, v in self._options.items() if name not in refused}
                    if "max_tokens" in refused:
                        limit = max(self._server.max_tokens, _REASONING_TOKENS)
                        kept["max_completion_tokens"] = limit
                    self._options = kept

    def _count_tokens(self, used: dict[str, Any]) -> None:
        with self._lock:
            self.usage.requests += 1
            self.usage.prompt_tokens += used.get("prompt_tokens") or 0
            self.usage.completion_tokens += used.get("completion_tokens") or 0

    def _failed(self, error: openai.APIError) -> Reply:
        server, said = self._server, self._redacted(error.message)
        code = getattr(error, "status_code", 0)
        whole, detail = f"{said} {error.body}", first_line(Exception(said))
        if code in (400, 403) and _SAYS_FILTERED.search(whole):
            return Reply(said, _FILTERED)
        if code in (401, 403):
            self._stop(f"refused the key ({detail}). Set {server.key_variable} to a good one.")
        if code == 402 or "insufficient_quota" in whole:
            self._stop(f"says that the account has no quota left ({detail}). Top it up.")
        if code in (404, 405) or 300 <= code < 400 or _SAYS_NO_MODEL.search(whole):
            self._stop(
                f"offers no model {server.model!r} at that address ({detail}). Check the model's "
                "name, and that the address ends as the server's docs say, usually in /v1."
            )
        if code == 413 or (code not in _BUSY and _SAYS_TOO_LONG.search(whole)):
            # Where the reply's limit is named, that may be what no row can fit.
            return (
                self._counted(Reply(said, TOO_LONG))
                if "max_tokens" in said
                else Reply(said, TOO_LONG)
            )
        if isinstance(error, openai.APITimeoutError):
            return self._counted(Reply("", "timed out"))
        if not code and not self.usage.requests:
            self._stop("cannot be reached. Check the address, and that the server is running.")
        return self._counted(Reply(said, f"server error {code}" if code else "connection lost"))

    def _counted(self, failure: Reply) -> Reply:
        """Failures are not cached, so the next run asks again."""
        with self._lock:
            self._failures += 1
        if self._failures >= _FAILURES_IN_A_ROW:
            cause = ": ".join(filter(None, [failure.status, failure.text[:200]]))
            self._stop(f"failed {_FAILURES_IN_A_ROW} rows in a row ({cause}). Check its log.")
        return failure

    def _stop(self, cause: str) -> None:
        self._fatal = self._fatal or StanceError(
            f"The server at {self._server.base_url} {cause} Finished rows are kept: run the same "
            "command to go on."
        )
        raise self._fatal

    def _redacted(self, text: str) -> str:
        """A server may quote the key. One too short to be a secret may be an ordinary word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text
