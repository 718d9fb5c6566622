"""English text that remembers how it was put together, so that a report can translate it."""

from collections.abc import Iterable, Mapping
from typing import Self


class Phrase(str):
    """A template with its fields filled in. The English template is also the key to its translations."""

    template: str
    fields: dict[str, object]

    def __new__(cls, template: str, /, **fields: object) -> Self:
        phrase = super().__new__(cls, template.format(**fields))
        phrase.template = template
        phrase.fields = fields
        return phrase

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, object]]:
        return (self.template,), self.fields


def joined(parts: Iterable[str], separator: str = " ") -> Phrase:
    """Join the parts that are not empty, so that each can still be translated."""
    fields = {f"part_{position}": part for position, part in enumerate(parts) if part}
    return Phrase(separator.join(f"{{{name}}}" for name in fields), **fields)


def substituted(text: str, replacements: Mapping[str, str]) -> str:
    """Replace the fields of a phrase, and of the phrases within it, that have a replacement."""
    return _rewritten(text, {}, replacements)


def translated(text: str, translations: Mapping[str, str]) -> str:
    """Translate a phrase and the phrases within it. Other text, such as a user's label, stays as it is."""
    return _rewritten(text, translations, {})


def _rewritten(text: str, templates: Mapping[str, str], words: Mapping[str, str]) -> str:
    if not isinstance(text, Phrase):
        return words.get(text, text)
    fields = {
        name: _rewritten(value, templates, words) if isinstance(value, str) else value
        for name, value in text.fields.items()
    }
    return Phrase(templates.get(text.template, text.template), **fields)
