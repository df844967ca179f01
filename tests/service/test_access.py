import json
import re
import ssl
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import httpx
import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from neurogsp_service.examples import DATASET
from neurogsp_service.local_server import LocalServer
from neurogsp_service.settings import Settings
from tests.support.server import eventually, ok, refusal

PUBLIC = r"GET (/v2)?/health/(live|ready)"
ANY_KEY = r"GET (/metrics|/v2.*|/v1/models(?!.*/export).*)"
OPEN_TO = {
    "predict": rf"{ANY_KEY}|POST .*/(predict|explain|infer)",
    "train": rf"{ANY_KEY}|\w+ /v1/(datasets|jobs).*|GET .*/export",
    "admin": ".*",
}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.mark.parametrize("scope", [None, *OPEN_TO])
def test_every_route_with_no_key_and_with_each_scope(api, server, keys, scope):
    paths = ok(api.get("/openapi.json"))["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path]]
    headers = bearer(keys("create", f"walk-{scope}", "--scope", scope)) if scope else {}
    assert len(routes) > 40
    with httpx.Client(base_url=server.url, headers=headers, trust_env=False) as client:
        for method, path in routes:
            status = client.request(method, re.sub(r"\{\w+\}", "404", path)).status_code
            if re.fullmatch(f"{PUBLIC}|{OPEN_TO.get(scope)}", f"{method} {path}"):
                assert status in (200, 404, 422), (method, path)
            else:
                assert status == (403 if scope else 401), (method, path)


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic KEY", "Bearer KEYx"])
def test_a_wrong_key_is_refused(api, server, header):
    response = api.get("/v1/models", headers={"Authorization": header.replace("KEY", server.key)})
    refusal(response, 401)
    assert response.headers["www-authenticate"] == "Bearer"


def test_a_key_is_made_listed_and_revoked_and_only_its_hash_is_kept(api, server, keys):
    key = keys("create", "ward-7", "--scope", "predict", "--scope", "train")
    ok(api.get("/v1/jobs", headers=bearer(key)))
    assert "made before" in keys("create", "ward-7", "--scope", "admin")
    assert re.search(r"ward-7 +predict, train", keys("list"))
    assert "revoked" in keys("revoke", "ward-7")
    eventually(lambda: api.get("/v1/jobs", headers=bearer(key)).status_code == 401)
    listed = {found["name"]: found for found in json.loads(keys("list", "--json"))}
    assert listed["ward-7"]["revoked_at"]
    assert "no key" in keys("revoke", "ward-8")
    assert key.encode() not in (server.registry / "ledger.sqlite").read_bytes()
    record = ok(api.get("/v1/audit", params={"action": "revoke-key"}))["items"][0]
    assert record["route"] == "neurogsp keys revoke ward-7"


class Issuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), IssuerPages)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private_key = rsa.generate_private_key(65537, 2048)

    def token(self, key=None, algorithm="RS256", kid="one", **claims):
        usual = {"iss": self.url, "aud": "neurogsp", "sub": "ada", "exp": time.time() + 600}
        claims = {k: v for k, v in (usual | {"scope": "openid predict"} | claims).items() if v}
        key = None if algorithm == "none" else key or self.private_key
        return bearer(jwt.encode(claims, key, algorithm, {"kid": kid}))


