"""Crawls with no allowance, in which only the judge keeps a page from being lost."""

from functools import partial

from support import simulation

simulate = partial(simulation.simulate, allowance=0)


class Frugal:
    """Stands in for the fixtures `serve` and `crawl`, where a test needs no sockets."""

    def serve(self, app):
        self._app = app
        return self

    def url(self, target="/"):
        return target

    def crawl(self, start, allowance=0, **order):
        options = {"depth_first": "DEPTH_PRIORITY" not in order, "allowance": allowance}
        done = simulate(self._app, simulation.first_blocks, start=start, **options)
        assert done.ended
        return done
