"""What `gemcut inspect` says of an artifact."""

import json


def encodings_in(gemcut, artifact):
    weights = json.loads(gemcut("inspect", artifact, "--json").stdout)["targets"][0]["tensors"]
    return {weight["name"]: weight["encoding"] for weight in weights if weight["encoding"] != "f32"}
