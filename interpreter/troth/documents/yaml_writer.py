"""Values as YAML, and adding items to a list in a file that someone else wrote."""

import re
import textwrap

import yaml

from ..ir.values import Json

_CI_COMMAND = re.compile(r"(?m)^\s*::|##(?:vso)?\[")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """In double quotes, a text is escaped, and so is the same to every reader and no command to a terminal."""
        is_plain = data[:1].isalpha() or data[:1] == "$"
        is_risky = not data.replace("\n", "").isprintable() or _CI_COMMAND.search(data)
        style = '"' if is_risky else "|" if "\n" in data else None if is_plain else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(value: Json) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120).removesuffix("...\n")


def with_items(text: str, key: str, items: list[Json]) -> str:
    """The text of a mapping, with the items at the end of its list `key`. No comment or layout is touched."""
    root: Json = yaml.compose(text, yaml.BaseLoader)
    found: Json = next((pair for pair in root.value if pair[0].value == key), (None, None))
    name, held = found
    if root.flow_style or (isinstance(held, yaml.SequenceNode) and held.flow_style):
        more = yaml.dump(items, Dumper=_Dumper, sort_keys=False, default_flow_style=True, width=2**30).strip()[1:-1]
        holder, more = (held, more) if held else (root, f'"{key}": [{more}]')
        last = holder.value[-1] if holder.value else None
        at = (last[1] if isinstance(last, tuple) else last).end_mark.index if last else holder.end_mark.index - 1
        return text[:at] + ", " * bool(last) + more + text[at:]
    if isinstance(held, yaml.SequenceNode):
        at, indent, head = held.end_mark.index, held.start_mark.column, ""
    elif name:  # It is null.
        text = text[: held.start_mark.index] + text[held.end_mark.index :]
        at, indent, head = (text + "\n").index("\n", name.end_mark.index) + 1, name.start_mark.column + 2, ""
    else:
        at, indent = root.end_mark.index, root.start_mark.column + 2
        head = f"{' ' * root.start_mark.column}{key}:\n"
    before = text[:at].rstrip(" ")
    added = head + textwrap.indent(as_yaml(items), " " * indent)
    return before + "\n" * (not before.endswith("\n")) + added + text[len(before) :]
