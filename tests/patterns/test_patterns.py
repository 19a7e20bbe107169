import json
import random
import subprocess
import sys

import pytest
from scrapy import Request
from support.cases import rows
from support.crawls import command, dupefilter
from support.sites import prose

from scrapy_smartdedup import UrlFilter

WORDS = prose("words", 100).replace(".", "").split()


def kept(targets, mode="smart", **settings):
    urls = UrlFilter(mode, **settings)
    return [target for target in targets if urls.keep("http://a.test" + target)]


@pytest.mark.parametrize(("mode", "count", "targets", "why"), rows("patterns.tsv"))
def test_cases(mode, count, targets, why):
    one = dupefilter(mode=mode)
    seen = [one.request_seen(Request("http://a.test" + target)) for target in targets.split()]
    assert seen.count(False) == int(count), why


@pytest.mark.parametrize(
    ("mode", "target", "pattern"),
    [
        ("smart", "/?q=typed", "/?q={custom}"),
        ("smart", "/v/1.2.3?row7=4", "/v/{number}?row{number}={number}"),
        ("smart", "/2024-01-05?at=10:30", "/{time}?at={time}"),
        ("smart", "/?a=TRUE&b=x&b=y", "/?a={bool}&b={list}"),
        (
            "smart",
            "/中文/привет?a=%5Cu4e2d&b=%2541",
            "/{chinese}/{chinese}?a={unicode}&b={urlencode}",
        ),
        ("smart", "/" + "3f2b8c1e" * 4 + "/ab123", "/{long}/{mix_num}"),
        ("smart", "/?a=ABC&b=ab1&c=a!b", "/?a={upper}&b={mix_alpha_num}&c={mix_symbol}"),
        ("strict", "/?a=AB-1&b=aB3", "/?a={no_lower}&b={mix_str}"),
        ("smart", "/#!/user/7?tab=3", "/#/user/{number}?tab={number}"),
    ],
)
def test_marks(mode, target, pattern):
    method = "POST" if "upper" in pattern else "GET"  # which has no counters to wait for
    found = UrlFilter(mode, custom_values=["typed"]).decide("http://a.test" + target, method)
    assert found.pattern.removeprefix("POST ") == pattern


def test_parameters_may_be_joined_by_semicolons():
    targets = [f"/code.cgi?repo=x;action={view};id={n}" for view in ("log", "tree") for n in (1, 2)]
    assert kept(targets) == targets[::2]
    assert len(kept(["/?a=1;b=2", "/?b=2;a=1", "/?a=1&b=2"], "simple")) == 3


def test_a_parameter_varies_once_the_spider_has_typed_into_it():
    assert len(kept(["/s?q=typed", "/s?q=other"], custom_values="typed")) == 1


@pytest.mark.parametrize(
    ("threshold", "targets"),
    [
        ("name_set_repeats", [f"/a?x={word}" for word in WORDS[:100]]),
        ("site_values", [f"/a?{'x' if n else 'y'}={word}" for n, word in enumerate(WORDS[:100])]),
        ("marked_values", [f"/a/{word.upper()}" for word in WORDS[:100]]),
        ("empty_names", [f"/a?{word}" for word in WORDS[:100]]),
        ("children", [f"/a/{word}" for word in WORDS[:100]]),
    ],
)
def test_each_threshold_ends_a_family_and_can_be_moved(threshold, targets):
    usual = len(kept(targets))
    assert usual <= 35
    assert len(kept(targets, thresholds={threshold: 2, "name_set_values": 1})) < usual


def test_scripts_and_fixed_names_survive_a_place_that_varies():
    users = [
        f"/{word}/{other}/issues" for word, other in zip(WORDS[:300], WORDS[300:], strict=False)
    ]
    late = [
        "/settings/profile",
        "/tool.php",
        "/v2/things",
        "/wiki/Special:RecentEdits",
        "/x/y/pulls",
    ]
    found = kept([*users, *late])
    assert found[-5:] == late
    assert len(found) < 45


def slugs(low, high):
    pick = random.Random(1)
    return ["/blog/" + "-".join(pick.choices(WORDS, k=pick.randint(low, high))) for _ in range(500)]


@pytest.mark.parametrize("mode", ["smart", "strict"])
def test_a_listed_name_survives_values_of_its_own_shape(mode):
    late = [f"/blog/{name}" for name in "wp-admin admin phpMyAdmin .git feed server-status".split()]
    found = kept([*slugs(1, 4), "/blog/staff-only", *late], mode)
    assert found[-len(late) :] == late
    assert len(found) < 60
    assert "/blog/staff-only" not in found


def test_the_list_of_fixed_names_can_be_changed():
    late = ["/blog/staff-only", "/blog/wp-admin"]
    assert kept([*slugs(1, 4), *late], fixed_names=["STAFF-*"])[-2:] == late
    assert late[1] not in kept([*slugs(1, 4), *late], fixed_names=False)


def test_a_name_of_another_shape_survives_with_no_list():
    late = ["/blog/wp-admin", "/blog/impressum", "/blog/nach_autor"]
    found = kept([*slugs(3, 6), *late], fixed_names=False)
    assert found[-3:] == late
    assert len(found) < 12


def test_a_new_name_stands_out_among_values_that_are_all_known():
    codes = [word + "x" for word in WORDS[:60]]
    targets = [f"/{folder}/{code}?n={n}" for n in range(3) for folder in "ab" for code in codes]
    assert kept([*targets, "/b/zubehoer?n=1"])[-1] == "/b/zubehoer?n=1"


def test_values_from_one_folder_are_known_in_the_next():
    codes = [word + "x" for word in WORDS[:60]]
    found = kept(f"/{folder}/{code}" for folder in "ab" for code in codes)
    assert sum(target.startswith("/b/") for target in found) <= 2


