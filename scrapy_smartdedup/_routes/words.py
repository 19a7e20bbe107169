"""List words that web applications at large use to name their routes."""

# These often stand beside values, as `/users/search` does beside `/users/ada`.
ROUTE_WORDS = frozenset(
    """about access account actions active activity add all analytics archive assets auth
    autocomplete available batch blog browse bulk callback cart categories check checkout comments
    confirm contact copy count create dashboard delete details diff disable docs download edit
    enable events explore export faq favorites featured feed files filter groups health help history
    home import index info invite items latest list logs lookup manage members messages meta
    metadata metrics move new notifications options orders owned password permissions ping popular
    preferences preview privacy profile public raw recent register remove reports reset restore rss
    save schema search sessions settings show signin signup sitemap starred static stats status
    summary sync tags terms token tree trending types update upload users validate verify version
    view webhooks""".split()
)
# These name routes too, but are too common as values to be kept apart from them. Many in one place
# show that it holds routes.
COMMON_WORDS = frozenset(
    """address agent alert app application asset attachment attribute audit author badge balance
    billing board branch build by cache calendar campaign card certificate change channel client
    cluster code collection commit company connection content context credential custom customer
    data database deploy device directory document domain email entry environment field find folder
    form get global group host id identity image instance integration invoice issue job key label
    language license limit link location lock mail map media menu message method mode model monitor
    name network node note order organization owner package page payment people phone plan plugin
    policy post price product project property provider query queue rate record release repository
    request resource result review role rule run schedule scope secret security send server service
    set share site snapshot source start state stop storage store stream subscription system table
    task team template test thread time topic transaction url usage value video volume
    workflow""".split()
)
# The last word of a name by which a script is told what to do: `action`, `rest_route`.
SELECTOR_NAMES = frozenset(
    """act action cmd command component controller ctrl do fn func function fuseaction handler list
    meta method mod mode module op operation option page prop r route service task view""".split()
)
