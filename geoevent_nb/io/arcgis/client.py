"""Requests to one resource of the ArcGIS REST API."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import requests
from urllib3.exceptions import ConnectTimeoutError, InvalidHeader, MaxRetryError
from urllib3.util import Retry

from .layer import LayerError, wait_out
from .timeouts import DeadlineAdapter

_BUSY = 429
_PASSING_FAULTS = (_BUSY, 500, 502, 503, 504)
_BACKOFF = 0.25  # Seconds, doubled at each retry.
_GATEWAY_FAULTS = (502, 504)  # The server behind may still be at work.
_LONGEST_BACKOFF = 30.0
_LONGEST_WAIT = 120.0  # A server that asks for an hour's wait must not freeze a notebook.
_TOLD_TO_WAIT = re.compile(r"retry after (\d+(?:\.\d+)?) *(min)?", re.IGNORECASE)
_ADVICE = {
    403: "The token's user may lack permission.",
    404: "Check the URL in the REST services directory.",
    _BUSY: "The server is limiting requests. Wait, then send the same call again.",
    498: "The token is wrong or has expired. Give a new one with token=, and the referer= that it was made for.",
    499: "The layer is secured. Give a token with token=.",
}


class Client:
    """Every request is a POST, so that no `where` is too long and no token lands in a URL or a log."""

    def __init__(
        self,
        url: str,
        token: str | Callable[[], str] | None,
        referer: str | None,
        timeout: float,
        retries: int,
    ) -> None:
        self.url, self._token, self._timeout = url, token, timeout
        self._reading = Retry(
            total=retries,
            backoff_factor=_BACKOFF,
            backoff_max=_LONGEST_BACKOFF,
            allowed_methods=None,
            respect_retry_after_header=False,  # `post` does, along with the errors that come inside an HTTP 200.
        )
        # An edit whose answer was lost may have been applied, so it is sent again only if it was turned away.
        self._writing = self._reading.new(read=0, other=0)
        self._session = requests.Session()
        self._session.headers.update({"Referer": referer} if referer else {})
        self._session.mount(url, DeadlineAdapter(max_retries=self._reading))
        self._session.mount(f"{url}/applyEdits", DeadlineAdapter(max_retries=self._writing))
        self._lock = threading.Lock()  # A session is not safe to share between threads.

    def post(self, operation: str = "", parameters: Mapping[str, Any] | None = None) -> dict[str, Any]:
        form = {"f": "json", **(parameters or {})}
        if operation:  # A layer whose dates are in no known zone refuses a client that does not say this.
            form["timeReferenceUnknownClient"] = "true"
        retry, worth_a_retry = self._reading, (_BUSY,) if operation == "applyEdits" else _PASSING_FAULTS
        while True:
            try:
                return self._ask(f"{self.url}/{operation}".rstrip("/"), form)
            except LayerError as error:
                if error.code not in worth_a_retry or error.retry_after > _LONGEST_WAIT:
                    raise
                try:
                    retry = retry.increment()
                except MaxRetryError:
                    raise error from None
                if error.retry_after:
                    wait_out(error)
                else:
                    retry.sleep()

    def _ask(self, url: str, form: Mapping[str, Any]) -> dict[str, Any]:
        token = self._token() if callable(self._token) else self._token
        response = self._send(url, {**form, "token": token} if token else form)
        try:
            reply = response.json()
        except requests.JSONDecodeError:
            reply = None
        # Most errors come inside an HTTP 200.
        if isinstance(reply, dict) and (error := reply.get("error")):
            error = error if isinstance(error, dict) else {"message": error}
            parts = filter(None, [error.get("message"), *(error.get("details") or ())])
            said = " ".join(dict.fromkeys(map(str, parts)))
            said = said.replace(token, "<token>") if token else said
            status = response.status_code
            code = status if status in _PASSING_FAULTS else error.get("code", None if response.ok else status)
            raise self._failure(f"answered with error {code}: {said[:500]}", code, wait_asked(response, said))
        if not response.ok:
            status = response.status_code
            raise self._failure(f"answered HTTP {status}", status, wait_asked(response, response.text[:2000]))
        if not isinstance(reply, dict):
            raise self._failure("did not answer with JSON. A proxy or a sign-in page may be in the way")
        return reply

    def _send(self, url: str, form: Mapping[str, Any]) -> requests.Response:
        try:
            with self._lock:
                # A redirect would either lose the form or hand its token to another host.
                response = self._session.post(url, data=form, timeout=self._timeout, allow_redirects=False)
        except requests.RequestException as error:
            reason = getattr(error.args[0], "reason", error) if error.args else error
            failure = self._failure(f"gave no whole answer: {reason}")
            failure.may_be_applied = not isinstance(reason, ConnectTimeoutError)  # Or a refused connection.
            raise failure from None
        if response.is_redirect:
            moved = response.headers["Location"].partition("?")[0]
            raise self._failure(f"redirects to {moved}. If that is the layer, use that URL")
        return response

    def _failure(self, what: str, code: Any = None, wait: float = 0.0) -> LayerError:
        advice = f"It asks for a wait of {wait:g} s before the next call." if wait else _ADVICE.get(code, "")
        error = LayerError(f"The layer {self.url} {what.rstrip('.')}. {advice}".rstrip())
        error.code, error.retry_after = code, wait
        error.may_pass = code in (None, 498, 499, *_PASSING_FAULTS)
        error.may_be_applied = code in _GATEWAY_FAULTS
        return error


def wait_asked(response: requests.Response, said: str = "") -> float:
    """The seconds that a server asks to be left alone: in a header or, as ArcGIS Online does, in its error."""
    with suppress(InvalidHeader):
        if "Retry-After" in response.headers:
            return Retry().parse_retry_after(response.headers["Retry-After"])
    told = _TOLD_TO_WAIT.search(said)
    return float(told[1]) * (60 if told[2] else 1) if told else 0.0
