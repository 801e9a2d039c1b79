"""YAML without its guesses: every scalar but null stays text, and the field that it lands in gives it a type.

So `no`, `010`, `1e3` and `1.10` are ids as typed, and `08:00:00` is no number in base 60.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import yaml
from yaml.composer import Composer
from yaml.constructor import SafeConstructor

from gpuplan.models.collector import collector_paused
from gpuplan.models.reading.errors import InputError, InputFault, Location
from gpuplan.models.reading.json_text import REPEATED, TOO_DEEP, TOO_MANY
from gpuplan.models.schema import limits

if TYPE_CHECKING or yaml.__with_libyaml__:
    from yaml import CBaseLoader as _Parser
else:
    from yaml import BaseLoader as _Parser

_TAG = "tag:yaml.org,2002:"
_AS_TEXT = {_TAG + name for name in ("str", "int", "float", "bool", "timestamp")}
_KNOWN_TAGS = {None, "!", *_AS_TEXT, *(_TAG + name for name in ("null", "map", "seq"))}
_MOST_RECORDS = max(limits.NODES, limits.JOBS, limits.LIMITS)
_MOST_LISTED = 2 * limits.INSTANCES
"""Plain values in all lists together. The long lists of a snapshot are those of its jobs' nodes."""


def load(text: str) -> tuple[Any, list[InputFault]]:
    """The value and its repeated keys."""
    # Parsing millions of values takes many seconds, and counting their separators none.
    commas = text.count(",")
    if commas + text.count("\n") > limits.VALUES:
        raise InputError(TOO_MANY)
    if commas + text.count("- ") + text.count("-\n") - text.count(":") > _MOST_LISTED:
        raise InputError(f"the input lists more than {_MOST_LISTED:,} plain values; write nodes as host ranges")
    with _loading(text) as loader:
        return loader.only_document(), loader.repeats[: limits.FAULTS]


def lines(text: str, locations: Iterable[Location]) -> dict[Location, int]:
    """The line of each location that exists, and of all that lead to it."""
    with _loading(text, {location[:end] for location in locations for end in range(len(location) + 1)}) as loader:
        while loader.check_node():
            loader.get_node()
        return loader.lines


@contextmanager
def _loading(text: str, wanted: Collection[Location] = ()) -> Iterator[_Loader]:
    # The collector would walk PyYAML's growing tree again and again, for two thirds of the time.
    try:
        with collector_paused():
            yield _Loader(text, wanted)
    except yaml.YAMLError as error:
        raise InputError([_syntax_fault(error, text)]) from None


class _Extent(NamedTuple):
    """What an anchor stands for."""

    values: int
    height: int


