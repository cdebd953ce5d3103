"""Temporary MinIO credentials for one table, and an S3 endpoint at which they expire.

MinIO's own last at least 15 minutes. It checks their signatures and scope, and this their age.
"""

import json
import re
import time

from catalogs.mocks.server import Mock, Reply, Request, forward
from harness.minio import BUCKET, REGION, Minio

EXPIRED = b"<Error><Code>ExpiredToken</Code><Message>The token has expired.</Message></Error>"


class Vendor(Mock):
    def __init__(self, store: Minio) -> None:
        self.store = store
        self.first_seconds: float | None = None
        """If set, the first credentials last this long, and a reply to them takes as long."""
        self.expiries: dict[str, float] = {}
        self.secrets: list[str] = []
        self._sts = store.connect("sts")

    def grant(self, location: str) -> dict[str, object]:
        """The members that a catalog adds to a loaded table."""
        places = [f"arn:aws:s3:::{BUCKET}", f"arn:aws:s3:::{location.removeprefix('s3://')}/*"]
        allowed = {"Effect": "Allow", "Action": ["s3:*"], "Resource": places}
        granted = self._sts.assume_role(
            RoleArn="arn:minio:iam:::role/unused",
            RoleSessionName="vended",
            Policy=json.dumps({"Version": "2012-10-17", "Statement": [allowed]}),
        )["Credentials"]
        expiry = time.time() + ((None if self.expiries else self.first_seconds) or 900)
        self.expiries[granted["AccessKeyId"]] = expiry
        self.secrets += [granted["SecretAccessKey"], granted["SessionToken"]]
        credentials = {
            "s3.access-key-id": granted["AccessKeyId"],
            "s3.secret-access-key": granted["SecretAccessKey"],
            "s3.session-token": granted["SessionToken"],
            "s3.session-token-expires-at-ms": str(int(expiry * 1000)),
        }
        place = {"s3.endpoint": self.url, "s3.path-style-access": "true", "client.region": REGION}
        return {
            "config": place | credentials,
            "storage-credentials": [{"prefix": location, "config": credentials}],
        }

    def keys_used(self) -> list[str]:
        return list(dict.fromkeys(key_id(request) for request, _ in self.log))

    def answer(self, request: Request) -> Reply:
        left = self.expiries[key_id(request)] - time.time()
        if left < 0:
            return Reply(400, EXPIRED)
        if self.first_seconds and left <= self.first_seconds:
            time.sleep(left)
        return forward(request, self.store.url, request.target)


def key_id(request: Request) -> str:
    return re.findall(r"Credential=([^/]+)/", request.headers["Authorization"])[0]
