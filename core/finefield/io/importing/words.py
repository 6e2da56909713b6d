"""What the names of files, arrays and columns suggest."""

import math
import re
import unicodedata
from functools import lru_cache

from finefield.io.export import sweep_name
from finefield.io.importing.recipe import Role
from finefield.study.ranking import names_solve_time

RANKS = ("coarsest", "coarser", "coarse", "middle", "fine", "finer", "finest")
_LEVELS = (
    {word: word for word in RANKS}
    | dict.fromkeys(("lf", "lofi", "cheap"), "coarse")
    | dict.fromkeys(("hf", "hifi", "expensive"), "fine")
    | {"medium": "middle", "extrafine": "finer", "extracoarse": "coarser"}
)
# These also describe operating points, so they state a level only beside a word such as `fidelity`.
_WEAK_LEVELS = {"low": "coarse", "lo": "coarse", "mid": "middle", "high": "fine", "hi": "fine"}
_SUFFIXES = {"tr": "train", "te": "test", "c": "coarse", "l": "coarse", "f": "fine", "h": "fine"}

TEST_WORDS = frozenset({"test", "tests", "testing", "validation", "holdout"})
LEVEL_WORDS = frozenset({"level", "lvl", "fidelity", "fid", "mesh", "grid", "refinement", "resolution"})
KEY_WORDS = frozenset({"run", "case", "dp", "design", "sim", "simulation", "job", "sample", "id", "number"})
INPUT_WORDS = frozenset({"input", "inputs", "x", "param", "params", "parameter", "parameters", "theta"})
PLAN_WORDS = INPUT_WORDS | {"doe", "design", "designs", "runs", "cases", "plan", "sheet", "samples"}
VALUE_WORDS = frozenset({"output", "outputs", "y", "field", "fields", "values", "result", "results", "response"})
POINT_WORDS = frozenset(
    {"points", "coords", "coordinates", "coordinate", "coord", "nodes", "xy", "xz", "xyz", "positions"}
)
_RESULT_WORDS = {"output", "result", "objective", "response", "error", "residual", "peak", "maximum", "minimum"}
_RESULT_WORDS |= {"average", "lift", "drag", "stress", "efficiency", "loss", "iterations", "runtime", "cpu"}
_FILLERS = frozenset({"train", "training", "data", "fi", "res"})

_AXES = {"x", "y", "z", "r", "s", "position", "distance", "coordinate", "station", "arclength"}
_ROLES: dict[Role, set[str]] = {
    "key": {"name", "file", "filename", "folder", "path", "key", "index", "no", "designpoint"}
    | {"experiment", "trial", "stdorder", "runorder"}
    | {word + tail for word in KEY_WORDS for tail in ("", "id", "name", "number", "no")},
    "level": {"level", "levelname", "fidelity", "meshlevel", "mesh", "meshsize", "elementsize", "cellsize", "gridsize"},
    "time": {"time", "freq", "frequency"},
    "status": {"status", "converged"},
    "weight": {"weight", "weights", "area", "volume", "cellvolume", "facearea"},
}


def stem(path: str) -> str:
    """A path without its file extension. The decimals of `a=0.5` are no extension."""
    return re.sub(r"\.[A-Za-z][A-Za-z0-9]{0,4}$", "", path)


def pieces(text: str) -> list[str]:
    """The words and whole numbers of a name, as written."""
    text = unicodedata.normalize("NFKC", text)
    short = re.fullmatch(r"([xy])_?(tr|te|c|l|f|h|lf|hf|train|test)(\{\d+\})?", text, re.IGNORECASE)
    if short:
        text = f"{short[1]} {_SUFFIXES.get(short[2].lower(), short[2])} {short[3] or ''}"
    text = re.sub(r"(?i)(?:extra|very|ultra|super)[ _-]?(fine|coarse)", r"extra\1", text)
    text = re.sub(r"(?i)(hi|lo)[ _-]?fi(?![a-z])", lambda found: found[1].lower() + "fi", text)
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text))


@lru_cache(maxsize=2**16)  # a wide table's headings are looked at several times
def tokens(text: str) -> tuple[str, ...]:
    """Pieces in a form that compares equal for `Run_007` and `run 7`."""
    return tuple(piece.casefold().lstrip("0") or "0" for piece in pieces(text))


