"""A hub on loopback that serves a folder as any repository, to gemcut and to huggingface_hub."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


def tree_entry(path, data):
    large = path.endswith((".gguf", ".safetensors"))
    in_git = b"a pointer" if large else data
    oid = hashlib.sha1(b"blob %d\0" % len(in_git) + in_git).hexdigest()
    lfs = {"lfs": {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 9}} if large else {}
    return {"type": "file", "path": path, "size": len(data), "oid": oid} | lfs


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        folder = self.server.folder
        files = {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
        tree = {path: tree_entry(path, data) for path, data in sorted(files.items())}
        commit = hashlib.sha1(json.dumps(tree).encode()).hexdigest()
        route = urlsplit(self.path).path
        if route.startswith("/api/models/"):
            body = list(tree.values()) if "/tree/" in route else {"id": "acme/tiny", "sha": commit}
            return self.reply(200, json.dumps(body).encode())
        path = unquote(route.split("/", 5)[-1])
        if path not in files:
            return self.reply(404, b"")
        data, etag = files[path], tree[path].get("lfs", tree[path])["oid"]
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "bytes=0-"))
        part = data[int(wanted[1]) : int(wanted[2] or len(data)) + 1]
        if self.command == "GET":
            self.server.sent[path] = self.server.sent.get(path, 0) + len(part)
        return self.reply(206 if "Range" in self.headers else 200, part, {"ETag": f'"{etag}"', "X-Repo-Commit": commit})

    do_HEAD = do_GET

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class ServedHub(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.sent = {}  # Bytes, by path.
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
