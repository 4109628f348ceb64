"""The templates, and the styles and scripts that every page carries inside it."""

from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

_SCRIPTS = ("vendor/chart.umd.min.js", "charts.js", "page.js")

_TEMPLATES = Environment(
    loader=PackageLoader("autoresearch.views"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def fill(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def fill_page(template: str, *, live: bool, **values: object) -> str:
    return "".join(stream_page(template, live=live, **values))


def stream_page(template: str, *, live: bool, **values: object) -> Iterator[str]:
    """A page may run and style itself only with our own files, named by hash, and only a live one may fetch."""
    style, scripts = _static("page.css"), [*map(_static, _SCRIPTS)]
    policy = [
        "default-src 'none'",
        "base-uri 'none'",
        "form-action 'none'",
        "img-src data:",
        f"style-src {_hash(style)}",
        f"script-src {' '.join(map(_hash, scripts))}",
        *["connect-src 'self'"] * live,
    ]
    frame = {"live": live, "style": style, "scripts": scripts, "policy": Markup("; ".join(policy))}
    return _TEMPLATES.get_template(template).generate(frame | values)


@cache
def _static(name: str) -> Markup:
    return Markup(files("autoresearch.views").joinpath("static", name).read_text(encoding="utf-8"))


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
