"""One ArcGIS feature layer on loopback, written from Esri's REST reference. SQLite evaluates `where`.

with FakeArcGIS({"truck": "Integer", "driver": "String"}, [{"truck": 7, "driver": "Ada"}]) as server:
    ge.FeatureLayer(server.url).query()

A row's "geometry" is Esri JSON. `server.faults` is a queue of replies to give in place of the next real
ones (None lets one through), and `server.log` lists every (operation, parameters) received.
"""

import json
import sqlite3
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

PATH = "/arcgis/rest/services/Fleet/FeatureServer/0"
SQL_TYPES = dict.fromkeys(["String", "GUID", "GlobalID", "DateOnly", "TimestampOffset"], "TEXT")
SQL_TYPES |= {"Double": "REAL", "Single": "REAL"}


@dataclass
class Reply:
    status: int = 200
    body: object = "<html><body>Bad gateway</body></html>"
    headers: dict = field(default_factory=dict)
    hang: bool = False  # say nothing until the server closes
    late: bool = False  # keep the edit for `commit_late`
    cut: bool = False  # close the connection half way through the body
    drip: str | None = None  # send a byte every 20 ms, from the start of the "headers" or of the "body"


def error(code, message="Unable to complete operation.", *details):
    """ArcGIS reports most errors inside an HTTP 200."""
    return Reply(200, {"error": {"code": code, "message": message, "details": list(details)}})


