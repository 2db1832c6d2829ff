"""Verifies a token knowing only its issuer's address and its audience, and prints its claims."""

import json
import sys
from urllib.request import urlopen

import jwt

issuer, audience, token = sys.argv[1:]
with urlopen(f"{issuer}/.well-known/openid-configuration") as answer:
    discovery = json.load(answer)
key = jwt.PyJWKClient(discovery["jwks_uri"]).get_signing_key_from_jwt(token)
algorithms = discovery["id_token_signing_alg_values_supported"]
print(json.dumps(jwt.decode(token, key, algorithms, audience=audience, issuer=discovery["issuer"])))
