"""Reads a hand-written YAML file into a validated struct, with errors that say what to fix."""

import io
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec
import msgspec.inspect
import yaml

from sensegate.errors import SensegateError

MAX_BYTES = 256 * 1024
MAX_NESTING = 32
MAX_VALUES = 100_000  # counting each alias as the values that it expands to

T = TypeVar("T")

_TAG = "tag:yaml.org,2002:"
_QUOTE = "put quotes around a value that starts with one of * & ! % @ or holds ': '"

# YAML 1.1 would read 010 as 8, 4:30 as 270, and 1e-3 as text.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"(?i:true|false|yes|no|on|off)",
    "int": r"[-+]?(0|[1-9][0-9_]*)|0x[0-9a-fA-F]+",
    "float": r"[-+]?((0|[1-9][0-9_]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + tag, re.compile(f"(?:{form})$")) for tag, form in _SCALARS.items()]
    }

    def __init__(self, content: bytes) -> None:
        # Given a stream, PyYAML quotes no line in its errors, and a line may hold a password.
        super().__init__(io.BytesIO(content))
        self.depth = self.values = 0
        self.sizes: dict[yaml.Node, int] = {}
        self.key_lines: dict[str, list[int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event, before = self.peek_event(), self.values  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent):
            size = self.sizes.get(self.anchors.get(event.anchor))  # type: ignore[arg-type]
            if size is None:
                raise _problem(f"this alias refers to no complete anchor above it; {_QUOTE}", event)
            self.values += size - 1
        elif event.tag not in (None, _TAG + "str"):
            raise _problem(f"YAML tags are not supported; {_QUOTE}", event)
        self.values += 1
        self.depth += 1
        if self.depth > MAX_NESTING or self.values > MAX_VALUES:
            limits = f"{MAX_NESTING} levels, or {MAX_VALUES} values with aliases written out"
            raise _problem(f"this is over the limit of {limits}", event)
        node = super().compose_node(parent, index)
        assert node is not None
        self.depth -= 1
        self.sizes[node] = self.values - before
        if isinstance(node, yaml.MappingNode) and not isinstance(event, yaml.AliasEvent):
            self._check_keys(node)
        return node

    def _check_keys(self, node: yaml.MappingNode) -> None:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _problem("a key must be plain text", key)
            if key.value in seen:  # PyYAML would silently keep the later one
                raise _problem(f"the key {key.value!r} appears twice", key)
            seen.add(key.value)
            if key.tag != _TAG + "merge":
                key.tag = _TAG + "str"  # a device may be named 101, or `on`
            self.key_lines.setdefault(key.value, []).append(key.start_mark.line + 1)


def read_yaml(path: Path, schema: type[T]) -> T:
    """Read a file into `schema`. Its `Path` fields are taken as relative to the file."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise SensegateError(f"{path} is over the limit of {MAX_BYTES} bytes")
    document, key_lines = _load(content, path)
    if document is None:
        raise SensegateError(f"{path} is empty")

    def relative(_: type, value: object) -> Path:
        if not isinstance(value, str) or "\0" in value:
            raise TypeError("Expected a path")
        return path.absolute().parent / Path(value).expanduser()

    try:
        return msgspec.convert(document, schema, strict=False, dec_hook=relative)
    except (ValueError, RuntimeError) as error:  # the latter: ~ with an unknown user
        raise SensegateError(_explained(str(error), path, schema, key_lines)) from error


def _load(content: bytes, path: Path) -> tuple[object, dict[str, list[int]]]:
    try:
        loader = _Loader(content)
        return loader.get_single_data(), loader.key_lines
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = error.problem or ""
        if "'\\t'" in problem:
            problem = "YAML takes spaces here, not a tab"
        elif re.search(rb"(?m)(^ *|:)\xc2\xa0", content):
            problem += "; the file has no-break spaces, as from a web page: type plain ones"
        elif "cannot start" in problem or "not allowed here" in problem:
            problem += f"; check the indentation, and {_QUOTE}"
        elif error.context and error.context_mark:
            problem += f" ({error.context} from line {error.context_mark.line + 1})"
        raise SensegateError(f"{path}, line {line}: {problem}") from error
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        problem = "a control character, or text that isn't UTF-8"
        raise SensegateError(f"{path}, near line {line}: {problem}") from error
    except (ValueError, OverflowError) as error:
        raise SensegateError(f"{path}: a number or an escape is too large") from error


def _problem(problem: str, at: yaml.Node | yaml.Event) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=at.start_mark)  # type: ignore[arg-type]


def _explained(message: str, path: Path, schema: type, key_lines: dict[str, list[int]]) -> str:
    """msgspec's message with a likely fix, and with the line if the key is on only one."""
    if unknown := re.match(r"Object contains unknown field `(.*?)`", message):
        key, names = unknown[1], set(_keys(msgspec.inspect.type_info(schema), set()))
        if key in names:
            message += "; it belongs elsewhere, so check the indentation"
        elif close := get_close_matches(key.lower(), names, n=1):
            message += f"; did you mean `{close[0]}`?"
    else:
        last = re.search(r"\.(\w+)`$", message)
        key = last[1] if last and not message.startswith("Object missing") else ""
        if re.match(r"Expected `str[^`]*`, got `(int|float|bool)`", message):
            message += "; put quotes around it"
    lines = key_lines.get(key, [])
    return f"{path}, line {lines[0]}: {message}" if len(lines) == 1 else f"{path}: {message}"


def _keys(kind: object, seen: set[int]) -> Iterator[str]:
    """Every key that a schema has, at any depth."""
    if isinstance(kind, msgspec.inspect.Field):
        yield kind.encode_name
    if isinstance(kind, msgspec.Struct | tuple) and id(kind) not in seen:
        seen.add(id(kind))
        names = getattr(kind, "__struct_fields__", ())
        for part in kind if isinstance(kind, tuple) else (getattr(kind, name) for name in names):
            yield from _keys(part, seen)
