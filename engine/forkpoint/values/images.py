"""Finds the images that a value holds in itself. An image is known by its first bytes, never by its label."""

import base64
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

_SIGNATURES = {
    "png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "jpeg": re.compile(rb"\xff\xd8\xff"),
    "gif": re.compile(rb"GIF8[79]a"),
    "webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
"""Not SVG, which can hold scripts and addresses."""
_HEADER = r"data:[\w.+/-]{0,80}(?:;[\w.=-]{1,40}){0,3};base64,"
_START = re.compile(rf"(?:{_HEADER})?(?=([A-Za-z0-9+/]{{16}}))")
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]+={0,2}\s*")
_EMBEDDED = re.compile(rf"(!\[[^\]\n]{{0,200}}\]\()?({_HEADER}[A-Za-z0-9+/]+={{0,2}})(?(1)\))")
_TYPES = ("image", "image_url", "input_image", "output_image", "image_generation_call", "computer_screenshot")
_WRAPPERS = ("image", "image_url", "inline_data", "inlineData")
"""Bedrock's and Gemini's blocks have no type, and are known by these keys."""
_HOLDERS = (*_WRAPPERS, "source", "base64", "data", "bytes", "result", "url", "file_id")


class Image(NamedTuple):
    format: str
    base64: str

    @property
    def size(self) -> int:
        return len(self.base64.rstrip("=")) * 3 // 4


def _format(start: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if signature.match(start)), None)


def read(value: Any) -> Image | None:
    """The image that these bytes, this `data:` address or this base64 text is."""
    if isinstance(value, bytes | bytearray):
        name = _format(bytes(value[:12]))
        return Image(name, base64.b64encode(value).decode()) if name else None
    if not isinstance(value, str) or not (start := _START.match(value)):
        return None
    name = _format(base64.b64decode(start[1]))
    if not name or not _BASE64.fullmatch(value, start.end()):
        return None
    return Image(name, "".join(value[start.end() :].split()))


def in_block(block: Any) -> str | bytes | None:
    """The data or the address in a provider's image block. None for any other value."""
    if not isinstance(block, dict):
        return None
    kind = block.get("type")
    kind = kind if isinstance(kind, str) else ""
    is_labelled = kind in _TYPES
    if not (is_labelled or kind == "media" or _is_wrapper(block)):
        return None
    held: Any = block
    while isinstance(held, dict):
        held = next((held[key] for key in _HOLDERS if held.get(key) is not None), None)
    return held if isinstance(held, str | bytes) and (is_labelled or read(held)) else None


def _is_wrapper(block: Mapping[Any, Any]) -> bool:
    return len(block) == 1 and next(iter(block)) in _WRAPPERS


def taken_out(text: str) -> tuple[str, list[Image]]:
    """The text with a numbered mark in place of each image in it, and those images."""
    found: list[Image] = []

    def mark(match: re.Match[str]) -> str:
        if not (image := read(match[2])):
            return match[0]
        found.append(image)
        return f"[picture {len(found)}]"

    return _EMBEDDED.sub(mark, text) if ";base64," in text else text, found
