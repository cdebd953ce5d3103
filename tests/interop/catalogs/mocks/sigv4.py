"""An AWS gateway in front of a catalog. botocore computes the signature that it expects."""

import hashlib
import re

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from catalogs.mocks.server import Proxy, Reply, Request, reply

KEY_ID = "DUMMYKEYID"
SECRET_KEY = "dummy/signing+key"
REGION = "eu-west-1"
SERVICE = "glue"


class Gateway(Proxy):
    def answer(self, request: Request) -> Reply:
        shown = dict(re.findall(r"(\w+)=([^, ]+)", request.headers.get("Authorization", "")))
        if "Signature" not in shown:
            return reply({"message": "Missing Authentication Token"}, 403)
        names = shown["SignedHeaders"].split(";")
        assert {"host", "x-amz-date"} <= set(names)
        digest = hashlib.sha256(request.body).hexdigest()
        assert request.headers.get("x-amz-content-sha256", digest) == digest
        headers = {name: request.headers[name] for name in names}
        signed = AWSRequest(request.method, self.origin + request.target, headers, request.body)
        signed.context["timestamp"] = request.headers["x-amz-date"]
        signer = SigV4Auth(Credentials(KEY_ID, SECRET_KEY), SERVICE, REGION)
        canonical = signer.canonical_request(signed)
        expected = signer.signature(signer.string_to_sign(signed, canonical), signed)
        if (shown["Credential"], shown["Signature"]) != (signer.scope(signed), expected):
            # Like AWS, this quotes the request, with its session token.
            return reply({"message": f"The signature does not match '{canonical}'"}, 403)
        return super().answer(request)
