"""The config's JSON Schema."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from monitor.config.base import Section
from monitor.config.service import Config

_VARIABLE = {"type": "string", "pattern": r"\$\{.+\}"}


def config_schema() -> dict[str, Any]:
    schema = Config.model_json_schema()
    _describe(Section, {**schema["$defs"], Config.__name__: schema})
    # A model may be in a file of its own, and may take all but its name from `defaults`.
    settings, model = schema["properties"], schema["$defs"]["ModelConfig"]
    del model["required"]
    reference = settings["models"]["items"]
    one = {"anyOf": [{**reference, "required": ["name"]}, {"type": "string"}]}
    settings["models"] |= {"items": one, "minItems": 1}
    settings["defaults"] = {"description": settings["defaults"]["description"], **reference}
    for section in (schema, *schema["$defs"].values()):
        section.pop("title", None)
        for key, setting in section.get("properties", {}).items():
            section["properties"][key] = _as_written(setting)
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "Model monitor config", **schema}


def _describe(section: type[Section], schemas: dict[str, Any]) -> None:
    """Add each setting's docstring. Pydantic would read them from the source at every start."""
    if settings := schemas.get(section.__name__, {}).get("properties"):
        for base in reversed([each for each in section.__mro__ if issubclass(each, Section)]):
            [source] = ast.parse(inspect.getsource(base)).body
            assert isinstance(source, ast.ClassDef)
            for pair in pairwise(source.body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        key = section.model_fields[name].alias or name
                        settings[key]["description"] = inspect.cleandoc(text)
    for subclass in section.__subclasses__():
        _describe(subclass, schemas)


def _as_written(setting: dict[str, Any]) -> dict[str, Any]:
    """A setting as the file holds it: it may be a `${VAR}`, and defaults are not parsed values."""
    rule = {key: value for key, value in setting.items() if key not in ("title", "default")}
    notes = {"description": rule.pop("description")} if "description" in rule else {}
    choices = rule["anyOf"] if rule.keys() == {"anyOf"} else [rule]
    return {**notes, "anyOf": [*choices, _VARIABLE]}