def cell_text(value: object) -> str:
    """A key or level as text, whether the table holds it as text or as a number."""
    return ("" if math.isnan(value) else f"{value:.15g}") if isinstance(value, float) else str(value).strip()


def spelling(name: str) -> str:
    """Equal for `Flow rate`, `flowRate` and the `flow_rate` of a sweep file."""
    return sweep_name(name).casefold().replace("_", "")


def rank(label: str) -> int:
    """Below 0 for a word for a coarse level, above 0 for a fine one."""
    label = _WEAK_LEVELS.get(label, label)
    return RANKS.index(label) - RANKS.index("middle") if label in RANKS else 0


def weak_level(segments: list[str]) -> str:
    """The `low` or `high` in a path, which may or may not be a level; "" if none."""
    found = ({word for word in tokens(segment) if word in _WEAK_LEVELS} for segment in reversed(segments))
    return next((each.pop() for each in found if len(each) == 1), "")


def level_in(segments: list[str]) -> str:
    """The level that a path names, read from its end; "" if none."""
    for segment in reversed(segments):
        if found := worded_level(segment):
            return found
    for segment in reversed(segments):
        if (word := weak_level([segment])) and {*LEVEL_WORDS, "fi", "res"}.intersection(tokens(segment)):
            return _WEAK_LEVELS[word]
    for segment in reversed(segments):
        for word, number in re.findall(r"([A-Za-z]+)[ _=-]?(\d+(?:\.\d+)?)", segment):
            if word.lower() in LEVEL_WORDS:
                return f"level {float(number):g}"
    return ""


def worded_level(name: str) -> str:
    """The one level that a name gives in a word that means nothing else; "" if none."""
    found = {_LEVELS[word] for word in tokens(name) if word in _LEVELS}
    return found.pop() if len(found) == 1 else ""


def level_number(label: str) -> float | None:
    """The 2 of `level 2`."""
    return float(label[6:]) if re.fullmatch(r"level \d+(\.\d+)?(e[-+]\d+)?", label) else None


def level_label(value: str) -> str:
    """One spelling for the level that a cell or a file name gives."""
    if TEST_WORDS.intersection(tokens(value)):
        return "test"
    if re.fullmatch(r"\d+(\.\d+)?(e-\d+)?", value.strip()):
        return f"level {float(value):g}"
    return _WEAK_LEVELS.get(value.strip().lower()) or level_in([value]) or unicodedata.normalize("NFKC", value).strip()


def subject(name: str, without: frozenset[str] = frozenset()) -> str:
    """What is left of a name without its level: `T` of `coarse_T`."""
    name = re.sub(rf"(?i)(?<![a-z])({'|'.join(sorted(LEVEL_WORDS))})[ _=-]?\d+(\.\d+)?|\{{\d+\}}|\*", " ", name)
    noise = {*_LEVELS, *_WEAK_LEVELS, *TEST_WORDS, *LEVEL_WORDS, *_FILLERS, *without}
    kept = []
    for chunk in re.findall(r"[^\W_]+", name):
        left = [piece for piece in pieces(chunk) if piece.casefold() not in noise]
        kept.append("".join(left))
    return "_".join(filter(None, kept))


def axis_name(name: str) -> str:
    """`x` for each solver's way of writing it; any other name as it is."""
    if found := re.fullmatch(r"(?i)(?:points|coords|coordinates)[:_ ]?([012])", name):
        return "xyz"[int(found[1])]
    found = re.fullmatch(r"(?i)(?:coord(?:inate)?[ _-]?)?([xyz])(?:[ _-]?(?:coord(?:inate)?|pos(?:ition)?))?", name)
    return found[1].lower() if found else name


def names_result(name: str) -> bool:
    return not _RESULT_WORDS.isdisjoint(tokens(name)) or names_solve_time(name)


def named_role(name: str) -> Role | None:
    """The role that a column's heading suggests, before its values are looked at."""
    word = "".join(tokens(axis_name(name)))
    if name == "t":
        return "time"
    if name.casefold() in ("#", "nr."):
        return "key"
    if word in _AXES and name not in ("R", "S"):
        return "coordinate"
    return next((role for role, words in _ROLES.items() if word in words), None)
