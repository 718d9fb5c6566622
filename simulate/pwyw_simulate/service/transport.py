"""Requests over HTTP, through the openai SDK and its retries."""

import threading
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import httpx2
import openai

from pwyw_simulate.service.endpoint import Endpoint
from pwyw_simulate.service.request import Reply, Request, Usage
from pwyw_simulate.service.responses import Failure, is_out_of_credit, read_response

_NEUTRAL_HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "connection",
    "content-type",
    "content-length",
    "user-agent",
}


class _Connection(httpx2.Client):
    """Counts the attempts that were sent, but brought no whole response."""

    abandoned = 0

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            return super().send(request, **options)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError):
            raise
        except httpx2.TransportError:
            self.abandoned += 1
            raise


class _Client(NamedTuple):
    connection: _Connection
    sdk: openai.OpenAI


class Transport:
    """Each thread has its own client and connection: one shared pool slows down as it grows."""

    def __init__(self, endpoints: Iterable[Endpoint], stopping: threading.Event) -> None:
        self._keys = {endpoint: endpoint.key() for endpoint in endpoints}
        self._stopping = stopping
        self._clients: dict[tuple[int, Endpoint], _Client] = {}
        self._reached: set[Endpoint] = set()
        self._trust = httpx2.create_ssl_context()

    def send(self, request: Request) -> Reply | Failure:
        """The cost includes every attempt that was given up, which the host may have finished and billed."""
        connection = self._client(request.model.endpoint).connection
        connection.abandoned = 0
        outcome = self._outcome(request)
        if connection.abandoned and (price := request.model.price):
            whole = price.of(Usage(request.estimated_tokens, 0, request.max_tokens))
            return outcome._replace(cost=outcome.cost + connection.abandoned * whole)
        return outcome

    def close(self) -> None:
        for client in list(self._clients.values()):
            client.sdk.close()

    def _outcome(self, request: Request) -> Reply | Failure:
        endpoint = request.model.endpoint
        try:
            # The typed call would hide a malformed reply, and checks the request at some cost.
            response = self._client(endpoint).sdk.post(
                endpoint.base_url + request.path, content=request.content.encode(), cast_to=httpx2.Response
            )
        except openai.APIStatusError as error:
            response = error.response
        except openai.APITimeoutError:
            return Failure(f"no reply within {endpoint.timeout:g} s")
        except openai.APIConnectionError as error:
            is_absent = endpoint not in self._reached and isinstance(error.__cause__, httpx2.ConnectError)
            return Failure(f"cannot reach {endpoint.base_url}", is_fatal=is_absent)
        self._reached.add(endpoint)
        key = self._keys[endpoint] or ""
        # A very short key, as local servers allow, also occurs in honest replies.
        content = response.content.replace(key.encode(), b"(key)") if len(key) >= 8 else response.content
        return read_response(request, response.status_code, content)

    def _client(self, endpoint: Endpoint) -> _Client:
        owner = threading.get_ident(), endpoint
        if owner not in self._clients:
            connection = _Connection(
                verify=self._trust,
                follow_redirects=False,
                # A proxy from the environment must not see what is meant for this machine.
                trust_env=not endpoint.is_local,
                event_hooks={
                    "request": [partial(self._set_headers, endpoint)],
                    "response": [self._skip_vain_retry],
                },
            )
            sdk = openai.OpenAI(
                api_key=self._keys[endpoint] or "none",
                base_url=endpoint.base_url,
                timeout=endpoint.timeout,
                max_retries=endpoint.retries,
                http_client=connection,
            )
            self._clients[owner] = _Client(connection, sdk)
        return self._clients[owner]

    def _set_headers(self, endpoint: Endpoint, request: httpx2.Request) -> None:
        """The SDK would send any host the OpenAI organisation and custom headers of the environment."""
        if not endpoint.is_openai:
            for name in set(request.headers) - _NEUTRAL_HEADERS:
                del request.headers[name]
            if key := self._keys[endpoint]:
                request.headers["Authorization"] = f"Bearer {key}"

    def _skip_vain_retry(self, response: httpx2.Response) -> None:
        if self._stopping.is_set() or (response.status_code == 429 and is_out_of_credit(response.read())):
            response.headers["x-should-retry"] = "false"
