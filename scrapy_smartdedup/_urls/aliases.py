"""Find the parts of a URL that do not change which page it is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .escapes import ascii_host, spell_name, spell_path

# A trailing * stands for any ending. Names that some sites use for content (ref, source) stay out.
TRACKING_PARAMS = tuple(
    """utm_* fbclid gclid gclsrc gbraid wbraid gad_source dclid msclkid yclid twclid ttclid igshid
    li_fat_id srsltid mc_cid mc_eid _ga _gl _hsenc _hsmi __hstc __hssc __hsfp mkt_tok vero_id
    oly_anon_id oly_enc_id pk_campaign pk_kwd pk_source pk_medium mtm_* _openstat""".split()
)
SESSION_PARAMS = tuple(
    """jsessionid phpsessid aspsessionid* cfid cftoken oscsid zenid sid sessid sessionid
    session_id""".split()
)
# These also name stories, shops and conference talks: at most, they go with a value like a token.
_AMBIGUOUS = frozenset({"sid", "sessid", "sessionid", "session_id", "cfid"})
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[0-9A-Za-z]{24,128}")
_COOKIELESS = re.compile(r"/\((?:[ASF]\([\w-]{20,}\))+\)(?=/|$)")
_PATH_PARAMETER = re.compile(r";([\w.-]+)=([^;/]*)")


def _any_of(names: tuple[str, ...]) -> re.Pattern[str]:
    choices = (re.escape(spell_name(name)).replace(r"\*", ".*") for name in names)
    return re.compile("|".join(choices) or "(?!)", re.IGNORECASE)


@dataclass
class Aliases:
    tracking: tuple[str, ...] = TRACKING_PARAMS
    sessions: tuple[str, ...] = SESSION_PARAMS
    mirrors: Mapping[str, str] = field(default_factory=dict)  # host or origin: the one it copies
    default_documents: tuple[str, ...] = ()
    fragment_routes: bool = False
    guesses_sessions: bool = True  # off where the learner can prove whether such a name is idle

    def __post_init__(self) -> None:
        self._is_tracking = _any_of(self.tracking).fullmatch
        self._is_session = _any_of(self.sessions).fullmatch
        self.mirrors = {ascii_host(copy): ascii_host(main) for copy, main in self.mirrors.items()}
        self.default_documents = tuple(map(spell_path, self.default_documents))

    def may_be_noise(self, name: str) -> bool:
        return bool(self._is_tracking(name) or self._is_session(name))

    def is_noise(self, name: str, value: str) -> bool:
        return bool(self._is_tracking(name)) or self._names_session(name, value)

    def _names_session(self, name: str, value: str) -> bool:
        if not self._is_session(name):
            return False
        if name.lower() not in _AMBIGUOUS:
            return True
        return self.guesses_sessions and bool(_TOKEN.fullmatch(value))

    def plain_path(self, path: str) -> str:
        if self.sessions and ";" in path:
            path = _PATH_PARAMETER.sub(
                lambda m: "" if self._names_session(*m.groups()) else m[0], path
            )
        if self.sessions and "/(" in path:
            path = _COOKIELESS.sub("", path) or "/"
        folder, _, leaf = path.rpartition("/")
        return f"{folder}/" if leaf in self.default_documents else path

    def plain_origin(self, scheme: str, netloc: str) -> tuple[str, str]:
        main = self.mirrors.get(f"{scheme}://{netloc}") or self.mirrors.get(netloc) or netloc
        main_scheme, _, main_netloc = main.rpartition("://")
        return main_scheme or scheme, main_netloc
