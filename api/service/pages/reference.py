"""The API's page, read off the OpenAPI document."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from typing import Any

from markupsafe import Markup, escape

Schema = dict[str, Any]


def contents(document: Schema) -> dict[str, Any]:
    groups = defaultdict(list)
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            groups[operation["tags"][0]].append({"path": path, "method": method.upper(), **operation})
    schemas = dict(sorted(document["components"]["schemas"].items()))
    return {"groups": groups, "schemas": schemas, "kind": _kind, "prose": _prose, "as_json": _as_json}


def _kind(schema: Schema) -> Markup:
    """A schema's type in a few words, with links to the models."""
    if "$ref" in schema:
        return Markup('<a href="#{0}">{0}</a>').format(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return Markup(" or ").join(_kind(option) for option in schema["anyOf"])
    if "enum" in schema or "const" in schema:
        return escape(" or ".join(map(json.dumps, schema.get("enum") or [schema["const"]])))
    if "items" in schema:
        return Markup("list of {}").format(_kind(schema["items"]))
    kinds = schema.get("format") or schema.get("type", "any")
    return escape(kinds if isinstance(kinds, str) else " or ".join(kinds))


def _prose(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _as_json(value: object) -> str:
    """A mapping with a key to a line, which keeps an example short."""
    if not isinstance(value, dict) or not value:
        return json.dumps(value)
    return "{\n" + ",\n".join(f"  {json.dumps(key)}: {json.dumps(inner)}" for key, inner in value.items()) + "\n}"
