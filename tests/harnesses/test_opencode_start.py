"""The npm install that OpenCode waits for once it has a plugin, against a registry on loopback."""

import io
import json
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from checkrein.collector.probe.steps import Say, Scenario, Turn
from tests.harnesses import product
from tests.harnesses.pinned import PINS, stage_for

SCENARIO = Scenario([Turn("Say hello.", [Say("Hello.")])])
VERSION = PINS["opencode"].version
MANIFEST = {"name": "@opencode-ai/plugin", "version": VERSION, "type": "module", "main": "index.js"}
OWN_PLUGIN = """\
import { writeFileSync } from "node:fs";
import { word } from "@opencode-ai/plugin";
export const Own = async () => (writeFileSync(`${process.env.HOME}/own.log`, word), {});
"""


def tarball():
    files = {"package.json": json.dumps(MANIFEST), "index.js": 'export const word = "imported";'}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


@contextmanager
def registry(stage, status):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            release = MANIFEST | {"dist": {"tarball": f"{url}plugin.tgz"}}
            listing = json.dumps({"name": MANIFEST["name"], "versions": {VERSION: release}})
            body = tarball() if self.path.endswith(".tgz") else listing.encode()
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/"
        stage.env.pop("npm_config_offline", None)
        stage.env["npm_config_registry"] = url
        threading.Thread(target=server.serve_forever).start()
        try:
            yield asked
        finally:
            server.shutdown()


def test_a_registry_that_fails_is_not_retried():
    with stage_for("opencode", SCENARIO) as stage, registry(stage, 503) as asked:
        stage.workspace.write("package.json", "{}")  # npm would take the home for the project
        product.install(stage)
        assert "Hello." in stage.play_turn(0).stdout
        assert len(asked) == 1


def test_a_plugin_added_later_gets_the_real_package():
    with stage_for("opencode", SCENARIO) as stage, registry(stage, 200):
        product.install(stage)
        stage.workspace.write(".config/opencode/plugins/own.js", OWN_PLUGIN)
        assert stage.play_turn(0).status == 0
        assert (stage.workspace.home / "own.log").read_text() == "imported"
