"""When two spellings are one name: of a column, a label, a site or a subject."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from neurogsp.readers.dataset import Role

SEX_NAMES = ("sex", "gender", "ptgender")
# In order of preference, as `bare` spells them.
USUAL_NAMES: dict[Role, tuple[str, ...]] = {
    "subject": (
        *("subjectid", "participantid", "subjid", "subject", "participant", "fileid", "subid"),
        *("patientid", "id", "ptid", "rid", "srcsubjectid", "subjectkey", "recordid", "subj"),
    ),
    "label": ("diagnosis", "dx", "dxgroup", "label", "labels", "class", "group"),
    "site": ("site", "siteid", "scanner", "centre", "center"),
    "keep_together": ("keeptogether", "familyid", "family", "personid", "person"),
    "covariate": (
        *("age", "ageatscan", "ageatvisit", "ageyears", "agemonths", "scanage", "interviewage"),
        *SEX_NAMES,
    ),
}
USUAL_ROLES = {name: role for role, names in USUAL_NAMES.items() for name in names}
FREESURFER_ID = re.compile(r"[lr]h\.(aparc|BA)[\w.]*\.\w+|Measure:\w+", re.IGNORECASE)
UNNAMED = re.compile(r"|unnamed: ?\d+|\.\.\.\d+|index|level_0|__index_level_0__", re.IGNORECASE)
UNKNOWN = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", ".", "?"})

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\0\ufeff\u200b\u200e\u200f]")
_PUNCTUATION = re.compile(r"[\W_]+")
_VISIT = re.compile(
    r"[_. -](ses-[^_]+|(run|ses|sess|session|visit|timepoint|tp|wave|v|t)[-_]?\d\d?)(?![^_.])"
)
_SHORT_FORMS = {"female": "f", "male": "m"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")


def clean(text: str) -> str:
    """Without stray spaces and invisible characters, and with accents stored in one way."""
    if text.isascii() and text.isprintable():
        return text.strip()
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", clean(name)).casefold()


def bare(name: str) -> str:
    """'Subject ID' and 'subject_id' are both 'subjectid'."""
    return _PUNCTUATION.sub("", folded(name))


def usual_role(name: str) -> Role | None:
    return "subject" if FREESURFER_ID.fullmatch(name) else USUAL_ROLES.get(bare(name))


def category(cell: object) -> str:
    """A cell as a label, site or id: empty when unknown, and 2.0 as '2'."""
    text = "" if cell is None else clean(str(cell))
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    return "" if text.casefold() in UNKNOWN else text


def category_key(text: str) -> str:
    key = folded(text).rstrip(".")
    return _SHORT_FORMS.get(key, key)


def spellings(known: Iterable[str]) -> dict[str, str]:
    """The most frequent spelling of each category, by its key. Capitals win a tie."""
    ranked = sorted(
        Counter(known).items(),
        key=lambda item: (-item[1], len(item[0]), not item[0].isascii(), item[0]),
    )
    return {category_key(text): text for text, _ in reversed(ranked)}


def one_spelling(cells: Sequence[str]) -> list[str]:
    """'hc', 'HC' and 'HC.' are one category."""
    usual = spellings(cells)
    respelt = {text: usual[category_key(text)] for text in set(cells)}
    return [respelt[text] for text in cells]


def person_key(subject: str) -> str:
    """'sub-01_ses-1' and 'sub-01_ses-2' are scans of one person. 'HC_v1' and 'HC_v2' are not."""
    key = subject.casefold()
    person = _VISIT.sub("", key)
    return person if person != key and any(map(str.isdigit, person)) else key


def subject_key(subject: str) -> str:
    """An id without what tools add or drop: BIDS's 'sub-', and the zeros of '007'."""
    key = folded(subject).removeprefix("sub-")
    return key.lstrip("0") if key.isdigit() else key