class FakeArcGIS:
    def __init__(self, fields, rows=(), *, geometry=None, wkid=4326, token=None, page=1000, paging=True):
        self.fields = {"OBJECTID": "OID", **fields}
        self.geometry, self.wkid, self.token, self.page, self.paging = geometry, wkid, token, page, paging
        self.ignores_offset = False
        self.flags_full_pages = True
        self.described = {}  # members that take the place of the description's own
        self.down = False
        self.referer = None  # the one that the token was made for
        self.crashes_on = None  # text that makes an edit fail with error 500
        self.late = []  # the parameters of edits that got no answer, for `commit_late`
        self.faults, self.log = [], []
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.row_factory = sqlite3.Row
        columns = "".join(f"{name} {SQL_TYPES.get(kind, 'INTEGER')}, " for name, kind in fields.items())
        self._db.execute(f"CREATE TABLE t (OBJECTID INTEGER PRIMARY KEY AUTOINCREMENT, {columns} geometry)")
        for row in rows:
            self._add({"attributes": {k: v for k, v in row.items() if k != "geometry"}} | row)
        self._db.commit()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.layer = self
        self._thread = threading.Thread(target=self._http.serve_forever, args=(0.005,))
        self._thread.start()
        self.url = f"http://127.0.0.1:{self._http.server_port}{PATH}"
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()
        self._db.close()

    def sql(self, statement, *values):
        """Read or change the table `t` behind the client's back."""
        with self._lock, self._db:
            return [tuple(row) for row in self._db.execute(statement, values)]

    def count(self, operation):
        return sum(name == operation for name, _ in self.log)

    def commit_late(self):
        with self._lock:
            self._apply_edits(self.late.pop(0))

    def answer(self, path, parameters, referer=None):
        operation = path.removeprefix(PATH).strip("/") or "describe"
        with self._lock:
            self.log.append((operation, parameters))
            if self.down:
                return Reply(503)
            if self.faults and (fault := self.faults.pop(0)):
                self.late += [parameters] * fault.late
                return fault
            if self.crashes_on and operation == "applyEdits" and self.crashes_on in str(parameters):
                return error(500)
            if self.token and (parameters.get("token"), referer) != (self.token, self.referer):
                return error(498, "Invalid Token") if "token" in parameters else error(499, "Token Required")
            if parameters.get("f") != "json":
                return Reply(200, "<html>ArcGIS REST Services Directory</html>")
            handlers = {"describe": self._describe, "query": self._query, "applyEdits": self._apply_edits}
            if operation not in handlers:
                return error(400, "Invalid URL")
            needs_consent = self.described.get("datesInUnknownTimezone") and operation != "describe"
            if needs_consent and parameters.get("timeReferenceUnknownClient") != "true":
                return error(400, "Unable to complete operation.", "The client must support unknown time.")
            try:
                return Reply(200, handlers[operation](parameters))
            except sqlite3.Error:
                return error(400, "Unable to complete operation.", "Invalid query parameters.")

    def _field_list(self, names):
        return [{"name": name, "type": f"esriFieldType{self.fields[name]}"} for name in names]

    def _spatial(self):
        if not self.geometry:
            return {}
        return {"geometryType": f"esriGeometry{self.geometry}", "spatialReference": {"wkid": self.wkid}}

    def _describe(self, _):
        return {
            "name": "Fleet",
            "type": "Feature Layer" if self.geometry else "Table",
            "objectIdField": "OBJECTID",
            "fields": self._field_list(self.fields),
            "geometryType": self._spatial().get("geometryType"),
            "extent": {"spatialReference": {"wkid": self.wkid}} if self.geometry else None,
            "maxRecordCount": self.page,
            "advancedQueryCapabilities": {"supportsPagination": self.paging},
        } | self.described

    def _query(self, parameters):
        if not self.paging and "resultOffset" in parameters:
            return error(400, "Pagination is not supported.").body
        where = parameters.get("where", "1=1")
        if "objectIds" in parameters:
            where = f"({where}) AND OBJECTID IN ({parameters['objectIds']})"
        order = parameters.get("orderByFields", "OBJECTID DESC")  # no order is promised unless asked for
        rows = self._db.execute(f"SELECT * FROM t WHERE {where} ORDER BY {order}").fetchall()
        if parameters.get("returnCountOnly") == "true":
            return {"count": len(rows)}
        if parameters.get("returnIdsOnly") == "true":
            return {"objectIdFieldName": "OBJECTID", "objectIds": [row["OBJECTID"] for row in rows] or None}
        start = 0 if self.ignores_offset else int(parameters.get("resultOffset", 0))
        stop = start + min(self.page, int(parameters.get("resultRecordCount", self.page)))
        names = list(self.fields) if parameters["outFields"] == "*" else parameters["outFields"].split(",")
        features = [{"attributes": {name: row[name] for name in names}} for row in rows[start:stop]]
        if not features:
            return {"features": []}
        for feature, row in zip(features, rows[start:stop], strict=True):
            if row["geometry"] and parameters.get("returnGeometry") != "false":
                feature["geometry"] = json.loads(row["geometry"])
        more = {"exceededTransferLimit": True} if stop < len(rows) and self.flags_full_pages else {}
        return {"fields": self._field_list(names), "features": features} | self._spatial() | more

    def _values(self, feature):
        values = dict(feature["attributes"])
        for name, value in values.items():
            if value is not None and isinstance(value, str) != (SQL_TYPES.get(self.fields[name]) == "TEXT"):
                raise ValueError(f"The value type is incompatible with the field type. [{name}]")
        if "geometry" in feature:
            values["geometry"] = feature["geometry"] and json.dumps(feature["geometry"])
        return values

    def _add(self, feature):
        values = self._values(feature)
        statement = f"INSERT INTO t ({','.join(values)}) VALUES ({','.join('?' * len(values))})"
        return self._db.execute(statement, list(values.values())).lastrowid

    def _update(self, feature):
        values = self._values(feature)
        statement = f"UPDATE t SET {','.join(f'{name}=?' for name in values)} WHERE OBJECTID=?"
        return self._change(statement, *values.values(), values["OBJECTID"])

    def _delete(self, object_id):
        return self._change("DELETE FROM t WHERE OBJECTID=?", object_id)

    def _change(self, statement, *values):
        if not self._db.execute(statement, values).rowcount:
            raise ValueError("Object is missing.")
        return values[-1]

    def _apply_edits(self, parameters):
        def attempt(edit, item):
            try:
                return {"objectId": edit(item), "success": True}
            except (ValueError, KeyError) as reason:
                return {"success": False, "error": {"code": 1019, "description": str(reason)}}

        adds = json.loads(parameters.get("adds", "[]"))
        if parameters.get("useGlobalIds") == "true":
            if "updates" in parameters or "deletes" in parameters:
                return error(400, "This fake cannot find rows by GlobalID.").body
        else:
            for name in (name for name, kind in self.fields.items() if kind == "GlobalID"):
                for feature in adds:
                    feature["attributes"][name] = f"{{{uuid.uuid4()}}}".upper()
        deletes = [int(text) for text in parameters.get("deletes", "").split(",") if text]
        results = {
            "addResults": [attempt(self._add, f) for f in adds],
            "updateResults": [attempt(self._update, f) for f in json.loads(parameters.get("updates", "[]"))],
            "deleteResults": [attempt(self._delete, object_id) for object_id in deletes],
        }
        rows = [row for group in results.values() for row in group]
        if parameters.get("rollbackOnFailure") != "false" and not all(row["success"] for row in rows):
            self._db.rollback()
            for row in rows:
                row["success"] = False
                row.setdefault("error", {"code": 1003, "description": "Operation rolled back."})
        self._db.commit()
        return results


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        parameters = dict(parse_qsl(url.query) + parse_qsl(form))
        reply = self.server.layer.answer(url.path, parameters, self.headers.get("Referer"))
        if reply.hang:
            self.server.layer._closing.wait()
            return
        body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        if reply.drip:
            self._drip(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n" % len(body), body, reply.drip)
            return
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if reply.cut else body)

    do_GET = do_POST

    def _drip(self, head, body, part):
        padding = b"X-Padding: " + b"x" * 200 + b"\r\n\r\n"
        quick, slow = (head, padding + body) if part == "headers" else (head + padding, body)
        with suppress(ConnectionError):
            self.wfile.write(quick)
            for byte in slow:
                if self.server.layer._closing.wait(0.02):
                    return
                self.wfile.write(bytes([byte]))

    def log_message(self, *_):
        pass
