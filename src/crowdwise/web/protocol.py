"""HTTP by a compiled parser, which costs a fraction of the default one, but has no limit of its own."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

LARGEST_HEAD = 64 * 1024
"""Bytes of a request's address and headers."""


class LimitedHttp(HttpToolsProtocol):
    """The parser holds a head, or the trailers after a body, until it is whole. Each piece of body is let
    go."""

    _held = 0

    def data_received(self, data: bytes) -> None:
        for start in range(0, len(data), LARGEST_HEAD):
            if self.transport.is_closing():
                return
            self._held += len(piece := data[start : start + LARGEST_HEAD])
            super().data_received(piece)
            if self._held >= LARGEST_HEAD and not self.transport.is_closing():
                self.send_400_response("The request's address and headers are too long.")

    def on_headers_complete(self) -> None:
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._held = 0
        super().on_message_complete()
