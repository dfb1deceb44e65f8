import time
from contextlib import closing

from sensegate.pipelines.config import Config, Pipeline
from sensegate.shadow.runner import ShadowRunner
from sensegate.shadow.store import ShadowStore, Span


def test_a_clock_that_is_a_year_ahead_deletes_none_of_the_shadows_results(tmp_path):
    config = Config(pipelines={"fall": Pipeline(model="fall", shadow="fall")})
    then = time.time() - 365 * 86400
    with closing(ShadowStore(tmp_path)) as store:
        store.add({"fall": "run"}, [], [Span("fall", "w1", then - 60, then, 1.0)], then)
        ShadowRunner(config, store).save()
        assert store.spans("run") == {"w1": [(then - 60, then)]}
