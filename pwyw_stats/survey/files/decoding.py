"""Which encoding a file's text is in, and that text as UTF-8."""

import codecs
import io
import re
from itertools import islice

import pyarrow as pa

from pwyw_stats.errors import ReadError
from pwyw_stats.survey.files.text import Text
from pwyw_stats.threads import in_threads

_DETECTED = ("utf-8", "cp949", "cp1252")
# chardet weighs these too, so that it does not mistake them for a detected encoding.
_OTHERS = ("cp932", "gb18030", "big5", "euc-jp", "cp874", *(f"cp125{n}" for n in "0134567"))
_WORD = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][\x40-\xff]*")


def utf8_text(file: pa.NativeFile, name: str, encoding: str | None) -> Text:
    """Return a file's text as UTF-8, without a byte-order mark."""
    text = Text.of(file)
    if not encoding and bytes(text[:2]) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        encoding = "utf-16"
    if encoding or not all(in_threads(_is_utf8, text.blocks())):
        content = bytes(text)
        encoding = encoding or encoding_of(content, name)
        try:
            text = Text.in_memory(content.decode(encoding))
        except UnicodeError as error:
            raise wrong_encoding(name, encoding, error) from None
    head = bytes(text[:4])
    if b"\0" in head:
        detail = "it looks like UTF-16 without a byte-order mark, such as utf-16-le"
        raise wrong_encoding(name, "UTF-8", detail)
    return text[len(codecs.BOM_UTF8) :] if head.startswith(codecs.BOM_UTF8) else text


def _is_utf8(block: Text) -> bool:
    try:
        return bool(block.as_one_cell().cast(pa.large_string()))
    except pa.ArrowInvalid:
        return False


def encoding_of(content: bytes, name: str) -> str:
    """Detect UTF-8, cp949 or cp1252, and refuse any other encoding.

    No detector is reliable on short text, so a guess at another encoding is only given as advice.
    """
    import chardet

    # Digits and repeated answers would drown the few words that show the encoding.
    sample = b"".join(islice((line for line in io.BytesIO(content) if not line.isascii()), 1000))
    lines = [line for line in sample.splitlines() if not line.isascii()][:1000]
    words = b" ".join(dict.fromkeys(_WORD.findall(b" ".join(lines)))) + b" "
    guesses = chardet.detect_all(words, ignore_threshold=True, include_encodings=_DETECTED + _OTHERS)
    scores = {words.decode(g["encoding"] or "ascii", "ignore"): g["confidence"] for g in reversed(guesses)}
    for encoding in _DETECTED:
        text = words.decode(encoding, "replace")
        rival = max((scores[other] for other in scores if other != text), default=0)
        # A lone £ says nothing of the language, so there a near tie goes to the usual encoding.
        if scores.get(text, 0) > rival * (0.8 if rival < 0.015 else 1.1):
            return encoding
    raise wrong_encoding(name, "UTF-8", f"it may be in {guesses[0]['encoding']}")


def wrong_encoding(name: str, encoding: str, detail: object) -> ReadError:
    return ReadError(
        f"{name} is not in {encoding} ({detail}). State its encoding with encoding= (--encoding for a "
        "command), or save it as UTF-8."
    )