class _Loader(SafeConstructor, Composer, _Parser):
    """PyYAML's loader, with limits and line numbers.

    It takes PyYAML's composer in Python, since the one in C has no place at which to count aliases.
    """

    def __init__(self, text: str, wanted: Collection[Location]) -> None:
        _Parser.__init__(self, text)
        Composer.__init__(self)
        self.repeats: list[InputFault] = []
        self.lines: dict[Location, int] = {}
        self._wanted = wanted
        self._here: Location = ()
        self._extents: dict[str, _Extent] = {}
        self._values = self._aliased = self._deepest = 0

    def only_document(self) -> Any:
        """Empty documents, as after a closing `---`, do not count."""
        found = None
        while self.check_node():
            node: Any = self.get_node()
            if node.tag != _TAG + "null":
                if found is not None:
                    raise self._refusal("a second document begins; keep one in a file", node)
                found = node
        return found and self.construct_document(found)

    def compose_node(self, parent: Any, index: Any) -> Any:
        """`index` is a place in a list, the key of a mapping's value, or None for a key or a whole document."""
        event: Any = self.peek_event()
        outer = self._here
        if index is None and parent is not None:
            return self._key(parent, event)
        if index is not None:
            in_list = type(index) is int
            self._here = (*outer, index if in_list else index.value)
            self._count(parent)
            if self._here in self._wanted:
                self.lines[self._here] = (event if in_list else index).start_mark.line + 1
        node = self._node(parent, index, event)
        self._here = outer
        return node

    def compose_mapping_node(self, anchor: Any) -> Any:
        """Notes the keys that are given twice, of which PyYAML would keep the last without a word."""
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if key.value in seen:
                self.repeats.append(InputFault(REPEATED, (*self._here, key.value), line=key.start_mark.line + 1))
            seen.add(key.value)
        return node

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        """Text is most of a document, and needs none of PyYAML's bookkeeping."""
        return node.value if node.tag in _AS_TEXT and node.id == "scalar" else super().construct_object(node, deep)

    def _key(self, parent: Any, event: Any) -> Any:
        """A key is text, even `null`."""
        node = None if isinstance(event, yaml.CollectionStartEvent) else self._node(parent, None, event)
        if not isinstance(node, yaml.ScalarNode):
            raise self._refusal("a key is not text; quote a value that holds brackets, as in 'gb[01-18]'", event)
        if node.value == "<<":
            # Of several merges with one name, PyYAML would keep only the last.
            return yaml.ScalarNode(_TAG + "merge", f"<<{len(parent.value)}", event.start_mark)
        return node if node.tag in _AS_TEXT else yaml.ScalarNode(_TAG + "str", node.value, event.start_mark)

    def _node(self, parent: Any, index: Any, event: Any) -> Any:
        depth, deepest, values = len(self._here), self._deepest, self._values
        is_alias = type(event) is yaml.AliasEvent
        self._deepest = depth + (self._alias(event).height if is_alias else type(event) is not yaml.ScalarEvent)
        if self._deepest > limits.DEPTH:
            raise InputError([InputFault(TOO_DEEP, line=event.start_mark.line + 1)])
        if not is_alias and event.tag not in _KNOWN_TAGS:
            raise self._refusal(f"the tag {event.tag.replace(_TAG, '!!')[:60]} is not read; remove it", event)
        if anchor := None if is_alias else event.anchor:
            # YAML lets an anchor's name be used again, and PyYAML does not.
            self.anchors.pop(anchor, None)
            self._extents.pop(anchor, None)
        node: Any = super().compose_node(parent, index)
        node.end_mark = None  # a sixth of the tree's memory
        if anchor:
            self.anchors[anchor] = node
            self._extents[anchor] = _Extent(self._values - values + 1, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return node

    def _alias(self, event: Any) -> _Extent:
        extent = self._extents.get(event.anchor)
        if extent is None:
            raise self._refusal(f"*{event.anchor} names no finished anchor; define it above, or quote the text", event)
        self._values += extent.values - 1
        self._aliased += extent.values
        if self._aliased > limits.ALIASED_VALUES:
            raise self._refusal(f"aliases stand for more than {limits.ALIASED_VALUES:,} values; use fewer", event)
        return extent

    def _count(self, parent: Any) -> None:
        """A list or mapping that is longer than any field may be is refused before the rest of it is parsed."""
        self._values += 1
        if self._values > limits.VALUES:
            raise InputError(TOO_MANY)
        most = limits.INSTANCES if len(self._here) > 2 and parent.id == "sequence" else _MOST_RECORDS
        if len(parent.value) >= most:
            self._here = self._here[:-1]
            raise self._refusal(f"has too many entries; give at most {most:,}", parent)

    def _refusal(self, message: str, at: Any) -> InputError:
        return InputError([InputFault(message, self._here, line=at.start_mark.line + 1)])


_Loader.add_implicit_resolver(_TAG + "null", re.compile(r"(?:~|null|Null|NULL|)\Z"), ["~", "n", "N", ""])


def _syntax_fault(error: yaml.YAMLError, text: str) -> InputFault:
    if isinstance(error, yaml.reader.ReaderError):
        code = error.character if isinstance(error.character, int) else ord(error.character)
        line = text.count("\n", 0, max(0, text.find(chr(code)))) + 1
        return InputFault(f"the control character U+{code:04X} is not allowed in YAML; remove it", line=line)
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return InputFault("the input is not YAML; give JSON or YAML")
    mark = error.problem_mark
    if "nesting depth" in str(error.problem):
        # libyaml reads ahead in brackets, and may meet its own limit before ours.
        return InputFault(TOO_DEEP, line=mark.line + 1)
    line_text = "".join(text.split("\n", mark.line + 1)[mark.line : mark.line + 1])
    if line_text.lstrip(" ").startswith("\t"):
        remedy = "indent with spaces, not tabs"
    elif (at := text.find("\xa0")) >= 0 and (line := text.count("\n", 0, at)) <= mark.line + 1:
        remedy = f"line {line + 1} holds a no-break space; write a plain one"
    elif line_text[mark.column : mark.column + 1] == "[":
        remedy = "quote a host range, as in 'gb[01-18]'"
    else:
        remedy = "check the indentation, brackets and quotes up to here"
    return InputFault(f"not YAML at column {mark.column + 1}: {error.problem}; {remedy}", line=mark.line + 1)