@pytest.mark.parametrize(
    ("heads", "tails"), [(WORDS[:40], ["report", "policy", "rule"]), (["geo", "bio"], WORDS[:60])]
)
def test_a_wide_folder_of_routes_does_not_merge(heads, tails):
    """Each is seen once, so only their words show what they are."""
    targets = [f"/api/{head}_{tail}" for tail in dict.fromkeys(tails) for head in heads]
    assert kept(targets) == targets


def test_routes_that_were_mistaken_for_values_are_found_again():
    codes, views = [word + "x" for word in WORDS[:60]], ["plot", "end", "mean"]
    mistaken = [f"/a/{name}" for name in (*codes, *views)]
    found = kept([*mistaken, *(f"/b/{n}/{view}" for n in range(20) for view in views)])
    assert {target.rpartition("/")[2] for target in found if "/b/" in target} == set(views)


def test_a_value_that_looks_fixed_does_not_repeat_every_route():
    leaves = [f"{word}List" for word in WORDS[:20]]
    users = [f"/u/{word}x/{leaf}" for word in WORDS[20:80] for leaf in leaves]
    found = kept([*users, *(f"/u/{name}/{leaf}" for name in ("search", "me") for leaf in leaves)])
    assert not [target for target in found if "/search/" in target]
    assert len([target for target in found if "/me/" in target]) == 20


def test_a_folder_keeps_each_of_many_scripts_once():
    targets = [
        f"/js/{word}.{build}.js" for build in ("5d41402a", "7b52009b") for word in WORDS[:99]
    ]
    plain = [f"/lib/{word}.js" for word in WORDS[:99]]
    assert kept([*targets, *plain]) == [*targets[:99], *plain]


def test_a_program_shows_its_selector_whatever_the_name():
    views = [f"/i.php?goto={word}&id={n}" for n in range(3) for word in WORDS[:50]]
    assert kept(["/i.php?id=1", *views[:2], *views])[-48:] == views[2:50]


def test_selectors_recur_and_keep_their_parameters():
    targets = [f"/i.php?action={word}&id={n}" for n in range(5) for word in WORDS[:40]]
    assert len(kept([*targets, f"/i.php?action={WORDS[7]}&debug=1"])) == 41


def test_files_at_any_depth_are_one_route():
    pick = random.Random(1)
    endings = "py md js go txt json".split()
    paths = ["/".join(pick.choices(WORDS, k=pick.randint(1, 6))) for _ in range(3000)]
    assert len(kept(f"/raw/{path}.{pick.choice(endings)}" for path in paths)) < 120


def multipart(**fields):
    parts = (
        f'--b\r\nContent-Disposition: form-data; name="{k}"\r\n\r\n{v}\r\n'
        for k, v in fields.items()
    )
    return "".join(parts) + "--b--\r\n"


@pytest.mark.parametrize(
    "spell",
    [
        lambda **f: "&".join(f"{k}={v}" for k, v in f.items()),
        lambda **f: json.dumps({"a": f}),
        multipart,
    ],
)
def test_bodies_are_marked(spell):
    one = dupefilter(mode="smart")
    bodies = [spell(id=1, op="add"), spell(id=2, op="add"), spell(id=2, op="cut"), spell(id=3, x=1)]
    seen = [
        one.request_seen(Request("http://a.test/", method="POST", body=body)) for body in bodies
    ]
    assert seen == [False, True, False, False]


def test_multipart_fields_as_browsers_and_libraries_write_them():
    body = (
        b"--a:b\nContent-Disposition: form-data; name=id\n\n7\n"
        b'--a:b\ncontent-disposition: form-data; filename="x.bin"; name="up"\n\n\xff\x00\n'
        b"--a:b\nContent-Disposition: form-data; name*=utf-8''caf%C3%A9\n\n\n--a:b--\n"
    )
    decide = UrlFilter().decide
    assert decide("http://a.test/", "POST", body).pattern == "POST /?café=&id={number}&up=file"
    assert decide("http://a.test/", "POST", b"--a\r\nno part").rule == "unreadable_body"


def test_hosts_static_files_and_the_allow_list():
    urls = UrlFilter(allowed_hosts=["a.test"], static_extensions=["js"], allow=["/item/"])
    assert urls.decide("http://b.test/").rule == "offsite"
    assert urls.decide("http://www.a.test/x.JS").rule == "static"
    assert [urls.keep(f"http://a.test/item/{n}") for n in (1, 2, 2)] == [True, True, False]
    assert UrlFilter(static_extensions=False).keep("http://a.test/x.png")


def test_sites_are_counted_apart():
    urls = UrlFilter()
    assert all(urls.keep(f"http://{host}.test/item/1") for host in "abc")


def test_quality_on_the_corpus(shared, tmp_path):
    """A twentieth of the full corpus; `benchmarks/corpus.py` measures all of it."""
    scripts = shared / "urlcorpus"
    generate = [sys.executable, "-B", scripts / "generate.py", "--seed=7", "--count=30000"]
    subprocess.run([*generate, "--out", tmp_path], check=True)
    for mode, most, routes in (("smart", 7000, 0.995), ("strict", 5000, 0.98)):
        (tmp_path / "kept").write_bytes(
            command("filter", tmp_path / "urls.txt", "--mode", mode).stdout
        )
        scoring = [sys.executable, "-B", scripts / "score.py", tmp_path, tmp_path / "kept"]
        score = json.loads(subprocess.check_output(scoring))
        assert score["kept"] <= most
        assert score["route_recall"] >= routes
        assert mode == "strict" or score["param_recall"] >= 0.99