class IssuerPages(BaseHTTPRequestHandler):
    def do_GET(self):
        public = jwt.algorithms.RSAAlgorithm.to_jwk(self.server.private_key.public_key(), True)
        pages = {
            "/.well-known/openid-configuration": {"jwks_uri": f"{self.server.url}/keys"},
            "/keys": {"keys": [public | {"kid": "one"}]},
        }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(pages[self.path]).encode())


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """Self-signed, with its key. It is the server's, the client's and their authority."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.now(UTC), timedelta(1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


@pytest.fixture(scope="module")
def hospital(issuer, certificate):
    """A client of a server with mutual TLS, OIDC, tight limits and no workers."""
    settings = {
        "NEUROGSP_WORKERS": "0",
        "NEUROGSP_TLS_CERTIFICATE": str(certificate),
        "NEUROGSP_TLS_CLIENT_CA": str(certificate),
        "NEUROGSP_OIDC_ISSUER": issuer.url,
        "NEUROGSP_OIDC_AUDIENCE": "neurogsp",
        "NEUROGSP_RATE_LIMIT": "10",
        "NEUROGSP_MAX_QUEUED_JOBS": "1",
    }
    tls = ssl.create_default_context(cafile=certificate)
    tls.load_cert_chain(certificate)
    with (
        LocalServer(settings) as server,
        httpx.Client(base_url=server.url, verify=tls, timeout=60, trust_env=False) as client,
    ):
        yield client


def test_tls_admits_only_clients_with_a_certificate(hospital, certificate):
    assert hospital.base_url.scheme == "https"
    assert ok(hospital.get("/health/live")) == {"live": True}
    anonymous = ssl.create_default_context(cafile=certificate)
    with pytest.raises(httpx.TransportError):
        httpx.get(hospital.base_url.join("/health/live"), verify=anonymous, trust_env=False)


def test_a_token_has_the_scopes_that_it_claims(hospital, issuer):
    ok(hospital.get("/v1/models", headers=issuer.token()))
    refusal(hospital.get("/v1/jobs", headers=issuer.token()), 403)
    refusal(hospital.get("/v1/models", headers=issuer.token(scope="openid administrator")), 403)
    admin = issuer.token(sub="grace", scope=["admin"])
    records = ok(hospital.get("/v1/audit", params={"caller": "oidc:ada"}, headers=admin))["items"]
    assert [(record["action"], record["status"]) for record in records] == [("refused", 403)] * 2


@pytest.mark.parametrize(
    "fault",
    [
        {"exp": 1},
        {"exp": None},
        {"sub": None},
        {"aud": "another"},
        {"iss": "another"},
        {"kid": "unknown"},
        {"algorithm": "none"},
        {"algorithm": "HS256", "key": "s" * 32},
        {"key": rsa.generate_private_key(65537, 2048)},
    ],
)
def test_a_faulty_token_is_refused(hospital, issuer, fault):
    refusal(hospital.get("/v1/models", headers=issuer.token(**fault)), 401)


def test_each_caller_has_a_rate_limit_of_its_own(hospital, issuer):
    hasty = issuer.token(sub="hasty")
    answers = (hospital.get("/v2", headers=hasty) for _ in range(5000))
    allowed, refused = next((n, r) for n, r in enumerate(answers) if not r.is_success)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert allowed >= 10
    ok(hospital.get("/v2", headers=issuer.token(sub="calm")))


def test_a_full_queue_answers_429_and_shows_in_health_and_metrics(hospital, issuer):
    headers = issuer.token(sub="lab", scope="train")
    dataset = ok(hospital.post("/v1/datasets", json={"subjects": DATASET}, headers=headers))["id"]
    request = {"json": {"dataset": dataset, "name": "waits"}, "headers": headers}
    assert ok(hospital.post("/v1/jobs/training", **request))["status"] == "queued"
    refused = hospital.post("/v1/jobs/training", **request)
    assert "cap" in refusal(refused, 429)
    assert int(refused.headers["retry-after"]) > 0
    eventually(lambda: ok(hospital.get("/health/ready"))["down"] == ["workers"])
    metrics = hospital.get("/metrics", headers=headers).text
    assert "neurogsp_live_workers 0.0" in metrics
    assert float(re.search(r"^neurogsp_queue_age_seconds (.*)", metrics, re.M)[1]) > 0


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"oidc_issuer": "https://issuer.invalid"}, "together"),
        ({"oidc_issuer": "http://issuer.invalid", "oidc_audience": "a"}, "https://"),
        ({"tls_key": __file__}, "TLS_CERTIFICATE"),
    ],
)
def test_unsafe_settings_are_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        Settings(**given)
