"""List the rules in order. Requests go down the list, and responses come back up."""

from ._learner.rules.chains import EmptyChains
from ._learner.rules.observing import Observing
from ._learner.rules.parking import Parking
from ._limits.rule import BansAndRates, SiteQuotas
from ._policy.rule import Rule
from ._policy.spelling import DenyList, RedirectLoops, Subdomains, UrlTraps
from ._recrawl.rules.kept_items import KeptItems
from ._recrawl.rules.rounds import Rounds
from ._routes.rule import Routes

RULES: list[type[Rule]] = [
    DenyList,
    Rounds,
    KeptItems,
    UrlTraps,
    Subdomains,
    EmptyChains,
    RedirectLoops,
    Routes,
    Parking,
    Observing,
    BansAndRates,
    SiteQuotas,
]


def rule_named(name: str) -> type[Rule]:
    """Return the rule whose decisions have that name, or the base class."""
    return next((rule for rule in RULES if name in rule.meanings), Rule)
