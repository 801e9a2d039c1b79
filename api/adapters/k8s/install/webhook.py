"""The admission webhook that puts the gate on new pods. Which pods it is sent is stated in its manifest."""

from __future__ import annotations

import base64
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import uvicorn
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from gpuplan.api.adapters.k8s.objects.fields import MALFORMED, fault
from gpuplan.api.adapters.k8s.objects.gates import GATE, NODE
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.pod import DEFAULT_SCHEDULER

_VALID_FOR = timedelta(days=3650)
# The API server takes no object over 3 MiB.
_LARGEST_REVIEW = 8 * 2**20


def serve(host: str, port: int, certificate: Path, key: Path) -> None:
    """Answer admission reviews at /gate until SIGTERM."""
    routes = [Route("/gate", _gate, methods=["POST"]), Route("/healthz", lambda _: PlainTextResponse("ok"))]
    app = Starlette(routes=routes)
    uvicorn.run(app, host=host, port=port, ssl_certfile=certificate, ssl_keyfile=key, access_log=False)


def self_signed(host: str) -> tuple[bytes, bytes]:
    """A certificate for the webhook and its key, in PEM. The API server is told to trust this one certificate."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "gpuplan")])
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now - timedelta(days=1), now + _VALID_FOR
    )
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return builder.sign(key, hashes.SHA256()).public_bytes(pem), private


async def _gate(request: Request) -> Response:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_REVIEW:
            return PlainTextResponse("this is larger than any AdmissionReview", 413)
    try:
        return JSONResponse(_answer(json.loads(body)["request"]))
    except (*MALFORMED, RecursionError) as error:
        return PlainTextResponse(f"this is no AdmissionReview of a pod: {fault(error)}", 400)


def _answer(review: Json) -> Json:
    metadata, spec = review["object"].get("metadata") or {}, review["object"]["spec"]
    gates = spec.get("schedulingGates") or []
    response = {"uid": review["uid"], "allowed": True}
    if {"name": GATE} not in gates:
        patch: list[Json] = [{"op": "add", "path": "/spec/schedulingGates", "value": [*gates, {"name": GATE}]}]
        if node := spec.get("nodeName"):
            annotations = (metadata.get("annotations") or {}) | {NODE: node}
            patch += [
                {"op": "add", "path": "/metadata/annotations", "value": annotations},
                {"op": "add", "path": "/spec/schedulerName", "value": DEFAULT_SCHEDULER},
                {"op": "remove", "path": "/spec/nodeName"},
            ]
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
