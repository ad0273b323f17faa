"""An OpenID provider that says whatever a test wants, for what a real one will not do on request."""

import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

KEY = ec.generate_private_key(ec.SECP256R1())


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        keys = {"keys": [jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True)]}
        self._send(200, keys if self.path == "/keys" else self.server.document)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.redeemed.append({**form, "authorization": self.headers["Authorization"]})
        asked, id_token = self.server.codes.pop(form["code"], ({}, None))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        if (asked.get("code_challenge"), asked.get("redirect_uri")) == (proof, form["redirect_uri"]):
            self._send(200, {"access_token": "unused", "token_type": "Bearer", "id_token": id_token})
        else:
            self._send(400, {"error": "invalid_grant", "error_description": f"no such code: {form['code']}"})

    def _send(self, status, body):
        self.send_response(502 if self.server.is_down else status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class IdentityProvider(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = url = f"http://127.0.0.1:{self.server_port}"
        self.document = {"issuer": url, "jwks_uri": f"{url}/keys"}
        self.document |= {f"{name}_endpoint": f"{url}/{name}" for name in ("authorization", "token", "end_session")}
        self.codes, self.redeemed, self.is_down = {}, [], False

    def token(self, **claims):
        usual = {"iss": self.url, "aud": "lakemark", "sub": "1", "preferred_username": "dee", "exp": time.time() + 600}
        return jwt.encode(usual | claims, KEY, "ES256")

    def approve(self, url, **claims):
        """The parameters that it sends the browser back with."""
        asked, code = dict(parse_qsl(urlsplit(url).query)), secrets.token_hex(8)
        self.codes[code] = asked, self.token(**{"nonce": asked["nonce"], **claims})
        return {"code": code, "state": asked["state"]}


@contextmanager
def running_provider():
    with IdentityProvider() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
