"""A stand-in for the part of Google Cloud Storage's JSON API that reading needs."""

import datetime
import http.server
import json
import re
from urllib.parse import parse_qsl, unquote, urlsplit

_PAGE_OBJECTS = 100


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        bucket, objects, name = re.search("/b/([^/]+)(/o)?/?(.*)", url.path).groups()
        if bucket != self.server.bucket:
            return self._send(404, {"error": {"code": 404, "message": "No such bucket."}})
        if not name:
            return self._send(200, self._page(query) if objects else {"name": bucket})
        name = unquote(name)
        generation, data = self.server.objects.get(name, (None, None))
        if data is None or query.get("generation", str(generation)) != str(generation):
            return self._send(404, {"error": {"code": 404, "message": "No such object."}})
        if query.get("alt") != "media":
            return self._send(200, self._metadata(name))
        headers = {"x-goog-generation": generation}
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            return self._send(200, data, headers)
        first, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
        if first > last:
            return self._send(416, {"error": {"code": 416, "message": "Not satisfiable."}})
        headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
        self._send(206, data[first : last + 1], headers)

    def _metadata(self, name):
        generation, data = self.server.objects[name]
        time = datetime.datetime.fromtimestamp(generation / 1e6, datetime.timezone.utc)
        return {
            "bucket": self.server.bucket,
            "name": name,
            "size": str(len(data)),
            "generation": str(generation),
            "updated": time.isoformat(),
        }

    def _page(self, query):
        prefix, after = query.get("prefix", ""), query.get("pageToken", "")
        names = sorted(own for own in self.server.objects if own.startswith(prefix) and own > after)
        if "delimiter" in query:
            names = [own for own in names if "/" not in own[len(prefix) : -1]]
        page = {"items": [self._metadata(own) for own in names[:_PAGE_OBJECTS]]}
        if len(names) > _PAGE_OBJECTS:
            page["nextPageToken"] = names[_PAGE_OBJECTS - 1]
        return page

    def _send(self, status, body, headers=None):
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class GcsServer(http.server.ThreadingHTTPServer):
    """`objects` holds each name's generation, which is a time in microseconds, and its bytes."""

    block_on_close = False
    request_queue_size = 256

    def __init__(self, bucket):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bucket, self.objects = bucket, {}

    def handle_error(self, request, address):
        """Clients hang up in mid-reply."""
